package e2e

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"sidereal/internal/testbed/standin"
)

const unchangedValue = "__debezium_unavailable_value"

// mirrorLines returns a mirror's rows as JSON objects, by their id.
func (r *rig) mirrorLines(name string) map[string]string {
	r.Helper()
	lines := map[string]string{}
	scan := r.sidereal("lake", "scan", "--url", "s3://"+r.bucket+"/lake", "--s3-endpoint", r.S3Endpoint, "--output", "jsonl", "db."+name)
	for line := range bytes.Lines(scan.want(0).stdout.bytes()) {
		id := r.parseRow(line)["id"]
		if lines[id] != "" {
			r.Fatalf("the id %s has two rows", id)
		}
		lines[id] = strings.TrimSpace(string(line))
	}
	return lines
}

func TestMirrorFollowsATopicThroughRestarts(t *testing.T) {
	for _, changelog := range []bool{true, false} {
		t.Run(fmt.Sprint("changelog ", changelog), func(t *testing.T) {
			r := newRig(t, standin.Options{})
			topic := r.topic("app.t", 0)
			r.configure(pipeline{
				topics: []string{topic}, lake: fmt.Sprint(quick, ", index_memory: 1, index_dir: ., changelog: ", changelog),
				tables: `{primary_key: [id], columns: "id INT, region STRING, v STRING", partition_by: [region, bucket(2, id)]}`,
			})
			line := func(id int, region, v string) string {
				return fmt.Sprintf(`{"id":%d,"region":%q,"v":%q}`, id, region, v)
			}
			r.publish(topic, unbatched, event("t", "c", "", line(1, "a", "one")), event("t", "c", "", line(2, "a", "two")),
				event("t", "c", "", line(3, "b", "three")), event("t", "c", "", line(4, "b", "four")))
			daemon := r.daemon()
			r.eventually("the job has subscribed and committed", func() bool { return r.scans("t") })
			r.publish(topic, unbatched, event("t", "u", "", line(1, "b", unchangedValue)), event("t", "d", `{"id":2}`, ""))
			daemon.kill()
			r.publish(topic, unbatched, event("t", "u", `{"id":3}`, line(5, "c", unchangedValue)), event("t", "u", line(4, "b", "four"), line(4, "b", "4")))
			r.catchUp().want(0)
			r.equal("the mirror", map[string]string{"1": line(1, "b", "one"), "4": line(4, "b", "4"), "5": line(5, "c", "three")}, r.mirrorLines("t"))
			r.equal("whether there is a changelog", changelog, r.scans("t_changelog"))
			r.equal("the steps of check", []string(nil), r.check(0).statements("lake"))
		})
	}
}

// scans reports whether a lake table has a row.
func (r *rig) scans(name string) bool {
	scan := r.sidereal("lake", "scan", "--url", "s3://"+r.bucket+"/lake", "--s3-endpoint", r.S3Endpoint, "--output", "jsonl", "db."+name)
	return scan.wait() == 0 && len(scan.stdout.bytes()) > 0
}

func TestLetterOfTheMirrorReachesBothTablesOnce(t *testing.T) {
	r := newRig(t, standin.Options{})
	topic := r.topic("app.t", 0)
	r.configureLetters(pipeline{topics: []string{topic}, tables: simple, lake: quick}, "")
	r.publish(topic, oneBatch, inserts("t", 1, 1)[0], event("t", "u", `{"id":7}`, `{"id":8,"v":"`+unchangedValue+`"}`), inserts("t", 2, 2)[0])
	r.catchUp().want(0)
	logged := func() (changes []string) {
		for _, change := range r.changelog("t") {
			changes = append(changes, change["_cdc_kind"]+change["id"])
		}
		return changes
	}
	want := map[string]string{"1": `{"id":1,"v":"v1"}`, "2": `{"id":2,"v":"v2"}`}
	r.equal("the changelog", []string{"+I1", "+I2"}, logged())
	r.equal("the mirror", want, r.mirrorLines("t"))
	r.dlq("retry", "--all").prints(1, "unavailable_values")
	r.equal("the changelog after a refused retry", []string{"+I1", "+I2"}, logged())

	r.editConfig(`primary_key`, `unavailable_values: "null", primary_key`)
	r.dlq("retry", "--all").prints(0, "loaded")
	want["8"] = `{"id":8,"v":null}`
	r.equal("the changelog after the retry", []string{"+I1", "+I2", "-U7", "+U8"}, logged())
	r.equal("the mirror after the retry", want, r.mirrorLines("t"))
}
