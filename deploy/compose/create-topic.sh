#!/bin/sh
# create-topic.sh ADMIN_URL: creates the topic that pipeline.yaml reads, unless it exists.
set -eu
admin=$1/admin/v2
send() { curl -fsS -X "$1" -H 'Content-Type: application/json' -d "$3" "$admin/$2"; }

# With no retention, Pulsar may drop what is published before sidereal first subscribes.
send POST namespaces/public/default/retention '{"retentionTimeInMinutes": 1440, "retentionSizeInMB": 1024}'

curl -fsS "$admin/persistent/public/default/partitioned" | grep -q '/shop\.orders"' ||
  send PUT persistent/public/default/shop.orders/partitions 2
