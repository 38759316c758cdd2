package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/job"
	"sidereal/offload"
	"sidereal/starrocks"
)

// description is a StarRocks table as a scan gives it.
type description struct {
	*cdc.Table
	*starrocks.Definition
	sketches []string
}

func (s *session) describe(ctx context.Context, config starrocks.ScanConfig) (d description, err error) {
	scanner, err := starrocks.NewScanner(config)
	if err != nil {
		return d, err
	}
	defer scanner.Close()
	err = s.Reader.Retry(ctx, "describe table "+config.Table, func() (err error) {
		if d.Definition, err = scanner.Definition(ctx); err == nil && d.Definition == nil {
			return fault.Setupf("StarRocks has no table %s.%s that the account can see; name it as StarRocks does, or grant SELECT on it", config.Database, config.Table)
		} else if err != nil {
			return err
		} else if d.Table, err = scanner.Describe(ctx); err == nil {
			d.sketches, err = scanner.Sketches(ctx)
		}
		return err
	})
	return d, err
}

// prepare chooses a table's reference and its columns.
func (s *session) prepare(ctx context.Context, t *table) error {
	var first *cdc.SourceTable
	if source, _, isFed := s.Job.RouteTo(s.progress, t.Table); isFed {
		first = &source
	}
	t.rule = s.Rule(t.Table, first)
	t.dropsRepeats = t.rule.DropRepeats || !t.rule.KeepRepeats && s.progress.MovesValues(t.Table)
	if t.rule.Shared {
		return fault.Setupf("several pipelines fill table %s, so none of them can tell what it should hold", t.Table)
	}
	own, err := s.describe(ctx, starrocks.ScanConfig{Config: s.Cluster, Table: t.Table})
	if err != nil {
		return err
	}
	t.definition, t.against, t.whole, t.removes = own.Definition, s.Against, true, true
	t.hasKinds = len(own.Key) == 0 && own.ColumnIndex(kindColumn) >= 0
	if own.Merges && (s.Against != OtherTable || s.Follows) {
		return fault.Setupf("table %s merges the rows that are loaded into it, so no change tells what it should hold", t.Table)
	}
	var shape *cdc.Table
	switch s.Against {
	case OtherTable:
		shape, err = s.chooseOther(ctx, t, &own)
	case Mirror, Either:
		shape, err = s.chooseMirror(ctx, t, len(own.Key) > 0)
	}
	if err != nil {
		return err
	} else if shape == nil {
		s.chooseSource(t)
	}
	// Else every row would be extra, and a repair would empty the table.
	if t.against == Source && (t.rule.Skip || first == nil && len(s.progress.Positions) > 0 && !slices.Contains(s.Declared, t.Table)) {
		return fault.Setupf("the pipeline has loaded no table %s; it has loaded %s", t.Table, job.Listed(s.progress.Tables()))
	}
	if t.chooseColumns(own.Table, own.sketches, s.Ignore); len(t.columns) == 0 {
		return fault.Setupf("table %s has no column that can be compared", t.Table)
	} else if t.rule.PartialUpdate && t.against == Source {
		s.noteGap(t, "the table has `partial_update`, so others may write rows of their own")
	}
	if shape != nil {
		err = t.learn(shape, s.Repair)
		t.dropUngiven()
	}
	if err == nil && s.Repair {
		err = s.checkRepairable(t)
	}
	return fault.Setup(err)
}

func (s *session) noteGap(t *table, what string) {
	if !slices.Contains(t.Gaps, what) {
		t.Gaps = append(t.Gaps, what)
	}
	t.whole, t.removes = s.AssumeWhole, s.AssumeWhole
}

func (s *session) chooseSource(t *table) {
	if t.against, t.Reference = Source, "the topic"; !s.Follows {
		t.Reference = "the source"
	}
	// A row of which the source has nothing may be older than the source: the table may have been taken over, or the
	// topic created again. The job keeps no record of either.
	t.removes = s.AssumeWhole
}

