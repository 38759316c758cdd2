-- An aggregate, which stays in Flink, and four ways to publish its changelog.
SET 'parallelism.default' = '2';
SET 'execution.checkpointing.interval' = '1s';

CREATE TABLE orders (id INT, customer STRING, total DECIMAL(12,2), paid BOOLEAN) WITH (
  'connector' = 'pulsar', 'service-url' = '${PULSAR_URL}',
  'topics' = 'persistent://${NAMESPACE}/orders', 'format' = 'debezium-json');

CREATE VIEW spending AS
SELECT customer, COUNT(*) AS orders, SUM(total) AS spent FROM orders WHERE paid GROUP BY customer;

CREATE TABLE unpartitioned (customer STRING, orders BIGINT, spent DECIMAL(38,2)) WITH (
  'connector' = 'pulsar', 'service-url' = '${PULSAR_URL}',
  'topics' = 'persistent://${NAMESPACE}/unpartitioned', 'format' = 'debezium-json');

CREATE TABLE hashed WITH (
  'topics' = 'persistent://${NAMESPACE}/hashed',
  'key.format' = 'json', 'key.fields' = 'customer', 'sink.topic-routing-mode' = 'message-key-hash'
) LIKE unpartitioned;

-- A key, but the default routing. The small batches only make it move to the next partition sooner.
CREATE TABLE scattered WITH (
  'topics' = 'persistent://${NAMESPACE}/scattered',
  'key.format' = 'json', 'key.fields' = 'customer', 'pulsar.producer.batchingMaxMessages' = '5'
) LIKE unpartitioned;

-- upsert-pulsar fails on a delete. So this sums the events themselves, and a group that vanishes stays with 0 orders.
CREATE TABLE events (
  `before` ROW<customer STRING, total DECIMAL(12,2), paid BOOLEAN>,
  `after` ROW<customer STRING, total DECIMAL(12,2), paid BOOLEAN>
) WITH (
  'connector' = 'pulsar', 'service-url' = '${PULSAR_URL}',
  'topics' = 'persistent://${NAMESPACE}/orders', 'format' = 'json');

CREATE VIEW signed_orders AS
SELECT `after`.customer, CAST(1 AS BIGINT) AS sign, `after`.total FROM events WHERE `after`.paid
UNION ALL
SELECT `before`.customer, -1, `before`.total FROM events WHERE `before`.paid;

CREATE TABLE upserts (customer STRING, orders BIGINT, spent DECIMAL(38,2), PRIMARY KEY (customer) NOT ENFORCED) WITH (
  'connector' = 'upsert-pulsar', 'service-url' = '${PULSAR_URL}',
  'topics' = 'persistent://${NAMESPACE}/upserts', 'key.format' = 'json', 'value.format' = 'json');

BEGIN STATEMENT SET;
INSERT INTO unpartitioned SELECT * FROM spending;
INSERT INTO upserts SELECT customer, SUM(sign), SUM(sign * total) FROM signed_orders GROUP BY customer;
INSERT INTO hashed SELECT * FROM spending;
INSERT INTO scattered SELECT * FROM spending;
END;
