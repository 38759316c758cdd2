-- Pulsar to Iceberg.
SET 'execution.checkpointing.interval' = '1s';
SET 'table.local-time-zone' = 'Asia/Shanghai';
SET 'sidereal.source.pulsar.admin_url' = '${PULSAR_ADMIN_URL}';

CREATE TEMPORARY TABLE orders (
  id BIGINT NOT NULL,
  region STRING,
  status STRING,
  quantity INT,
  price DECIMAL(10,2),
  weight DOUBLE,
  gift BOOLEAN,
  placed TIMESTAMP(3),
  paid_at TIMESTAMP_LTZ(3),
  `note; or -- not` STRING,
  tags ARRAY<STRING>,
  address ROW<city STRING, zip INT>,
  total AS quantity * price,
  source_table STRING METADATA FROM 'value.source.table' VIRTUAL,
  event_time TIMESTAMP_LTZ(3) METADATA,
  WATERMARK FOR placed AS placed - INTERVAL '5' SECOND,
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'pulsar',
  'service-url' = '${PULSAR_URL}',
  'topics' = 'persistent://${NAMESPACE}/orders',
  'format' = 'debezium-json'
);

/* The same columns, from a second shop whose ids start at 1000. */
CREATE TEMPORARY TABLE outlet_orders WITH (
  'topics' = 'persistent://${NAMESPACE}/outlet_orders'
) LIKE orders (EXCLUDING WATERMARKS);

CREATE TEMPORARY TABLE clicks (
  visitor STRING,
  url STRING,
  details STRING,
  millis BIGINT,
  properties MAP<STRING, STRING> METADATA VIRTUAL
) WITH (
  'connector' = 'pulsar',
  'service-url' = '${PULSAR_URL}',
  'topics' = 'persistent://${NAMESPACE}/clicks',
  'format' = 'json'
);

CREATE TEMPORARY VIEW tidy_orders AS
SELECT id, UPPER(TRIM(region)) AS region, status, quantity, total, address.city AS city, gift FROM orders;

CREATE TEMPORARY VIEW due AS
SELECT * FROM tidy_orders WHERE status IN ('new', 'packed') AND NOT gift;

CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = '${WAREHOUSE}');
CREATE DATABASE IF NOT EXISTS lake.shop;

CREATE TABLE IF NOT EXISTS lake.shop.all_orders (
  id BIGINT, region STRING, quantity INT, total DECIMAL(21,2), weight DOUBLE, gift BOOLEAN, placed TIMESTAMP(3),
  paid_at TIMESTAMP_LTZ(3), note STRING, tags ARRAY<STRING>, source_table STRING, event_time TIMESTAMP_LTZ(3),
  PRIMARY KEY (id) NOT ENFORCED
) WITH ('format-version' = '2', 'write.upsert.enabled' = 'true');

CREATE TABLE IF NOT EXISTS lake.shop.open_orders (
  id BIGINT, city STRING, size STRING, instalment DECIMAL(12,2), PRIMARY KEY (id) NOT ENFORCED
) WITH ('format-version' = '2');

CREATE TABLE IF NOT EXISTS lake.shop.regional_orders (
  reference STRING, status STRING, total DECIMAL(21,2), PRIMARY KEY (reference) NOT ENFORCED
) WITH ('format-version' = '2', 'write.upsert.enabled' = 'true');

CREATE TABLE IF NOT EXISTS lake.shop.ledger (
  id BIGINT, line STRING, amount DECIMAL(21,2), PRIMARY KEY (id, line) NOT ENFORCED
) WITH ('format-version' = '2');

CREATE TABLE IF NOT EXISTS lake.shop.visits (
  visitor STRING, page STRING, referrer STRING, campaign STRING, device STRING, seen_on STRING
) WITH ('format-version' = '2');

CREATE TABLE IF NOT EXISTS lake.shop.stale_orders (
  id BIGINT, status STRING, PRIMARY KEY (id) NOT ENFORCED
) WITH ('format-version' = '2', 'write.upsert.enabled' = 'true');

EXECUTE STATEMENT SET BEGIN

INSERT INTO lake.shop.all_orders
SELECT id, region, quantity, total, weight, gift, placed, paid_at, `note; or -- not`, tags, source_table, event_time FROM orders;

-- Updates enter and leave this WHERE, also by way of NULL.
INSERT INTO lake.shop.open_orders
SELECT id, COALESCE(city, '?'), CASE WHEN total >= 500 THEN 'large' WHEN total < 500 THEN 'small' END, CAST(total / 3 AS DECIMAL(12,2))
FROM due WHERE quantity BETWEEN 1 AND 8;

-- An update of the region changes the key.
INSERT INTO lake.shop.regional_orders
SELECT CONCAT_WS('-', region, LPAD(CAST(id AS STRING), 4, '0')), status, total FROM tidy_orders;

INSERT INTO lake.shop.ledger
SELECT id, CAST('goods' AS STRING), total FROM orders WHERE status <> 'cancelled'
UNION ALL
SELECT id, 'wrapping', quantity * 0.35 FROM orders WHERE gift
UNION ALL
SELECT id, 'outlet', -total FROM outlet_orders WHERE region LIKE '%th%';

INSERT INTO lake.shop.visits (visitor, page, campaign, device, seen_on)
SELECT MD5(visitor), REGEXP_EXTRACT(url, '//[^/]+/([^?]*)', 1), JSON_VALUE(details, '$.campaign'), properties['device'],
  DATE_FORMAT(TO_TIMESTAMP_LTZ(millis, 3), 'yyyy-MM-dd HH:mm')
FROM clicks WHERE url NOT LIKE '%/health%';

-- Flink drops the old rows of updates here, so it keeps a row that has left the WHERE.
INSERT INTO lake.shop.stale_orders SELECT id, status FROM orders WHERE status = 'new';

END;
