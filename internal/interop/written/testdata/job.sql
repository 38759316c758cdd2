-- A topic whose name ends in _N has N partitions.
SET 'table.local-time-zone' = 'Asia/Shanghai';
SET 'sidereal.source.file.state_dir' = '${STATE}';
SET 'sidereal.sinks.pulsar.admin_url' = '${ADMIN}';

CREATE TABLE flat (
  id INT, b BOOLEAN, t TINYINT, s SMALLINT, l BIGINT, f FLOAT, d DOUBLE, n DECIMAL(10, 2), w DECIMAL(38, 18), v STRING, y BYTES,
  dt DATE, tm TIME, ts TIMESTAMP(3), us TIMESTAMP(6), z TIMESTAMP_LTZ(3), a ARRAY<STRING>, ns ARRAY<DECIMAL(10, 2)>, r ROW<x INT, y STRING>
) WITH ('connector' = 'pulsar', 'service-url' = '${PULSAR}');
CREATE TABLE nested (m MAP<STRING, INT>, deep ARRAY<ROW<k MAP<STRING, ARRAY<STRING>>, `at` TIMESTAMP(3)>>) LIKE flat;
CREATE TABLE orders (id INT, region STRING, note STRING, total DECIMAL(10, 2), `at` TIMESTAMP(3), PRIMARY KEY (id, region) NOT ENFORCED)
WITH ('connector' = 'pulsar', 'service-url' = '${PULSAR}');

CREATE TABLE values_in WITH ('connector' = 'filesystem', 'path' = '${DATA}/rows.jsonl', 'format' = 'json') LIKE nested (EXCLUDING OPTIONS);
CREATE TABLE changes_in WITH ('connector' = 'filesystem', 'path' = '${DATA}/changes.jsonl', 'format' = 'debezium-json') LIKE orders (EXCLUDING OPTIONS);
-- Flink's connector fails on a message without a value, so the upserts get no delete, and raw no NULL.
CREATE TABLE updates_in WITH ('path' = '${DATA}/updates.jsonl') LIKE changes_in;
CREATE VIEW flat_in AS SELECT id, b, t, s, l, f, d, n, w, v, y, dt, tm, ts, us, z, a, ns, r FROM values_in;

