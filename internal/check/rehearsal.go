package check

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/fault"
	"sidereal/internal/job"
	"sidereal/internal/plan"
	"sidereal/internal/survey"
)

// tablesAtOnce is how many targets are looked at together.
const tablesAtOnce = 4

// rehearsal decodes a sample as a job would, and asks the sink what it would make of the changes.
type rehearsal struct {
	report   *survey.Report
	pipeline *plan.Pipeline
	job      *job.Job
	format   format.Config
	// lacksRegistry is set if the config has one that does not work.
	lacksRegistry bool

	// targets is nil if the sink is out of reach. sinkFailed is set once it has ceased to answer.
	targets    survey.Targets
	sinkFailed atomic.Bool
	// described holds a *cdc.Table by name, or nil for a target that is missing.
	described map[string]*cdc.Table

	// sources lists the source tables in the order in which they came, and feeds those of each target.
	sources []cdc.SourceTable
	feeds   map[string][]cdc.SourceTable
	// partitions counts those of each topic.
	partitions map[string]int
	messages   map[place]*survey.Message
	bad        badMessages
	// remnants holds, by table, what was left of a bad message without its bad columns.
	remnants map[string]*cdc.Changes
}

// place identifies a message.
type place struct {
	partition *cdc.Partition
	position  cdc.Position
}

func newRehearsal(r *survey.Report, p *plan.Pipeline, j *job.Job, targets survey.Targets, registryWorks bool) *rehearsal {
	h := &rehearsal{
		report: r, pipeline: p, job: j, format: p.Format, lacksRegistry: !registryWorks, targets: targets,
		described: map[string]*cdc.Table{}, feeds: map[string][]cdc.SourceTable{}, partitions: map[string]int{},
		messages: map[place]*survey.Message{}, remnants: map[string]*cdc.Changes{},
	}
	if h.lacksRegistry {
		h.format.Registry = nil
	}
	return h
}

func (h *rehearsal) run(ctx context.Context, sample *survey.Sample) {
	warning := h.format
	warning.Logger = slog.New(decoderWarnings{h.report})
	decoder := h.pipeline.NewDecoder(warning, func(source cdc.SourceTable) (cdc.Route, error) { return h.route(ctx, source), nil })
	decoded := 0
	for _, topic := range sample.Topics {
		h.partitions[topic.Name] = topic.Partitions
		decoded += h.decodeTopic(ctx, decoder, topic)
	}
	tables, faulty := h.withoutFaults(decoder.Flush())
	if decoded -= faulty; decoded > 0 {
		h.report.Add(survey.OK, "job "+h.job.Name, fmt.Sprintf("%s of %s decoded, into %s",
			survey.Count(decoded, "sampled message"), survey.Count(len(sample.Topics), h.pipeline.SourceUnit()), survey.Count(len(tables), "table")), "")
	}
	h.checkRules(sample)
	for _, changes := range tables {
		h.checkOrder(changes)
	}
	h.preview(ctx, tables)
	h.bad.report(h.report, h.pipeline.DeadLetters.Enabled && decoded > 0)
}

// withoutFaults reports the queries that do not suit their tables, and the rows that they cannot make. It returns
// the rest, and the number of messages that had such rows.
func (h *rehearsal) withoutFaults(tables []*cdc.Changes) (good []*cdc.Changes, faulty int) {
	bad := map[*survey.Message]bool{}
	for _, changes := range tables {
		subject := "table " + changes.Table.Name + " of job " + h.job.Name
		if changes.Unfit != nil {
			h.report.Fail(subject, changes.Unfit, "")
			continue
		}
		omit := make([]bool, len(changes.Kinds))
		for _, failed := range changes.Faults {
			m := h.messageOf(&changes.Origins[failed.Row])
			if omit[failed.Row] = true; !bad[m] {
				bad[m] = true
				h.bad.add(changes.Blame(failed.Row, failed.Column, failed.Err), m.Passed, false)
			}
		}
		if left, err := changes.Without(omit); err != nil {
			h.report.Fail(subject, err, "")
		} else if len(left.Kinds) > 0 {
			good = append(good, left)
		}
	}
	return good, len(bad)
}

