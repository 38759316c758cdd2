-- StarRocks to Iceberg and to StarRocks.
SET 'execution.checkpointing.interval' = '1s';
SET 'table.local-time-zone' = 'UTC';
-- One task to a BE: the connector emits the rows of a task's BEs from several threads, with no lock.
SET 'parallelism.default' = '3';

CREATE TEMPORARY TABLE specimens (
  id INT NOT NULL, flag BOOLEAN, tiny TINYINT, small SMALLINT, medium INT, big BIGINT, huge STRING, single FLOAT, twice DOUBLE,
  price DECIMAL(38,10), code CHAR(2), note STRING, born DATE, wall TIMESTAMP(6), instant TIMESTAMP(6), doc STRING,
  numbers ARRAY<INT>, words ARRAY<STRING>, counts MAP<STRING, INT>, place ROW<zip INT>,
  visits ARRAY<ROW<seen DATE, spent MAP<STRING, DECIMAL(9,2)>>>
) WITH (
  'connector' = 'starrocks',
  'scan-url' = '${LOAD_URL}',
  'jdbc-url' = '${JDBC_URL}',
  'username' = 'root',
  'password' = '${STARROCKS_PASSWORD}',
  'database-name' = '${DATABASE}',
  'table-name' = 't',
  'scan.be-host-mapping-list' = '${BACKENDS}',
  'scan.connect.timeout-ms' = '60000',
  'scan.params.batch-rows' = '16'
);

-- The connector keeps one projection and one filter for each table that is declared.
CREATE TEMPORARY TABLE specimens_to_choose LIKE specimens;
CREATE TEMPORARY TABLE specimens_to_copy LIKE specimens;

CREATE TEMPORARY TABLE copied (
  id INT NOT NULL, flag BOOLEAN, tiny TINYINT, small SMALLINT, medium INT, big BIGINT, huge STRING, single FLOAT, twice DOUBLE,
  price DECIMAL(38,10), code CHAR(2), note STRING, born DATE, wall TIMESTAMP(6), doc STRING,
  numbers ARRAY<INT>, words ARRAY<STRING>, counts MAP<STRING, INT>, PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'starrocks',
  'load-url' = '${LOAD_URL}',
  'jdbc-url' = '${JDBC_URL}',
  'username' = 'root',
  'password' = '${STARROCKS_PASSWORD}',
  'database-name' = '${DATABASE}',
  'table-name' = 'copied',
  'sink.properties.format' = 'json',
  'sink.properties.strip_outer_array' = 'true'
);

CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = '${WAREHOUSE}');
CREATE DATABASE IF NOT EXISTS lake.shop;

CREATE TABLE IF NOT EXISTS lake.shop.everything (
  id INT, flag BOOLEAN, tiny INT, small INT, medium INT, big BIGINT, huge STRING, single FLOAT, twice DOUBLE,
  price DECIMAL(38,10), code STRING, note STRING, born DATE, wall TIMESTAMP(6), instant TIMESTAMP_LTZ(6), doc STRING,
  numbers ARRAY<INT>, words ARRAY<STRING>, counts MAP<STRING, INT>, place ROW<zip INT>,
  visits ARRAY<ROW<seen DATE, spent MAP<STRING, DECIMAL(9,2)>>>
) WITH ('format-version' = '2');

CREATE TABLE IF NOT EXISTS lake.shop.chosen (note STRING, wall TIMESTAMP(6), id INT) WITH ('format-version' = '2');

EXECUTE STATEMENT SET BEGIN

-- sidereal takes a DATETIME for an instant only by a CAST.
INSERT INTO lake.shop.everything
SELECT id, flag, tiny, small, medium, big, huge, single, twice, price, code, note, born, wall, CAST(instant AS TIMESTAMP_LTZ(6)), doc,
  numbers, words, counts, place, visits
FROM specimens;

INSERT INTO lake.shop.chosen
SELECT note, wall, id FROM specimens_to_choose
WHERE id >= 20 AND born > DATE '1969-12-31' AND note <> 'null' AND (tiny = 127 OR price < 0 OR flag IS NULL);

INSERT INTO copied
SELECT id, flag, tiny, small, medium, big, huge, single, twice, price, code, note, born, wall, doc, numbers, words, counts
FROM specimens_to_copy;

END;
