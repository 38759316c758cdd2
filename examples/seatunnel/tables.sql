-- The tables of customer.conf, in StarRocks' SQL.
CREATE DATABASE IF NOT EXISTS tpch;

CREATE TABLE tpch.customer_1 (
  c_custkey BIGINT NOT NULL,
  c_name VARCHAR(25) NOT NULL,
  c_city VARCHAR(40),
  c_acctbal DECIMAL(12, 2)
) PRIMARY KEY (c_custkey) DISTRIBUTED BY HASH (c_custkey) BUCKETS 5 PROPERTIES ('replication_num' = '1');

CREATE TABLE tpch.customer_2 (
  id BIGINT NOT NULL,
  name VARCHAR(25)
) PRIMARY KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 5 PROPERTIES ('replication_num' = '1');

INSERT INTO tpch.customer_1 VALUES
  (1, 'Customer#000000001', 'Lisbon', 711.56),
  (2, 'Customer#000000002', 'Osaka', 121.65),
  (3, 'Customer#000000003', 'Nairobi', 7498.12),
  (4, 'Customer#000000004', NULL, 2866.83),
  (5, 'Customer#000000005', 'Lima', 794.47),
  (6, 'Customer#000000006', 'Oslo', NULL);
