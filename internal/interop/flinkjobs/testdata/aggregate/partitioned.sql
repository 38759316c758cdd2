-- What sidereal runs to load the partitioned topics of flink.sql.
SET 'execution.checkpointing.interval' = '1s';
SET 'sidereal.source.pulsar.admin_url' = '${PULSAR_ADMIN_URL}';

CREATE TABLE hashed_topic (customer STRING, orders BIGINT, spent DECIMAL(38,2), PRIMARY KEY (customer) NOT ENFORCED) WITH (
  'connector' = 'pulsar', 'service-url' = '${PULSAR_URL}', 'topics' = 'persistent://${NAMESPACE}/hashed',
  'format' = 'debezium-json', 'key.format' = 'json', 'key.fields' = 'customer');

CREATE TABLE upserts_topic (customer STRING, orders BIGINT, spent DECIMAL(38,2), PRIMARY KEY (customer) NOT ENFORCED) WITH (
  'connector' = 'upsert-pulsar', 'service-url' = '${PULSAR_URL}', 'topics' = 'persistent://${NAMESPACE}/upserts',
  'key.format' = 'json', 'value.format' = 'json');

CREATE TABLE hashed WITH (
  'connector' = 'starrocks', 'jdbc-url' = '${JDBC_URL}', 'load-url' = '${LOAD_URL}',
  'username' = 'root', 'password' = '${STARROCKS_PASSWORD}', 'database-name' = 'shop', 'table-name' = 'hashed'
) LIKE hashed_topic (EXCLUDING OPTIONS);

CREATE TABLE upserts WITH ('table-name' = 'upserts') LIKE hashed;

CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = '${WAREHOUSE}');
CREATE DATABASE IF NOT EXISTS lake.shop;
CREATE TABLE IF NOT EXISTS lake.shop.hashed LIKE hashed (EXCLUDING OPTIONS);
CREATE TABLE IF NOT EXISTS lake.shop.upserts LIKE hashed (EXCLUDING OPTIONS);

INSERT INTO hashed SELECT * FROM hashed_topic;
INSERT INTO lake.shop.hashed SELECT * FROM hashed_topic;
INSERT INTO upserts SELECT * FROM upserts_topic WHERE orders > 0;
INSERT INTO lake.shop.upserts SELECT * FROM upserts_topic WHERE orders > 0;
