package assemble

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"sidereal/cdc"
	"sidereal/internal/celltext"
)

// appendMetadata writes one of cdc.MetadataFields as a JSON token. What is unknown is null.
func (a *Assembler) appendMetadata(dst []byte, name string, m *cdc.Message, e *Event, source *Source, kind cdc.Kind) []byte {
	switch name {
	case "partition":
		return strconv.AppendInt(dst, int64(m.Partition.Number), 10)
	case "publish_time":
		return appendInstant(dst, m.PublishTime)
	case "event_time":
		return appendInstant(dst, m.EventTime)
	case "source_time":
		return appendInstant(dst, e.Millis)
	case "properties":
		dst = append(dst, '{')
		for i, key := range slices.Sorted(maps.Keys(m.Properties)) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = celltext.AppendJSONString(append(celltext.AppendJSONString(dst, key), ':'), m.Properties[key])
		}
		return append(dst, '}')
	}
	var text string
	switch name {
	case "kind":
		text = kind.String()
	case "database":
		text = source.table.Database
	case "schema":
		text = source.table.Schema
	case "table":
		text = source.table.Name
	case "topic":
		text = strings.ToValidUTF8(m.Partition.Topic, "\uFFFD") // a file's name need not be UTF-8
	case "message_id":
		text = m.Position.String()
	case "key":
		text = string(m.Key)
	case "source_position":
		text = string(e.Position)
	default:
		return a.appendFlinkMetadata(dst, name, m, e)
	}
	if text == "" {
		return append(dst, "null"...)
	}
	return celltext.AppendJSONString(dst, text)
}

// appendInstant takes 0 for unknown.
func appendInstant(dst []byte, millis int64) []byte {
	if millis == 0 {
		return append(dst, "null"...)
	}
	return appendMillis(dst, millis)
}

// appendMillis takes a time outside the years 0 to 9999 for unknown: a producer may set any event time.
func appendMillis(dst []byte, millis int64) []byte {
	at := time.UnixMilli(millis).UTC()
	if at.Year() < 0 || at.Year() > 9999 {
		return append(dst, "null"...)
	}
	return at.AppendFormat(dst, `"2006-01-02T15:04:05.000Z"`)
}
