package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/twmb/avro"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/registry"
	"sidereal/internal/testbed/standin"
)

func TestKafkaOnPulsarInPulsarFormat(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic, key := r.topic("t", 0), []byte(`{"id":2}`)
	marker := pulsarFormat(commitMarker, kafkaRecord{[]byte{0, 0, 0, 1}, make([]byte, 6)})
	r.store(topic,
		pulsarFormat(nil, recordsOf(inserts("t", 1, 3))...),
		pulsarFormat(inTransaction, kafkaRecord{key, event("t", "d", "", "").Payload}, kafkaRecord{key, nil}),
		marker,
		pulsarFormat(nil, kafkaRecord{key, nil}),
		pulsarFormat(inTransaction, recordsOf(inserts("t", 4, 4))...),
		marker)
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
	r.catchUp().want(0, "messages=7")
	r.equal("ids", []string{"1", "3", "4"}, r.column("t", "id"))
}

var kafkaRefusal = []string{"Kafka-on-Pulsar", "entryFormat=pulsar"}

func TestKafkaBatchesAreRefusedUnread(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.store(topic, kafkaFormat(recordsOf(inserts("t", 1, 3))...), kafkaFormat(recordsOf(inserts("t", 4, 4))...))
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
	r.catchUp().want(2, kafkaRefusal...)
	r.catchUp("--accept-loss").want(2, kafkaRefusal...)
	r.equal("backlog", 2, r.backlog(topic, "starrocks"))

	// The way out that the error gives.
	r.admin(http.MethodPost, topic, "/subscription/sidereal-job-starrocks/skip_all", nil, nil)
	r.store(topic, pulsarFormat(nil, recordsOf(inserts("t", 1, 4))...))
	r.catchUp().want(2, kafkaRefusal...)
	r.catchUp("--accept-loss").want(0)
	r.equal("ids", ids(1, 4), r.column("t", "id"))
}

func TestKafkaBatchesAfterOtherMessagesStopTheJob(t *testing.T) {
	third := recordsOf(inserts("t", 3, 3))
	for name, add := range map[string]func(*rig, string){
		"at the end": func(r *rig, topic string) { r.store(topic, kafkaFormat(third...)) },
		"in the middle": func(r *rig, topic string) {
			r.store(topic, kafkaFormat(third...), pulsarFormat(nil, recordsOf(inserts("t", 4, 4))...))
		},
		"copied into a message": func(r *rig, topic string) {
			r.publish(topic, unbatched, message{Payload: recordBatch(third...), Properties: map[string]string{"entry.format": "kafka"}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, standin.Options{})
			topic := r.topic("t", 0)
			r.store(topic, pulsarFormat(nil, recordsOf(inserts("t", 1, 2))...))
			add(r, topic)
			r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
			for range 2 {
				r.catchUp().want(2, kafkaRefusal...)
				r.equal("ids", ids(1, 2), r.column("t", "id"))
			}
		})
	}
}

func TestKafkaBatchesThatComeWhileRunningStayUnacknowledged(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
	run := r.daemon().logs("started")
	r.store(topic, pulsarFormat(nil, recordsOf(inserts("t", 1, 2))...))
	r.eventually("the first rows are acknowledged", func() bool { return len(r.table("t")) == 2 && r.backlog(topic, "starrocks") == 0 })
	r.store(topic, kafkaFormat(recordsOf(inserts("t", 3, 5))...), kafkaFormat(recordsOf(inserts("t", 6, 6))...))
	run.logs("Kafka-on-Pulsar").kill()
	r.equal("backlog", 2, r.backlog(topic, "starrocks"))
}

func TestSchemaOfAnotherTypeIsRefusedByName(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("t", 0)
	schema := &rawSchema{info: pulsar.SchemaInfo{Type: pulsar.PROTOBUF, Schema: `{"type":"record","name":"R","fields":[]}`}}
	r.publish(topic, pulsar.ProducerOptions{Schema: schema}, message{Payload: []byte{8, 1}})
	r.configure(pipeline{topics: []string{topic}, tables: simple, starrocks: quick})
	r.catchUp().want(2, topic, "its values are PROTOBUF")
	r.equal("backlog", 1, r.backlog(topic, "starrocks"))
}

