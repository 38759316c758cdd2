CREATE TABLE shop.all_orders (
  id BIGINT NOT NULL, region STRING, quantity INT, total DECIMAL(21,2), weight DOUBLE, gift BOOLEAN, placed DATETIME,
  paid_at DATETIME, note STRING, tags ARRAY<STRING>, source_table STRING, event_time DATETIME
) PRIMARY KEY (id) DISTRIBUTED BY HASH (id);

CREATE TABLE shop.open_orders (id BIGINT NOT NULL, city STRING, size STRING, instalment DECIMAL(12,2))
PRIMARY KEY (id) DISTRIBUTED BY HASH (id);

CREATE TABLE shop.regional_orders (reference VARCHAR(64) NOT NULL, status STRING, total DECIMAL(21,2))
PRIMARY KEY (reference) DISTRIBUTED BY HASH (reference);

CREATE TABLE shop.ledger (id BIGINT NOT NULL, line VARCHAR(16) NOT NULL, amount DECIMAL(21,2))
PRIMARY KEY (id, line) DISTRIBUTED BY HASH (id);

CREATE TABLE shop.visits (visitor VARCHAR(32), page STRING, referrer STRING, campaign STRING, device STRING, seen_on STRING)
DUPLICATE KEY (visitor) DISTRIBUTED BY HASH (visitor);

CREATE TABLE shop.stale_orders (id BIGINT NOT NULL, status STRING) PRIMARY KEY (id) DISTRIBUTED BY HASH (id);
