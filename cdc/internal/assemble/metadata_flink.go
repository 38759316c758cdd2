package assemble

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"path/filepath"
	"strconv"
	"strings"

	"sidereal/cdc"
	"sidereal/cdc/internal/jsonscan"
	"sidereal/cdc/internal/jsonvalue"
	"sidereal/internal/celltext"
)

// eventMember is metadata that a change event holds.
type eventMember struct {
	path []string
	// millisPerUnit is set for a count of time. isWallClock is set for a time that is in UTC without saying so.
	millisPerUnit int64
	isWallClock   bool
}

var eventMembers = map[string]eventMember{
	"debezium-json.schema":              {path: []string{"schema"}},
	"debezium-json.ingestion-timestamp": {path: []string{"payload", "ts_ms"}, millisPerUnit: 1},
	"debezium-json.source.timestamp":    {path: []string{"payload", "source", "ts_ms"}, millisPerUnit: 1},
	"debezium-json.source.database":     {path: []string{"payload", "source", "db"}},
	"debezium-json.source.schema":       {path: []string{"payload", "source", "schema"}},
	"debezium-json.source.table":        {path: []string{"payload", "source", "table"}},
	"debezium-json.source.properties":   {path: []string{"payload", "source"}},
	"canal-json.database":               {path: []string{"database"}},
	"canal-json.table":                  {path: []string{"table"}},
	"canal-json.sql-type":               {path: []string{"sqlType"}},
	"canal-json.pk-names":               {path: []string{"pkNames"}},
	"canal-json.ingestion-timestamp":    {path: []string{"ts"}, millisPerUnit: 1},
	"canal-json.event-timestamp":        {path: []string{"es"}, millisPerUnit: 1},
	"maxwell-json.database":             {path: []string{"database"}},
	"maxwell-json.table":                {path: []string{"table"}},
	"maxwell-json.primary-key-columns":  {path: []string{"primary_key_columns"}},
	"maxwell-json.ingestion-timestamp":  {path: []string{"ts"}, millisPerUnit: 1000},
	"ogg-json.table":                    {path: []string{"table"}},
	"ogg-json.primary-keys":             {path: []string{"primary_keys"}},
	"ogg-json.ingestion-timestamp":      {path: []string{"current_ts"}, isWallClock: true},
	"ogg-json.event-timestamp":          {path: []string{"op_ts"}, isWallClock: true},
}

// appendFlinkMetadata is appendMetadata for the fields that have the name, type and value of Flink's.
func (a *Assembler) appendFlinkMetadata(dst []byte, name string, m *cdc.Message, e *Event) []byte {
	// The format has already found what is asked for most.
	switch {
	case name == "debezium-json.source.timestamp" && e.Millis != 0:
		return appendMillis(dst, e.Millis)
	case name == "debezium-json.source.database" && len(e.Database) > 0:
		return celltext.AppendJSONString(dst, string(e.Database))
	case name == "debezium-json.source.table" && len(e.Table) > 0:
		return celltext.AppendJSONString(dst, string(e.Table))
	case strings.HasPrefix(name, "pulsar.") && !m.Partition.File:
		return appendPulsarMetadata(dst, name, a.received)
	case strings.HasPrefix(name, "file.") && m.File != nil:
		return appendFileMetadata(dst, name, m.File)
	}
	member, found := eventMembers[name]
	token := jsonscan.Trim(m.Value)
	for _, step := range member.path {
		if inner := a.member(token, step); inner != nil || step != "payload" { // which only an event with its schema has
			token = inner
		}
	}
	count, isCount := jsonvalue.SmallInteger(jsonscan.Scalar(token))
	switch {
	case !found || token == nil:
		return append(dst, "null"...)
	case member.millisPerUnit > 0 && isCount && count == count*member.millisPerUnit/member.millisPerUnit:
		return appendMillis(dst, count*member.millisPerUnit)
	case member.isWallClock && token[0] == '"' && !bytes.HasSuffix(token, []byte(`Z"`)):
		return append(append(dst, token[:len(token)-1]...), `Z"`...)
	}
	return append(dst, token...)
}

// member returns the token of an object's member, or nil if that is missing or null.
func (a *Assembler) member(object []byte, name string) []byte {
	picker := a.pickers[name]
	if picker == nil {
		picker = &memberPicker{}
		picker.Pick(map[string]*[]byte{name: &picker.token})
		Remember(&a.pickers, name, picker)
	}
	_ = picker.Read(object) // what is no object has no members
	return picker.token
}

type memberPicker struct {
	jsonscan.Members
	token []byte
}

func appendPulsarMetadata(dst []byte, name string, m *cdc.Message) []byte {
	switch sent := m.Envelope; {
	case name == "pulsar.topic":
		return celltext.AppendJSONString(dst, m.Partition.Name)
	case name == "pulsar.message_size":
		return strconv.AppendInt(dst, int64(len(m.Value)), 10)
	case name == "pulsar.event_time":
		return appendMillis(dst, m.EventTime)
	case sent == nil:
	case name == "pulsar.producer_name":
		return celltext.AppendJSONString(dst, string(sent.Producer))
	case name == "pulsar.sequence_id" && sent.SequenceID != nil:
		return strconv.AppendInt(dst, *sent.SequenceID, 10)
	case name == "pulsar.message_id":
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), serialID(m)), '"')
	}
	return append(dst, "null"...)
}

// serialID returns a message's id as Pulsar's Java client stores it, which is the protocol's MessageIdData.
func serialID(m *cdc.Message) (id []byte) {
	const ledgerField, entryField, partitionField, indexField, batchSizeField = 1, 2, 3, 4, 6
	add := func(field byte, n int64) { id = binary.AppendUvarint(append(id, field<<3), uint64(n)) }
	add(ledgerField, m.Position.Ledger)
	add(entryField, m.Position.Entry)
	if suffix := m.Partition.Name[len(cdc.TopicOf(m.Partition.Name)):]; suffix != "" {
		number, _ := strconv.ParseInt(strings.TrimPrefix(suffix, "-partition-"), 10, 64)
		add(partitionField, number)
	}
	if m.Envelope.BatchSize > 0 {
		add(indexField, int64(m.Position.Index))
	}
	add(batchSizeField, int64(m.Envelope.BatchSize))
	return id
}

func appendFileMetadata(dst []byte, name string, file *cdc.File) []byte {
	path := strings.ToValidUTF8(file.Path, "\uFFFD")
	switch name {
	case "file.size":
		return strconv.AppendInt(dst, file.Size, 10)
	case "file.modification-time":
		return appendMillis(dst, file.Modified.UnixMilli())
	case "file.name":
		path = filepath.Base(path)
	}
	return celltext.AppendJSONString(dst, path)
}
