package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"sidereal/cdc"
)

// readStart takes what ParseStart does, a mapping of partitions to message ids, or a subscription with what holds otherwise.
func readStart(v value) (start cdc.Start) {
	if v.isEmpty() || v.node.Kind != yaml.MappingNode {
		start, err := ParseStart(v.filled("earliest"))
		v.check(err)
		return start
	}
	for key, node := range v.pairs {
		if strings.EqualFold(key.Value, "subscription") && !messageID.MatchString(node.Value) { // or it is a topic's name
			s := v.section()
			start.Subscription = s.get("subscription").required("flink-orders").filled("")
			if otherwise := s.get("otherwise"); !otherwise.isEmpty() {
				start.Otherwise = new(readStart(otherwise))
			}
			return start
		}
	}
	start.Messages = cdc.Positions{}
	for key, node := range v.pairs {
		namespace, name := splitTopic(v.child(key.Value, key, key.Line))
		id := v.child(key.Value, node, key.Line)
		position, err := parseMessageID(id.filled(""))
		id.check(err)
		start.Messages[topicScheme+namespace+"/"+name] = position
	}
	return start
}

// readStop takes never, latest, a time with its zone, or an entry's id.
func readStop(v value) cdc.End {
	text := v.filled("never")
	if strings.EqualFold(text, "never") {
		return cdc.End{}
	}
	start, err := ParseStart(text)
	if id, isID := start.Messages[""]; isID && id.Index == 0 {
		return cdc.End{Entry: &id}
	} else if err != nil || !start.Latest && start.Time.IsZero() {
		v.fail("%q is not possible; use never, latest, a time such as 2026-03-01T08:00:00Z, or a message id as ledger:entry", text)
	}
	return cdc.End{Latest: start.Latest, Time: start.Time}
}

// ParseStart reads earliest, latest, a time with its zone, a message id, from:ID or subscription:NAME.
func ParseStart(text string) (cdc.Start, error) {
	switch word, rest, _ := strings.Cut(strings.TrimSpace(text), ":"); strings.ToLower(word) {
	case "subscription":
		if name := strings.TrimSpace(rest); name != "" {
			return cdc.Start{Subscription: name}, nil
		}
	case "from":
		id, err := parseMessageID(strings.TrimSpace(rest))
		return cdc.Start{From: &cdc.Position{Ledger: id.Ledger, Entry: id.Entry}}, err
	}
	text = strings.ToUpper(strings.TrimSpace(text))
	if text == "EARLIEST" || text == "LATEST" {
		return cdc.Start{Latest: text == "LATEST"}, nil
	}
	if messageID.MatchString(text) {
		position, err := parseMessageID(text)
		return cdc.Start{Messages: cdc.Positions{"": position}}, err
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07", "UTC"} {
			if at, err := time.Parse(layout+zone, strings.ReplaceAll(strings.Replace(text, " ", "T", 1), " ", "")); err == nil {
				return cdc.Start{Time: at.UTC()}, nil
			}
		}
	}
	if len(text) >= len(time.DateOnly) && text[4] == '-' {
		return cdc.Start{}, fmt.Errorf("%q is no time with a zone; write it as in 2026-03-01T08:00:00Z or 2026-03-01T09:00:00+01:00", text)
	}
	return cdc.Start{}, fmt.Errorf("%q is not possible; use earliest, latest, a time such as 2026-03-01T08:00:00Z, "+
		"a message id as ledger:entry, or subscription:NAME", strings.ToLower(text))
}

// messageID is ledger:entry, then what Pulsar prints: the partition, and the index in a batch.
var messageID = regexp.MustCompile(`^(\d{1,18}):(\d{1,18})(?::(-1|\d{1,9}))?(?::(-1|\d{1,9}))?$`)

// parseMessageID refuses a third number that matters: it is the index in sidereal's errors, and the partition in Pulsar's.
func parseMessageID(text string) (cdc.Position, error) {
	parts := messageID.FindStringSubmatch(text)
	if parts == nil {
		return cdc.Position{}, fmt.Errorf("%q is no message id; write it as ledger:entry, as in 12:345", text)
	}
	number := func(i int) int64 { n, _ := strconv.ParseInt(parts[i], 10, 64); return n } // one that is absent is 0
	if number(3) > 0 && parts[4] == "" {
		return cdc.Position{}, fmt.Errorf("the last number of %s may be a partition or an index; write %[2]s:%[3]s for the entry's first message, "+
			"or %[2]s:%[3]s:-1:%[4]s for the one of that index", text, parts[1], parts[2], parts[3])
	}
	return cdc.Position{Ledger: number(1), Entry: number(2), Index: int32(max(0, number(4)))}, nil
}
