package job

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sidereal/cdc"
)

func (t *term) planRewind(ctx context.Context, r *request) (effect, error) {
	if t.partitions.Load() == nil {
		if err := t.Retry(ctx, "list the source's partitions", func() error { _, err := t.discover(ctx); return err }); err != nil {
			return effect{}, err
		}
	}
	to, moves := cdc.Positions{}, []string{}
	var moved []*cdc.Partition
	for _, partition := range *t.partitions.Load() {
		if len(r.Topics) > 0 && !slices.ContainsFunc(r.Topics, func(name string) bool { return goesBy(partition.Name, name) }) {
			continue
		}
		var target cdc.Position
		err := t.Retry(ctx, "find where to rewind to", func() (err error) {
			target, err = t.Source.Locate(ctx, partition, r.To)
			return err
		})
		now, _ := t.journal.position(partition.Name)
		switch {
		case errors.Is(err, cdc.ErrNoMessage): // a message's id also says which partition it is of
		case err != nil:
			return effect{}, err
		case target.Precedes(now):
			to[partition.Name], moved = target, append(moved, partition)
			moves = append(moves, fmt.Sprintf("%s: after %s, not %s", partition.Name, spell(target), spell(now)))
		}
	}
	if len(moved) == 0 {
		return effect{text: "none of its partitions is past that point"}, nil
	}
	return effect{"reading again " + Listed(moves), func(ctx context.Context) (record, error) {
		if err := t.checkSettled(to); err != nil {
			return record{}, err
		}
		// The subscription goes first. One that is behind the commit log only delivers what is then dropped.
		for _, partition := range moved {
			if err := t.Retry(ctx, "move a subscription", func() error { return t.Source.Seek(ctx, partition, to[partition.Name]) }); err != nil {
				return record{}, err
			}
		}
		var forgotten marks // or the changes would be dropped as a connector's repeats
		for partition, bySource := range view(t.journal, func(s *state) (all marks) { all.update(s.Marks); return all }) {
			for source := range bySource {
				if _, rewound := to[partition]; rewound {
					forgotten.set(partition, source, nil)
				}
			}
		}
		return record{Done: to, Marks: forgotten}, nil
	}}, nil
}

// goesBy takes a partition's or its topic's name, of which the start may be left out.
func goesBy(partition, name string) bool {
	return strings.HasSuffix("/"+partition, "/"+name) || strings.HasSuffix("/"+cdc.TopicOf(partition), "/"+name)
}

// checkTopics fails for a name that no shard reads.
func checkTopics(logs []shardLog, names []string) error {
	var read []string
	for _, log := range logs {
		read = slices.AppendSeq(read, maps.Keys(log.Positions))
	}
	slices.Sort(read)
	for _, name := range names {
		if !slices.ContainsFunc(read, func(partition string) bool { return goesBy(partition, name) }) {
			return fmt.Errorf("it reads no topic %q, but %s", name, Listed(read))
		}
	}
	return nil
}