func (s *session) chooseOther(ctx context.Context, t *table, own *description) (*cdc.Table, error) {
	name := s.Other.name(t.Table)
	t.Reference, t.removes = fmt.Sprintf("StarRocks table %s.%s", s.Other.Cluster.Database, name), s.AssumeWhole
	other, err := s.describe(ctx, starrocks.ScanConfig{Config: s.Other.Cluster, Table: name})
	if err != nil {
		return nil, err
	} else if name == t.Table && s.Other.Cluster.Database == s.Cluster.Database && slices.Equal(s.Other.Cluster.QueryAddrs, s.Cluster.QueryAddrs) {
		return nil, fault.Setupf("--against names table %s itself; name another database or table", name)
	} else if other.Merges && s.Follows {
		return nil, fault.Setupf("%s merges the rows that are loaded into it, so no change tells what it should hold", t.Reference)
	}
	if s.Follows && (len(own.Key) > 0) != (len(other.Key) > 0) {
		return nil, fault.Setupf("only one of table %s and %s has a primary key, so the same changes leave other rows in them", t.Table, t.Reference)
	}
	own.sketches = append(own.sketches, other.sketches...)
	ownMarks, otherMarks := own.ColumnIndex(markColumn) >= 0, other.ColumnIndex(markColumn) >= 0
	if t.hidesMarked = ownMarks != otherMarks || ownMarks && t.rule.Deletes != cdc.SoftDeletes; t.hidesMarked {
		t.Notes = append(t.Notes, "rows that are marked as deleted count as absent")
		t.skip(markColumn, "only one side marks its deleted rows")
	}
	return other.Table, nil
}

// chooseMirror returns no shape if the source has to do, and may.
func (s *session) chooseMirror(ctx context.Context, t *table, keyed bool) (*cdc.Table, error) {
	mirror, unfit, err := s.openMirror(ctx, t)
	if err == nil && unfit == "" && keyed != (len(mirror.Shape().Key) > 0) {
		unfit = "only one of the table and " + mirror.String() + " has a key"
	} else if t.hasKinds {
		unfit = "table " + t.Table + " has a row for each change, which no mirror has"
	}
	switch {
	case err != nil:
		return nil, err
	case unfit != "" && s.Against == Mirror:
		return nil, fault.Setupf("%s; use --against topic", unfit)
	case unfit != "":
		return nil, nil
	}
	t.against, t.Reference = Mirror, mirror.String()
	gaps := mirror.RecordedGaps().With(s.Lake.UnderOtherQuery(s.lakeProgress, mirror))
	jobs := mirror.BeyondSeed(s.lakeProgress.Gaps.With(s.lakeProgress.Letters[""]))
	for partition, gap := range jobs {
		if slices.Contains(s.lakeProgress.Feeds[t.Table], cdc.TopicOf(partition)) {
			gaps = gaps.With(cdc.Gaps{partition: gap})
		}
	}
	for _, partition := range slices.Sorted(maps.Keys(gaps)) {
		s.noteGap(t, partition+" "+gaps[partition].String())
	}
	for _, source := range s.progress.Sources(t.Table) {
		if s.lakeProgress.Diverted(source, t.Table) {
			s.noteGap(t, source+": for a time, the lake has skipped it or given it another name")
		}
	}
	return mirror.Shape(), nil
}

// openMirror says why the mirror will not do, if it has less than its job has committed.
func (s *session) openMirror(ctx context.Context, t *table) (mirror *offload.Kept, unfit string, err error) {
	if s.Lake == nil {
		return nil, "the config keeps no mirrors", nil
	} else if s.lakeProgress == nil {
		if s.lakeProgress, err = s.progressOf(ctx, s.Lake.Job); err != nil {
			return nil, "", err
		}
	}
	if len(s.lakeProgress.Positions) == 0 && s.Follows {
		return nil, "job " + s.Lake.Job.Name + " has never run", nil
	}
	var changelog *offload.Kept
	if err := s.Reader.Retry(ctx, "open the lake's tables", func() (err error) {
		if changelog, err = offload.OpenChangelog(ctx, s.Lake.Warehouse, s.Lake.Database, t.Table); err == nil {
			mirror, err = offload.OpenMirror(ctx, s.Lake.Warehouse, s.Lake.Database, t.Table)
		}
		return err
	}); err != nil || mirror == nil {
		return nil, "the lake has no mirror of table " + t.Table, err
	}
	for partition, last := range mirror.Lacks(changelog) {
		if !positionOn(s.lakeProgress.Positions, partition).Precedes(last) { // so it is no batch in flight
			return nil, mirror.String() + " is behind its changelog", nil
		}
	}
	return mirror, "", nil
}

func (s *session) checkRepairable(t *table) error {
	switch {
	case !t.keyed():
		t.Notes = append(t.Notes, "a table without a key cannot be repaired; `sidereal replay` rebuilds it")
	case t.against == Mirror && !t.whole:
		return errors.New("a repair from " + t.Reference + " could destroy rows that are right, as it may lack changes:\n  " + listed(t.Gaps, "\n  ") +
			"\nrepair --against topic, or add --assume-whole if the mirror has every row all the same")
	}
	return nil
}