// readAs changes the format of the configured source, and adds settings to it.
func (r *rig) readAs(format string, settings ...string) {
	text, err := os.ReadFile(r.config)
	r.must(err)
	lines := strings.Join(append([]string{"format: " + format}, settings...), "\n  ")
	r.must(os.WriteFile(r.config, []byte(strings.Replace(string(text), "format: debezium-json", lines, 1)), 0o600))
}

const (
	avroKey      = `{"type":"record","name":"Key","fields":[{"name":"id","type":"int"}]}`
	avroEnvelope = `{"type":"record","name":"Envelope","fields":[
		{"name":"before","type":["null",{"type":"record","name":"Value","fields":[{"name":"id","type":"int"},{"name":"v","type":"string"}]}]},
		{"name":"after","type":["null","Value"]},
		{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"db","type":"string"},{"name":"table","type":"string"}]}},
		{"name":"op","type":"string"}]}`
)

// avroChanges inserts the rows 1 to 3 and deletes 2, which only its key names.
func (r *rig) avroChanges() (records []kafkaRecord) {
	for i, id := range []int{1, 2, 3, 2} {
		event := map[string]any{"before": nil, "after": map[string]any{"id": id, "v": "é\n"}, "op": "c", "source": map[string]any{"db": "app", "table": "t"}}
		if i == 3 {
			event["after"], event["op"] = nil, "d"
		}
		key, err := avro.MustParse(avroKey).Encode(map[string]any{"id": id})
		r.must(err)
		value, err := avro.MustParse(avroEnvelope).Encode(event)
		r.must(err)
		records = append(records, kafkaRecord{key, value})
	}
	return records
}

var afterAvroChanges = []row{{"id": "1", "v": "é\n"}, {"id": "3", "v": "é\n"}}

func TestAvroByPulsarsRegistry(t *testing.T) {
	for _, layout := range []string{"INLINE", "SEPARATED", "value only"} {
		t.Run(layout, func(t *testing.T) {
			r := newRig(t, standin.Options{})
			topic := r.topic("t", 0)
			schema := r.schemaOf(capturedSchema{
				Type: "KEY_VALUE", Data: `{"key":` + avroKey + `,"value":` + avroEnvelope + `}`,
				Properties: map[string]string{"kv.encoding.type": layout, "key.schema.type": "AVRO", "value.schema.type": "AVRO"},
			})
			var messages []message
			for _, record := range r.avroChanges() {
				m := message{Key: base64.StdEncoding.EncodeToString(record.key), Payload: record.value}
				switch layout {
				case "INLINE":
					m = message{Payload: testbed.AppendSized(testbed.AppendSized(nil, record.key), record.value)}
				case "value only":
					m.Key = fmt.Sprintf(`{"id":%d}`, record.key[0]/2)
					schema = &rawSchema{info: pulsar.SchemaInfo{Type: pulsar.AVRO, Schema: avroEnvelope}}
				}
				messages = append(messages, m)
			}
			r.publish(topic, pulsar.ProducerOptions{Schema: schema}, messages...)
			r.configure(pipeline{topics: []string{topic}, starrocks: quick})
			r.readAs("debezium-avro")
			r.catchUp().want(0)
			r.equal("rows", afterAvroChanges, r.table("t"))
		})
	}
}

func TestConfluentAvroThroughKafkaOnPulsar(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic, schemas := r.topic("t", 0), registry.Start(t, "ann", "secret")
	keyID, valueID := schemas.Register(registry.Schema{Definition: avroKey}), schemas.Register(registry.Schema{Definition: avroEnvelope})
	var records []kafkaRecord
	for _, record := range r.avroChanges() {
		records = append(records, kafkaRecord{registry.Frame(keyID, record.key), registry.Frame(valueID, record.value)})
	}
	r.store(topic, pulsarFormat(nil, append(records, kafkaRecord{key: records[1].key})...))
	runWith := func(settings ...string) *process {
		r.configure(pipeline{topics: []string{topic}, starrocks: quick})
		r.readAs("debezium-avro", settings...)
		return r.catchUp()
	}
	const setting = "schema_registry: {url: %q, user: ann, password: %s}"
	runWith().want(2, "set `source.schema_registry.url`")
	runWith(fmt.Sprintf(setting, schemas.URL, "wrong")).want(2, "refuses access")
	schemas.Fail(http.StatusServiceUnavailable)
	runWith(fmt.Sprintf(setting, schemas.URL, "secret")).want(0)
	r.equal("rows", afterAvroChanges, r.table("t"))
}
