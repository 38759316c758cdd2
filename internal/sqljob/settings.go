package sqljob

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"sidereal/internal/plan"
	"sidereal/internal/translate"
)

// session is what the SET statements before an INSERT mean.
type session struct {
	// prefix starts the pipeline's name.
	prefix string
	// inTurn is set by 'table.dml-sync'.
	inTurn bool
	enforcers
	// checkpoints has no effect unless a sink asks for it.
	checkpoints translate.Option
}

// enforcers say what is done about a value that its column's declaration does not admit.
type enforcers struct{ dropsNulls, trimsAndPads bool }

// checkpointInterval returns 0 if Flink would take no checkpoints.
func (s *session) checkpointInterval() time.Duration { return duration(s.checkpoints, 0) }

// flushAtCheckpoints gives their interval to a key, for a sink that commits with them.
func (s *session) flushAtCheckpoints(draft *translate.Draft, key string) {
	s.checkpoints.NoEffect("")
	draft.SetText(key, s.checkpointInterval().String(), s.checkpoints)
}

// ownPrefix starts the keys that Flink ignores, and that set one of a YAML pipeline's.
const ownPrefix = "sidereal."

func readSession(set *translate.Options, draft *translate.Draft, file string) *session {
	s := &session{
		enforcers: enforcers{
			dropsNulls:   set.Take("table.exec.sink.not-null-enforcer").Choice("ERROR", "DROP") == "DROP",
			trimsAndPads: set.Take("table.exec.sink.type-length-enforcer").Choice("IGNORE", "TRIM_PAD") == "TRIM_PAD",
		},
		checkpoints: set.Take("execution.checkpointing.interval"),
	}
	s.checkpoints.NoEffect("the sink commits sooner, or does not wait for checkpoints")
	name := set.Take(ownPrefix + "name")
	if s.prefix = prefixOf(name.Text(strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)))); name.Given() {
		name.Required("shop")
	}
	inTurn := set.Take("table.dml-sync")
	s.inTurn = inTurn.Bool(false)
	inTurn.NoEffect("all INSERTs run side by side, and `run` ends when they have")
	if zone := set.Take("table.local-time-zone"); strings.EqualFold(zone.Text(""), "default") {
		zone.NoEffect("the zone is UTC, whichever the host has")
	} else if zone.Given() {
		draft.SetText("tables.time_zone", zoneOf(zone.Required("UTC").Text("")), zone)
	}
	if casts := set.Take("table.exec.legacy-cast-behaviour"); casts.Choice("DISABLED", "ENABLED") == "ENABLED" {
		casts.Fail("sidereal has only today's casts; remove this, and write TRY_CAST where a bad value is to give NULL")
	}
	if dialect := set.Take("table.sql-dialect"); dialect.Choice("default", "hive") == "hive" {
		dialect.Fail("sidereal reads only Flink's own dialect; write the job in that")
	}
	set.Refuse("sidereal cannot read a savepoint; remove this, and start from the job's subscription, as docs/flink-handover.md describes",
		"execution.savepoint.path", "execution.state-recovery.path")
	set.Refuse("this changes what * selects; remove it, and list the columns", "table.column-expansion-strategy")
	return s
}

// prefixOf leaves a name that is not ASCII to the pipeline's digest, since all of one length would be the same underscores.
func prefixOf(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return name
	}
	return plan.PlainName(name)
}

// settleTheRest comes after sidereal's own keys. Flink takes any key, so none is unknown.
func settleTheRest(set *translate.Options) {
	set.NoEffect("a job's name here is also its place in the topics, so only 'sidereal.name' sets it", "pipeline.name")
	set.NoEffect("sidereal keeps no state but its positions, which it commits with each batch",
		"execution.checkpointing.*", "execution.savepoint.*", "execution.state-recovery.*", "state.*", "table.exec.state.ttl")
	set.NoEffect("the source decides whether a job ends", "execution.runtime-mode")
	set.NoEffect("sidereal retries an outage for as long as it lasts", "restart-strategy*")
	set.NoEffect("sidereal reads all partitions side by side, and scales out by --shard", "parallelism.default", "table.exec.resource.default-parallelism", "pipeline.max-parallelism")
	set.NoEffect("changes are applied by key and in order, so repeats converge", "table.exec.source.cdc-events-duplicate", "table.exec.sink.upsert-materialize", "table.exec.sink.keyed-shuffle")
	set.NoEffect("it concerns Flink's own planner, client or cluster", "*")
}

