source:
  format: debezium-json
  pulsar:
    url: ${PULSAR_URL}
    admin_url: ${PULSAR_ADMIN_URL}
    topics: persistent://${NAMESPACE}/unpartitioned
tables:
  - columns: customer STRING, orders BIGINT, spent DECIMAL(38,2)
    primary_key: [customer]
sinks:
  starrocks:
    load_url: http://${LOAD_URL}
    query_url: ${QUERY_URL}
    password: ${STARROCKS_PASSWORD}
    database: shop
  lake: {url: warehouse, database: shop, flush: {interval: 1s}}
