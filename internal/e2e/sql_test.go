package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/standin"
)

const sqlJob = `SET 'execution.checkpointing.interval' = '50 ms';
SET 'parallelism.default' = '4';
SET 'sidereal.source.pulsar.admin_url' = '%[1]s';
CREATE TABLE orders (id INT, qty INT, v STRING, PRIMARY KEY (id) NOT ENFORCED)
  WITH ('connector' = 'pulsar', 'service-url' = '%[2]s', 'topics' = '%[3]s', 'format' = 'debezium-json');
CREATE TABLE clicks (id INT, v STRING) WITH ('connector' = 'pulsar', 'service-url' = '%[2]s', 'topics' = '%[4]s', 'format' = 'json');
CREATE VIEW large AS SELECT id, qty * 2 AS doubled FROM orders WHERE qty >= 10;
CREATE TABLE big (id INT, doubled BIGINT, PRIMARY KEY (id) NOT ENFORCED) WITH ('connector' = 'starrocks', 'load-url' = '%[5]s',
  'jdbc-url' = 'jdbc:mysql://%[6]s', 'username' = 'root', 'password' = '', 'database-name' = 'db', 'table-name' = 'big');
CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = 's3a://%[7]s/lake', 's3.endpoint' = '%[8]s');
CREATE TABLE lake.db.big LIKE big (EXCLUDING OPTIONS);
CREATE TABLE lake.db.clicks (id INT, v STRING) PARTITIONED BY (v);
INSERT INTO big SELECT * FROM large;
INSERT INTO lake.db.big SELECT * FROM large;
INSERT INTO lake.db.clicks SELECT * FROM clicks WHERE id < 0;
`

func TestAFlinkJobLoadsBothSinksAndAReloadRestartsOnlyWhatHasChanged(t *testing.T) {
	r := newRig(t, standin.Options{})
	orders, clicks := r.topic("orders", 0), r.topic("clicks", 0)
	r.config = filepath.Join(filepath.Dir(r.config), "job.sql")
	job := fmt.Sprintf(sqlJob, r.AdminURL, r.pulsarURL, orders, clicks, strings.Join(r.starrocks.LoadURLs(), ";"), r.starrocks.QueryAddr(), r.bucket, r.s3URL)
	r.must(os.WriteFile(r.config, []byte(job), 0o600))
	order := func(id, qty int) string { return fmt.Sprintf(`{"id":%d,"qty":%d,"v":"x"}`, id, qty) }
	r.publish(orders, unbatched, event("orders", "c", "", order(1, 10)), event("orders", "c", "", order(2, 5)), event("orders", "c", "", order(3, 30)))

	s := r.service(r.config).ready()
	r.eventually("the first rows are loaded", func() bool { return len(r.table("big")) == 2 })
	r.must(os.WriteFile(r.config, []byte("-- every place moves\n"+strings.Replace(job, "id < 0", "id > 0", 1)), 0o600))
	s.reload().status("^STATUS=Jobs: 3 running$")
	r.equal("starts of the jobs", []int{1, 1, 2}, []int{s.starts("job-big-orders-starrocks"), s.starts("job-lake-db-big-orders-lake"), s.starts("job-lake-db-clicks-clicks-lake")})
	r.equal("notes on the parallelism", 1, strings.Count(s.log(), "'parallelism.default' has no effect"))
	s.stop()

	r.publish(orders, unbatched, event("orders", "u", order(1, 10), order(1, 9)), event("orders", "u", order(2, 5), order(2, 20)), event("orders", "d", order(3, 30), ""))
	r.publish(clicks, unbatched, message{Payload: []byte(`{"id":1,"v":"a"}`)}, message{Payload: []byte(`{"id":1,"v":"a"}`)})
	r.catchUp().want(0)
	want := []row{{"id": "2", "doubled": "40"}}
	r.equal("the StarRocks table", want, r.table("big"))
	r.equal("the lake's table with a key", want, r.lakeRows("big"))
	r.equal("the lake's table without one", []row{{"id": "1", "v": "a"}, {"id": "1", "v": "a"}}, r.lakeRows("clicks"))
}

const replayedSQLJob = `SET 'execution.checkpointing.interval' = '50 ms';
SET 'sidereal.source.pulsar.admin_url' = '%[1]s';
SET 'sidereal.sinks.lake.flush.interval' = '50ms';
SET 'sidereal.for.big.sinks.lake.url' = 's3://%[6]s/lake';
SET 'sidereal.for.big.sinks.lake.s3.endpoint' = '%[7]s';
SET 'sidereal.for.big.sinks.lake.database' = 'db';
CREATE TABLE orders (id INT, qty INT, PRIMARY KEY (id) NOT ENFORCED)
  WITH ('connector' = 'pulsar', 'service-url' = '%[2]s', 'topics' = '%[3]s', 'format' = 'debezium-json');
CREATE TABLE big (id INT, qty BIGINT, PRIMARY KEY (id) NOT ENFORCED) WITH ('connector' = 'starrocks', 'load-url' = '%[4]s',
  'jdbc-url' = 'jdbc:mysql://%[5]s', 'username' = 'root', 'password' = '', 'database-name' = 'db', 'table-name' = 'big');
INSERT INTO big SELECT id, qty * 2 FROM orders WHERE qty >= 10;
`

func TestReplayRebuildsTheTableOfAFlinkJob(t *testing.T) {
	for _, from := range []string{"mirror", "changelog"} {
		t.Run(from, func(t *testing.T) {
			r, _ := newTrimmingRig(t, testbed.Shared(t))
			orders := r.topic("orders", 0)
			r.config = filepath.Join(filepath.Dir(r.config), "job.sql")
			job := fmt.Sprintf(replayedSQLJob, r.AdminURL, r.pulsarURL, orders, strings.Join(r.starrocks.LoadURLs(), ";"), r.starrocks.QueryAddr(), r.bucket, r.s3URL)
			r.must(os.WriteFile(r.config, []byte(job), 0o600))
			order := func(id, qty int) string { return fmt.Sprintf(`{"id":%d,"qty":%d}`, id, qty) }
			r.publish(orders, unbatched, event("orders", "c", "", order(1, 10)), event("orders", "c", "", order(2, 5)), event("orders", "c", "", order(3, 30)),
				event("orders", "u", order(1, 10), order(1, 9)))
			r.catchUp().want(0)
			r.trim(orders)
			r.publish(orders, unbatched, event("orders", "u", order(2, 5), order(2, 20)))
			r.must(r.starrocks.Exec("INSERT INTO db.big VALUES (1000, 1)"))

			r.order("replay", "big", "--from", from).prints(0, "from the "+from, "table big is rebuilt")
			r.equal("the rebuilt table", []row{{"id": "2", "qty": "40"}, {"id": "3", "qty": "60"}}, r.table("big"))

			r.must(os.WriteFile(r.config, []byte("SET 'sidereal.tables.shared_keys' = 'true';\n"+job), 0o600))
			r.order("replay", "big").want(2, "the rows that other pipelines write would be missing")
		})
	}
}