CREATE TABLE as_json WITH ('topics' = '${NS}/as_json', 'format' = 'json') LIKE nested;
CREATE TABLE json_options WITH ('topics' = '${NS}/json_options', 'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601', 'json.encode.decimal-as-plain-number' = 'true', 'json.encode.ignore-null-fields' = 'true', 'json.map-null-key.mode' = 'DROP', 'pulsar.producer.compressionType' = 'ZSTD') LIKE nested;
CREATE TABLE as_csv WITH ('topics' = '${NS}/as_csv', 'format' = 'csv', 'pulsar.producer.compressionType' = 'ZLIB') LIKE flat;
CREATE TABLE csv_options WITH ('topics' = '${NS}/csv_options', 'format' = 'csv', 'csv.field-delimiter' = '\t', 'csv.quote-character' = '''', 'csv.escape-character' = '^', 'csv.array-element-delimiter' = '|', 'csv.null-literal' = 'n/a', 'csv.write-bigdecimal-in-scientific-notation' = 'true') LIKE flat;
CREATE TABLE csv_bare (id INT, v STRING, ts TIMESTAMP(3))
WITH ('connector' = 'pulsar', 'service-url' = '${PULSAR}', 'topics' = '${NS}/csv_bare', 'format' = 'csv', 'csv.field-delimiter' = ';', 'csv.disable-quote-character' = 'true');
CREATE TABLE as_avro_3 (
  id INT NOT NULL, b BOOLEAN, t TINYINT, s SMALLINT, l BIGINT, f FLOAT, d DOUBLE, n DECIMAL(10, 2), w DECIMAL(38, 18), v STRING, y BYTES, dt DATE, tm TIME,
  ts TIMESTAMP(3), z TIMESTAMP_LTZ(3), a ARRAY<STRING>, ns ARRAY<DECIMAL(10, 2)>, r ROW<x INT, y STRING>,
  m MAP<STRING, INT>, deep ARRAY<ROW<k MAP<STRING, ARRAY<STRING>>, `at` TIMESTAMP(3)>>
)
WITH ('connector' = 'pulsar', 'service-url' = '${PULSAR}', 'topics' = '${NS}/as_avro_3', 'format' = 'avro', 'avro.timestamp_mapping.legacy' = 'false', 'key.format' = 'avro', 'key.fields' = 'l;id', 'sink.topic-routing-mode' = 'message-key-hash', 'pulsar.producer.compressionType' = 'LZ4');
CREATE TABLE raw_text_5 (id INT, v STRING)
WITH ('connector' = 'pulsar', 'service-url' = '${PULSAR}', 'topics' = '${NS}/raw_text_5', 'format' = 'raw', 'key.format' = 'raw', 'key.fields' = 'id', 'sink.topic-routing-mode' = 'message-key-hash', 'pulsar.sink.messageKeyHash' = 'java-hash', 'pulsar.producer.compressionType' = 'SNAPPY');
CREATE TABLE raw_wide (s SMALLINT, v STRING)
WITH ('connector' = 'pulsar', 'service-url' = '${PULSAR}', 'topics' = '${NS}/raw_wide', 'format' = 'raw', 'raw.charset' = 'UTF-16', 'key.format' = 'raw', 'key.raw.endianness' = 'little-endian', 'key.fields' = 's');
CREATE TABLE raw_floats (f FLOAT, d DOUBLE)
WITH ('connector' = 'pulsar', 'service-url' = '${PULSAR}', 'topics' = '${NS}/raw_floats', 'pulsar.producer.compressionType' = 'ZLIB', 'format' = 'raw', 'key.format' = 'raw', 'key.fields' = 'f');
CREATE TABLE raw_bytes (b BOOLEAN, y BYTES)
WITH ('connector' = 'pulsar', 'service-url' = '${PULSAR}', 'topics' = '${NS}/raw_bytes', 'format' = 'raw', 'key.format' = 'raw', 'key.fields' = 'b');
CREATE TABLE stamped (happened TIMESTAMP_LTZ(3) METADATA FROM 'event_time', id INT, properties MAP<STRING, STRING> METADATA, l BIGINT, topic STRING METADATA VIRTUAL)
WITH ('connector' = 'pulsar', 'service-url' = '${PULSAR}', 'topics' = '${NS}/stamped', 'format' = 'json', 'key.format' = 'csv', 'key.fields' = 'id', 'sink.message-delay-interval' = '1 min');
CREATE TABLE debezium WITH ('topics' = '${NS}/debezium', 'format' = 'debezium-json') LIKE orders;
CREATE TABLE debezium_sparse WITH ('topics' = '${NS}/debezium_sparse', 'format' = 'debezium-json', 'debezium-json.encode.ignore-null-fields' = 'true', 'pulsar.producer.batchingEnabled' = 'false') LIKE orders;
CREATE TABLE canal WITH ('topics' = '${NS}/canal', 'format' = 'canal-json') LIKE orders;
CREATE TABLE maxwell WITH ('topics' = '${NS}/maxwell', 'format' = 'maxwell-json', 'maxwell-json.timestamp-format.standard' = 'ISO-8601') LIKE orders;
CREATE TABLE ogg WITH ('topics' = '${NS}/ogg', 'format' = 'ogg-json') LIKE orders;
CREATE TABLE filtered WITH ('topics' = '${NS}/filtered', 'format' = 'debezium-json') LIKE orders;
CREATE TABLE keyed WITH ('topics' = '${NS}/picked_3-partition-2;${NS}/keyed_3;${NS}/picked_3-partition-0;${NS}/keyed;${NS}/another', 'value.format' = 'debezium-json', 'key.format' = 'json', 'key.fields' = 'region;id', 'sink.topic-routing-mode' = 'message-key-hash') LIKE orders;
CREATE TABLE upserts_4 WITH ('topics' = '${NS}/upserts_4', 'connector' = 'upsert-pulsar', 'key.format' = 'json', 'value.format' = 'json') LIKE orders;
CREATE TABLE upserts_avro_3 WITH ('topics' = '${NS}/upserts_avro_3', 'connector' = 'upsert-pulsar', 'key.format' = 'avro', 'format' = 'avro') LIKE orders;
CREATE TABLE printed_values WITH ('connector' = 'print', 'print-identifier' = 'values') LIKE nested (EXCLUDING OPTIONS);
CREATE TABLE printed_changes WITH ('connector' = 'print', 'print-identifier' = 'changes') LIKE orders (EXCLUDING OPTIONS);

EXECUTE STATEMENT SET BEGIN
INSERT INTO as_json SELECT * FROM values_in;
INSERT INTO json_options SELECT * FROM values_in;
INSERT INTO as_csv SELECT * FROM flat_in;
INSERT INTO csv_options SELECT * FROM flat_in;
INSERT INTO csv_bare SELECT id, v, ts FROM values_in WHERE id <> 4;
INSERT INTO as_avro_3 SELECT COALESCE(id, 0), b, t, s, l, f, d, n, w, v, y, dt, tm, ts, z, a, ns, r, m, deep FROM values_in;
INSERT INTO raw_text_5 SELECT id, v FROM values_in WHERE id NOT IN (2, 3);
INSERT INTO raw_wide SELECT s, v FROM values_in WHERE id IN (1, 4);
INSERT INTO raw_floats SELECT f, d FROM values_in WHERE id <> 2;
INSERT INTO raw_bytes SELECT b, y FROM values_in WHERE id IN (1, 4);
INSERT INTO stamped SELECT z, id, MAP['text', v, 'fixed', 'yes'], l FROM values_in;
INSERT INTO debezium SELECT * FROM changes_in;
INSERT INTO debezium_sparse SELECT * FROM changes_in;
INSERT INTO canal SELECT * FROM changes_in;
INSERT INTO maxwell SELECT * FROM changes_in;
INSERT INTO ogg SELECT * FROM changes_in;
INSERT INTO filtered SELECT * FROM changes_in WHERE total > 40 AND note IS NOT NULL;
INSERT INTO keyed SELECT * FROM changes_in;
INSERT INTO upserts_4 SELECT * FROM updates_in;
INSERT INTO upserts_avro_3 SELECT * FROM updates_in;
INSERT INTO printed_values SELECT * FROM values_in;
INSERT INTO printed_changes SELECT * FROM changes_in;
END;
