# Turns a file of Debezium events into an Iceberg table in a local folder:
#
#   go run ./cmd/sidereal run examples/quickstart.yaml
#   go run ./cmd/sidereal lake scan --url examples/out/lake shop.orders_changelog
#
# A second run adds only the lines that are new. Delete examples/out to start over.
name: quickstart

source:
  file:
    paths: [orders.jsonl] # paths start at this file's folder
    state_dir: out/state
  format: debezium-json

tables:
  - match: shop.orders # the events embed their schema, so the columns need not be listed
    primary_key: [id]

sinks:
  lake:
    url: out/lake
    database: shop