var prefixedOffset = regexp.MustCompile(`^(?:GMT|UTC|UT)?(?:([-+])(\d{1,2})(?::?(\d\d))?)?$`)

// zoneOf writes an offset such as GMT+8 as a config does.
func zoneOf(id string) string {
	parts := prefixedOffset.FindStringSubmatch(strings.ToUpper(id))
	if parts == nil {
		return id
	} else if parts[1] == "" {
		return "UTC"
	}
	hours, _ := strconv.Atoi(parts[2])
	minutes, _ := strconv.Atoi(parts[3])
	return fmt.Sprintf("%s%02d:%02d", parts[1], hours, minutes)
}

// declaredKeys are those of a pipeline that its statements give, and no SET.
var declaredKeys = []string{
	"source.format", "tables.match", "tables.skip", "tables.columns", "tables.types", "tables.include_columns", "tables.exclude_columns",
	"tables.metadata_columns", "tables.primary_key", "tables.source_key", "tables.select", "tables.where", "tables.union_all",
	"tables.result_columns",
}

// sourceKinds are the keys under `source` of which a pipeline has one.
var sourceKinds = []string{"pulsar", "file", "lake", "starrocks"}

// override applies SET 'sidereal.KEY', and then SET 'sidereal.for.TABLE.KEY', where KEY is any of a YAML pipeline's.
func (d *drafting) override(set *translate.Options) {
	const forTable = ownPrefix + "for."
	particular := set.TakeRest(forTable)
	for _, option := range set.TakeRest(ownPrefix) {
		d.overrideKey(option.Key[len(ownPrefix):], option, false)
	}
	for _, option := range particular {
		name, key, _ := strings.Cut(option.Key[len(forTable):], ".")
		if strings.EqualFold(name, d.source.name) || strings.EqualFold(name, d.sink.name) {
			d.overrideKey(key, option, true)
		} else if slices.ContainsFunc(d.declared, func(o *object) bool { return o.table != nil && strings.EqualFold(o.name, name) }) {
			option.NoEffect("no INSERT after it reads or writes that table")
		} else {
			option.Fail("the file has no table %s; write the key as in 'sidereal.for.orders.on_error'", name)
		}
	}
	settleTheRest(set)
}

// overrideKey gives a pipeline another sink only by a key that is meant for it in particular.
func (d *drafting) overrideKey(key string, option translate.Option, particular bool) {
	path := strings.Split(strings.ToLower(key), ".")
	section := strings.Join(path[:min(2, len(path))], ".")
	isKind := len(path) > 1 && (path[0] == "sinks" && slices.Contains(plan.SinkKinds, path[1]) || path[0] == "source" && slices.Contains(sourceKinds, path[1]))
	switch {
	case slices.Contains(path, "") || len(path) == 1 && slices.Contains([]string{"source", "tables", "sinks"}, section) || isKind && len(path) == 2:
		option.Fail("this is no whole key; write it as in 'sidereal.sinks.starrocks.flush.rows'")
	case slices.Contains(declaredKeys, section):
		option.Fail("the tables and the INSERT say this; remove it, and change them")
	case section == "tables.shared_keys":
		d.sharing = option.Choice("auto", "true", "false")
	case isKind && !d.draft.Has(section) && (!particular || path[0] == "source"):
		option.NoEffect("no INSERT after it has `" + section + "`")
	case section == "tables.name" && cmp.Or(d.retargeted[option.Place], d.sink.table) != d.sink.table:
		option.Fail("this would make one table of %s and %s; name each apart, as in 'sidereal.for.%s.tables.name'", d.retargeted[option.Place].address, d.sink.address, d.sink.name)
	default:
		if d.draft.Override(key, option); section == "tables.name" {
			d.retargeted[option.Place] = d.sink.table
		}
	}
}
