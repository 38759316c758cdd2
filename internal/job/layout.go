package job

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sidereal/cdc"
)

// mainLog names the commit log of a whole job. A sharded job keeps there its layout, and what its shards share.
const mainLog = ""

// layout is one splitting of a job into shards. Its JSON form is part of the commit log's format.
type layout struct {
	Count int `json:"count"`
	// Epoch is never used twice.
	Epoch string `json:"epoch"`
	// Twin gives the logs other names than those of the layout before, which had as many shards.
	Twin bool `json:"twin,omitempty"`
}

// count is 0 for a whole job.
func (l *layout) count() int {
	if l == nil {
		return 0
	}
	return l.Count
}

func (l *layout) same(other *layout) bool { return l != nil && other != nil && l.Epoch == other.Epoch }

func (l *layout) logOf(index int) string {
	name := fmt.Sprintf("%dof%d", index, l.Count)
	if l.Twin {
		name += "b"
	}
	return name
}

func inShards(count int) string {
	if count == 0 {
		return "whole"
	}
	return fmt.Sprintf("in %d shards", count)
}

// home is a topic's place among the shards, which are dealt partitions in turn. It holds for one layout.
type home struct {
	// First is the shard of the topic's first partition.
	First int `json:"first"`
	// Turns is how many places in the dealing the topic took.
	Turns int `json:"turns"`
	// Whole is set if all its partitions go to the first one's shard.
	Whole bool `json:"whole,omitempty"`
}

var partitionName = regexp.MustCompile(`^(.*)-partition-(\d{1,9})$`)

// splitPartition goes by the name alone, which is all that a commit log has.
func splitPartition(name string) (topic string, number int) {
	parts := partitionName.FindStringSubmatch(name)
	if parts == nil {
		return name, 0
	}
	number, _ = strconv.Atoi(parts[2])
	return parts[1], number
}

// shardOf needs the partition's topic to have a home.
func (s *state) shardOf(partition string) int {
	topic, number := splitPartition(partition)
	if home := s.Homes[topic]; home.Whole {
		return home.First
	}
	return (s.Homes[topic].First + number) % s.Layout.Count
}

// nextHome returns the home for a further topic.
func (s *state) nextHome(partitions int, whole bool) home {
	next := home{Turns: partitions, Whole: whole}
	if whole {
		next.Turns = 1
	}
	for _, taken := range s.Homes {
		next.First = (next.First + taken.Turns) % s.Layout.Count
	}
	return next
}

// splitsATable reports whether some table is fed by topics of different shards.
func (s *state) splitsATable() bool {
	for _, topics := range s.Feeds {
		if s.Layout != nil && slices.ContainsFunc(topics, func(topic string) bool { return s.shardOf(topic) != s.shardOf(topics[0]) }) {
			return true
		}
	}
	return false
}

// deal gives a home to each topic that the state knows. With whole set, those that share a table get the same.
func (s *state) deal(whole bool) {
	partitions := map[string]int{}
	for name := range s.Positions {
		partitions[cdc.TopicOf(name)]++
	}
	// leaders is a union-find over topics.
	leaders := map[string]string{}
	leaderOf := func(topic string) string {
		for leaders[topic] != "" {
			topic = leaders[topic]
		}
		return topic
	}
	for _, topics := range s.Feeds {
		for _, topic := range topics {
			topic = cdc.TopicOf(topic)
			partitions[topic] = max(1, partitions[topic])
			if a, b := leaderOf(topic), leaderOf(cdc.TopicOf(topics[0])); whole && a != b {
				leaders[max(a, b)] = min(a, b)
			}
		}
	}
	s.Homes = map[string]home{}
	for _, topic := range slices.SortedFunc(maps.Keys(partitions), strings.Compare) {
		if leader := leaderOf(topic); leader != topic { // it is sorted before its followers
			s.Homes[topic] = home{First: s.Homes[leader].First, Whole: true}
		} else {
			s.Homes[topic] = s.nextHome(partitions[topic], whole)
		}
	}
}
