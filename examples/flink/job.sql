-- A Flink SQL job that needs no server: a file of Debezium events into an Iceberg table, and onto the screen.
--
--   go run ./cmd/sidereal check examples/flink/job.sql
--   go run ./cmd/sidereal run examples/flink/job.sql
--   go run ./cmd/sidereal lake scan --config examples/flink/job.sql open_orders
--
-- Paths start at this file's folder. A second run reads only the lines that are new; delete examples/out to start over.

SET 'table.local-time-zone' = 'Europe/Berlin';
SET 'execution.checkpointing.interval' = '10 s';
SET 'sidereal.source.file.state_dir' = '../out/state'; -- Flink ignores such keys

CREATE TEMPORARY TABLE orders (
  id       BIGINT,
  product  STRING,
  quantity INT,
  price    DECIMAL(10, 2),
  status   STRING,
  placed   TIMESTAMP_LTZ(3),
  total AS quantity * price,
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'filesystem',
  'path' = 'orders.jsonl',
  'format' = 'debezium-json',
  'debezium-json.timestamp-format.standard' = 'ISO-8601'
);

-- An order that is shipped leaves the view, and so is deleted from the table.
CREATE TEMPORARY VIEW unshipped AS
SELECT id, UPPER(product) AS product, total, CAST(placed AS DATE) AS placed_on
FROM orders
WHERE status <> 'shipped';

CREATE TEMPORARY TABLE screen (id BIGINT, status STRING) WITH ('connector' = 'print');

CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = '../out/lake');
CREATE DATABASE IF NOT EXISTS lake.shop;

CREATE TABLE IF NOT EXISTS lake.shop.open_orders (
  id        BIGINT,
  product   STRING,
  total     DECIMAL(12, 2),
  placed_on DATE,
  PRIMARY KEY (id) NOT ENFORCED
) WITH ('format-version' = '2', 'write.upsert.enabled' = 'true');

EXECUTE STATEMENT SET
BEGIN
  INSERT INTO lake.shop.open_orders SELECT * FROM unshipped;
  INSERT INTO screen SELECT id, status FROM orders;
END;