// decodeTopic returns the number of messages that were good.
func (h *rehearsal) decodeTopic(ctx context.Context, decoder cdc.Decoder, topic survey.Topic) (decoded int) {
	subject := h.pipeline.SourceUnit() + " " + topic.Name
	if len(topic.Messages) == 0 && !topic.Skipped {
		h.report.Add(survey.Unchecked, subject, "it holds no message to check", "")
	}
	for i := range topic.Messages {
		m := &topic.Messages[i]
		if ctx.Err() != nil {
			h.report.OutOfTime(subject)
			break
		}
		h.messages[place{m.Partition, m.Position}] = m
		err := m.Unreadable
		if err == nil {
			err = decoder.Decode(&m.Message)
		}
		refused, isBad := errors.AsType[*cdc.MessageError](err)
		switch {
		case err == nil:
			decoded++
		case isBad:
			if h.bad.add(refused, m.Passed, false) && refused.Column != "" {
				h.findMore(ctx, m, refused.Column)
			}
		case h.lacksRegistry && strings.Contains(err.Error(), "source.schema_registry.url"):
			h.report.Add(survey.Unchecked, subject, "its messages cannot be read without the schema registry", "")
		case fault.IsPassing(err):
			h.report.Fail(subject, errors.Unwrap(err), "start the schema registry")
			h.report.Add(survey.Unchecked, subject, "its messages cannot be read without the schema registry", "")
			return decoded
		case !m.Passed: // or else the target may have moved on since
			h.bad.add(&cdc.MessageError{Partition: m.Partition, Position: m.Position, Err: errors.Unwrap(err)}, false, true)
		}
	}
	return decoded
}

// route is the job's own, but for its commit log: it knows only what the sample shows.
func (h *rehearsal) route(ctx context.Context, source cdc.SourceTable) cdc.Route {
	route, named := h.job.Route(source)
	name, isNew := route.Name, !slices.Contains(h.sources, source)
	if isNew {
		h.sources = append(h.sources, source)
	}
	if route.Skip {
		return route
	}
	if earlier := h.feeds[name]; isNew {
		if h.feeds[name] = append(earlier, source); len(earlier) > 0 && !named {
			h.report.Add(survey.Error, "source table "+source.String(), fmt.Sprintf("it would be loaded into table %s, like %s", name, earlier[0]),
				"give it a `name` under `tables`: another one, or this one to merge them")
		}
	}
	if len(h.feeds[name]) > 1 && h.feeds[name][0] != source && !named {
		return cdc.Route{Skip: true} // the two would only contradict each other
	}
	route.Target = cdc.Target{
		Upsert:       h.job.Upsert,
		WholeOldRows: h.job.WholeOldRows,
		Merged:       len(h.feeds[name]) > 1,
		Describe:     func() (*cdc.Table, error) { return h.describe(ctx, name), nil },
		CheckSole: func(partition *cdc.Partition) error {
			if feeds := h.feeds[name]; len(feeds) > 1 {
				return fmt.Errorf("table %s also holds the rows of other source tables, such as %s", name, feeds[1])
			} else if h.partitions[partition.Topic] > 1 {
				return fmt.Errorf("topic %s has several partitions, whose messages are in no order", partition.Topic)
			}
			return nil
		},
	}
	return route
}

// describe takes a target that cannot be looked at for a missing one. Its preview then says so.
func (h *rehearsal) describe(ctx context.Context, name string) *cdc.Table {
	table, known := h.described[name]
	if !known && h.targets != nil && !h.sinkFailed.Load() {
		var err error
		table, err = survey.Ask(ctx, h.report, func(ctx context.Context) (*cdc.Table, error) { return h.targets.Describe(ctx, name) })
		h.noteOutage(err)
		h.described[name] = table
	}
	return table
}

func (h *rehearsal) noteOutage(err error) bool {
	if fault.IsPassing(err) && !h.sinkFailed.Swap(true) {
		h.report.Fail("the sink of job "+h.job.Name, err, "it answered at first, so try again")
	}
	return fault.IsPassing(err)
}

// maxBadColumns bounds the search for a message's bad columns.
const maxBadColumns = 100

