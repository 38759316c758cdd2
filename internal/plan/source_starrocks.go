package plan

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/job"
	"sidereal/internal/scan"
)

// StarRocksSource is a snapshot of a StarRocks table.
type StarRocksSource struct {
	scan.StarRocksConfig
	// StateDir holds the jobs' commit logs and spools.
	StateDir string
	Retries  job.Retries
}

var starRocksSourceKind = sourceKind{
	slot:    slotOf(func(p *Pipeline) **StarRocksSource { return &p.StarRocksSource }),
	unit:    "StarRocks table",
	bounded: func(*Pipeline) bool { return true },
	decoder: scan.NewDecoder,
	open:    openStarRocksSource,
}

func openStarRocksSource(_ context.Context, p *Pipeline, j *job.Job, env Environment) (_ cdc.Source, err error) {
	config, source := p.StarRocksSource.StarRocksConfig, p.StarRocksSource.Source()
	config.Logger = j.Logger
	rule := *p.Tables.ruleFor(source)
	route, _ := p.Tables.Route(source)
	use := scan.Use{Display: env.Display, BatchRows: func() int { return cmp.Or(j.Flush.Rows, math.MaxInt) }}
	// A query tells what it reads to the decoder that it is put around.
	p.Tables.NewDecoder(func(router cdc.Router) cdc.Decoder {
		use.Route, err = router(source)
		return nil
	}, func(cdc.SourceTable) (cdc.Route, error) { return route, nil })
	if err != nil {
		return nil, err
	}
	if rule.Query != nil {
		for _, branch := range rule.Query.Branches {
			use.Wheres = append(use.Wheres, branch.Where)
		}
	}
	// The target is then created also if no row comes.
	use.Opened = func(columns []cdc.Column, key []string) {
		if rule.Name = route.Name; rule.Columns == nil {
			rule.Columns, rule.Types = columns, nil
		}
		if rule.Key == nil {
			rule.Key = append([]string{}, key...)
		}
		j.Declared = Tables{rule}.declared()
	}
	table, err := scan.OpenStarRocks(config, use)
	if err != nil {
		return nil, err
	}
	j.UntilCaughtUp = true // also if the table is empty, or paused
	return scan.New(table, filepath.Join(p.StarRocksSource.StateDir, j.Name+".log"), j.Logger), nil
}

// CheckStarRocksSource fails if the StarRocks sink would write to the table that is read.
func (p *Pipeline) CheckStarRocksSource() error {
	read, sink := p.StarRocksSource, p.StarRocks
	if read == nil || sink == nil || read.Database != sink.Database {
		return nil
	}
	written := serversOf(sink.LoadURLs, sink.QueryAddrs)
	if !slices.ContainsFunc(serversOf(read.LoadURLs, read.QueryAddrs), func(server string) bool { return slices.Contains(written, server) }) {
		return nil
	}
	if route, _ := p.Tables.Route(read.Source()); !route.Skip && route.Name == read.Table {
		return fmt.Errorf("the job would write to %s, which it reads; give the target another database, or another `name` under `tables`", read.Source())
	}
	return nil
}

// serversOf returns hosts and ports, with one spelling for this machine.
func serversOf(urls, addresses []string) (servers []string) {
	for _, text := range urls {
		if u, err := url.Parse(text); err == nil {
			servers = append(servers, u.Host)
		}
	}
	servers = append(servers, addresses...)
	for i, server := range servers {
		servers[i] = strings.NewReplacer("127.0.0.1:", "localhost:", "[::1]:", "localhost:").Replace(strings.ToLower(server))
	}
	return servers
}
