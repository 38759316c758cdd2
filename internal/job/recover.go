package job

import (
	"context"
	"fmt"
	"io"
	"slices"

	"sidereal/cdc"
	"sidereal/internal/fault"
)

// finish keeps an earlier owner's promise.
func (t *term) finish(ctx context.Context, promise *intent, groups [][]*cdc.Partition) error {
	t.Logger.Info("finishing a commit that the last owner began", "to", promise.To)
	reload, err := t.settle(ctx, promise)
	if err != nil || len(reload) == 0 {
		return err
	}
	// The whole range goes into one batch: a part of it could take rows back to older versions.
	var ranges []cdc.Range
	for _, partition := range slices.Concat(groups...) {
		if until, ok := promise.To[partition.Name]; ok {
			after, _ := t.journal.position(partition.Name)
			ranges = append(ranges, cdc.Range{Partition: partition, After: after, Until: &until})
		}
	}
	var tables []*cdc.Changes
	if err := t.retry(ctx, "read a batch again", func() (err error) {
		tables, err = t.readAll(ctx, ranges)
		return err
	}); err != nil {
		return err
	}
	if tables = only(tables, reload); (len(ranges) < len(promise.To) || len(tables) < len(reload)) && !t.AcceptLoss {
		return fault.Setupf("the last commit has to be loaded again into %v, but the config no longer leads there from %v; "+
			"start once with the earlier topics and table names, or with --accept-loss", reload, promise.To)
	}
	return t.commit(ctx, tables, promise.To, &pacer{})
}

func (t *term) readAll(ctx context.Context, ranges []cdc.Range) ([]*cdc.Changes, error) {
	reader, decoder := t.Source.NewReader(), t.NewDecoder(t.route)
	defer reader.Close()
	for _, stretch := range ranges {
		if err := reader.Add(ctx, stretch); err != nil {
			return nil, err
		}
	}
	for {
		message, err := reader.Next(ctx, nil)
		if err == io.EOF { //nolint:errorlint // a connection's error may wrap it
			return decoder.Flush(), nil
		} else if err != nil {
			return nil, err
		}
		if err := decoder.Decode(message); err != nil {
			return nil, fmt.Errorf("load the last commit again: %w", err)
		}
	}
}