// findMore decodes a message again without each column that is refused, since a decoder stops at the first.
func (h *rehearsal) findMore(ctx context.Context, m *survey.Message, column string) {
	left, keyless := []string{column}, false
	isLeft := func(name string) bool {
		return slices.ContainsFunc(left, func(other string) bool { return strings.EqualFold(name, other) })
	}
	for len(left) < maxBadColumns && ctx.Err() == nil {
		decoder := h.pipeline.NewDecoder(h.format, func(source cdc.SourceTable) (cdc.Route, error) {
			route := h.route(ctx, source)
			excludes := route.Excludes
			route.Excludes = func(name string) bool { return isLeft(name) || excludes != nil && excludes(name) }
			without := func(columns []cdc.Column) []cdc.Column {
				return slices.DeleteFunc(slices.Clone(columns), func(c cdc.Column) bool { return isLeft(c.Name) })
			}
			route.Columns, route.Types, route.OnDroppedColumn = without(route.Columns), without(route.Types), cdc.Ignore
			if keyless {
				route.Key = []string{}
			}
			return route, nil
		})
		err := decoder.Decode(&m.Message)
		refused, isBad := errors.AsType[*cdc.MessageError](err)
		switch {
		case isBad && refused.Column != "" && !isLeft(refused.Column):
			h.bad.add(refused, m.Passed, false)
			left = append(left, refused.Column)
		case err != nil && !keyless: // a column of the key may be among those left out
			keyless = true
		default:
			for _, changes := range decoder.Flush() {
				if !keyless && changes.Unfit == nil && len(changes.Faults) == 0 {
					h.remnants[changes.Table.Name] = changes
				}
			}
			return
		}
	}
}

// preview gives the sink each table once: with its changes, or what is left of a bad one, or as it is declared.
func (h *rehearsal) preview(ctx context.Context, tables []*cdc.Changes) {
	loads := map[string]survey.Load{}
	for name, changes := range h.remnants {
		loads[name] = survey.Load{Table: changes.Table, Changes: changes, Incomplete: true}
	}
	for _, table := range h.job.Declared {
		loads[table.Name] = survey.Load{Table: table}
	}
	for _, changes := range tables {
		changes.Drops = slices.DeleteFunc(changes.Drops, func(d cdc.Drop) bool { return h.messageOf(&d.Origin).Passed })
		loads[changes.Table.Name] = survey.Load{Table: changes.Table, Changes: changes}
	}
	var mutex sync.Mutex
	refuse := func(refused *cdc.MessageError) {
		mutex.Lock()
		defer mutex.Unlock()
		h.bad.add(refused, h.messages[place{refused.Partition, refused.Position}].Passed, false)
	}
	var previews errgroup.Group
	previews.SetLimit(tablesAtOnce)
	for _, name := range slices.Sorted(maps.Keys(loads)) {
		load, subject := loads[name], "table "+name+" of job "+h.job.Name
		load.Refuse = refuse
		previews.Go(func() error {
			if h.targets != nil && !h.sinkFailed.Load() {
				if err := h.targets.Preview(ctx, h.report, load); !h.noteOutage(err) {
					h.report.Fail(subject, err, "")
					return nil
				}
			}
			h.report.Add(survey.Unchecked, subject, "its sink cannot be looked at", "")
			return nil
		})
	}
	_ = previews.Wait()
}

func (h *rehearsal) messageOf(origin *cdc.Origin) *survey.Message {
	return h.messages[place{origin.Partition, origin.Position}]
}

// decoderWarnings makes findings of what a decoder would log.
type decoderWarnings struct{ report *survey.Report }

func (decoderWarnings) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}
func (d decoderWarnings) WithAttrs([]slog.Attr) slog.Handler { return d }
func (d decoderWarnings) WithGroup(string) slog.Handler      { return d }

func (d decoderWarnings) Handle(_ context.Context, record slog.Record) error {
	var about []string
	record.Attrs(func(a slog.Attr) bool {
		if a.Key == "table" || a.Key == "column" {
			about = append(about, a.Key+" "+a.Value.String())
		}
		return true
	})
	text, fix := survey.SplitFix(record.Message)
	d.report.Add(survey.Warning, strings.Join(about, ", "), text, fix)
	return nil
}
