package plan

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/verify"
)

// Verifier returns what compares the pipeline's StarRocks tables. Others are the pipelines beside it. A source that ends
// keeps its state in the folder scratch. The caller closes the verifier. Nothing is connected yet.
func (p *Pipeline) Verifier(ctx context.Context, others []*Pipeline, options verify.Options, scratch string, env Environment) (v *verify.Verifier, err error) {
	if len(p.StarRocks.QueryAddrs) == 0 {
		return nil, fault.Setupf("verify needs StarRocks' MySQL port, which %s does not give; set `query_url`", p.File)
	}
	v = &verify.Verifier{
		Options: options, Follows: p.Pulsar != nil, Counts: p.Files != nil, Cluster: p.starRocksConfig(env.Logger), Declared: p.fixedNames(),
		Rule: func(table string, source *cdc.SourceTable) verify.Rule { return p.verifyRule(table, source, others) },
	}
	if p.StarRocksSource != nil && v.Backends == nil {
		v.Backends = p.StarRocksSource.BackendAddrs
	}
	var errs [3]error
	v.Job, errs[0] = p.StarRocksJob(ctx, env)
	v.Reader, errs[1] = p.apart(scratch).newJob(ctx, p.Name+"-verify-"+strings.ToLower(rand.Text()[:8]), starRocksSink, env)
	if p.Lake != nil && !p.Lake.Sink.NoMirror && (options.Against == verify.Either || options.Against == verify.Mirror) {
		v.Lake, errs[2] = p.openLake(ctx, env)
	}
	return v, cmp.Or(errs[:]...)
}

// AsReference returns the pipeline's StarRocks tables as the references of another's.
func (p *Pipeline) AsReference(ctx context.Context, env Environment) (other *verify.Other, err error) {
	other = &verify.Other{Cluster: p.starRocksConfig(env.Logger)}
	other.Job, err = p.newJob(ctx, p.Name+"-"+starRocksSink, starRocksSink, env)
	return other, err
}

// apart returns a pipeline whose source leaves nothing behind for good.
func (p *Pipeline) apart(scratch string) *Pipeline {
	own := *p
	switch {
	case p.Pulsar != nil:
		own.Pulsar = new(*p.Pulsar)
		own.Pulsar.Lease = verify.Lease
	case p.Files != nil:
		own.Files = new(*p.Files)
		own.Files.StateDir = scratch
	case p.LakeSource != nil:
		own.LakeSource = new(*p.LakeSource)
		own.LakeSource.StateDir = scratch
	case p.StarRocksSource != nil:
		own.StarRocksSource = new(*p.StarRocksSource)
		own.StarRocksSource.StateDir = scratch
	}
	return &own
}

// fixedNames returns the targets whose names the rules give.
func (p *Pipeline) fixedNames() (names []string) {
	for _, rule := range p.Tables {
		if !rule.Skip && rule.hasFixedName() && !slices.Contains(names, rule.Name) {
			names = append(names, rule.Name)
		}
	}
	if p.StarRocksSource != nil {
		if route, _ := p.Tables.Route(p.StarRocksSource.Source()); !route.Skip {
			return []string{route.Name}
		}
	}
	return names
}

// verifyRule returns a rule that skips if none leads to the table.
func (p *Pipeline) verifyRule(table string, source *cdc.SourceTable, others []*Pipeline) verify.Rule {
	rule := p.Tables.ruleOf(table, source)
	if rule == nil {
		return verify.Rule{Route: cdc.Route{Skip: true}}
	}
	found := verify.Rule{Route: rule.route(), Shared: rule.Query != nil && rule.Query.Shared}
	found.Volatile, found.FiltersByChance = rule.Query.Volatile()
	for _, other := range others {
		found.Shared = found.Shared ||
			other != p && other.StarRocks != nil && other.StarRocks.Database == p.StarRocks.Database && slices.Contains(other.fixedNames(), table)
	}
	return found
}

// ruleOf returns nil if no rule leads to a target. Its first source may be nil.
func (tables Tables) ruleOf(target string, source *cdc.SourceTable) *Table {
	if source != nil {
		return tables.ruleFor(*source)
	} else if i := slices.IndexFunc(tables, func(rule Table) bool { return !rule.Skip && rule.Name == target }); i >= 0 {
		return &tables[i]
	} else if route, _ := tables.Route(cdc.SourceTable{Name: target}); !route.Skip && route.Name == target {
		return tables.ruleFor(cdc.SourceTable{Name: target})
	}
	return nil
}
