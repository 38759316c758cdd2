package topicsink

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/murmur3"

	"sidereal/cdc"
	"sidereal/ingest"
	"sidereal/internal/encode"
)

// turnLength is how many inserts go to one partition before the next has its turn, as in Flink.
const turnLength = 1000

// inFlinksOrder lists topics as Flink's connector does, since a key's hash counts through their partitions: the whole
// ones, and then the partitions that are named singly, each as Java's hash tables give them.
func inFlinksOrder(names []string) (ordered []string) {
	var split []string
	numbers := map[string][]int{}
	for _, name := range names {
		topic := cdc.TopicOf(name)
		if topic == name {
			ordered = append(ordered, name)
		} else if !slices.Contains(names, topic) {
			if numbers[topic] == nil {
				split = append(split, topic)
			}
			number, _ := strconv.Atoi(name[strings.LastIndex(name, "-")+1:])
			numbers[topic] = append(numbers[topic], number)
		}
	}
	encode.SortAsHashed(ordered, encode.StringHash)
	encode.SortAsHashed(split, encode.StringHash)
	for _, topic := range split {
		encode.SortAsHashed(numbers[topic], func(number int) uint32 { return uint32(number) })
		for _, number := range numbers[topic] {
			ordered = append(ordered, fmt.Sprintf("%s-partition-%d", topic, number))
		}
	}
	return ordered
}

// partition chooses among some partitions for a table's nth change. Where Flink would spread a changelog without
// regard to its keys, and so let a row's changes overtake each other, this keeps them together.
func (w *writer) partition(m *ingest.Outgoing, row, nth, partitions int) int {
	var hash uint32
	switch {
	case partitions == 1:
	case w.config.HashKeys && w.keys != nil && w.config.JavaHash:
		hash = encode.StringHash(m.Key)
	case w.config.HashKeys && w.keys != nil:
		hash = murmur3.StringSum32(m.Key)
	case !w.config.Value.IsChangelog():
		return nth / turnLength % partitions
	case w.tableKey != nil:
		w.text = w.tableKey(w.text[:0], row)
		hash = murmur3.Sum32(w.text)
	case !w.Origins[row].Partition.File: // only the source's order tells which changes belong together
		source := w.Origins[row].Partition
		hash = murmur3.StringSum32(source.Topic)>>2 + uint32(source.Number+1)
	}
	return int(hash&math.MaxInt32) % partitions
}
