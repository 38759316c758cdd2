package shop

// envelopeSchema is the Kafka Connect schema of an event.
const envelopeSchema = `{"type":"struct","fields":[` +
	`{"type":"struct","fields":` + rowFields + `,"optional":true,"name":"shop.public.orders.Value","field":"before"},` +
	`{"type":"struct","fields":` + rowFields + `,"optional":true,"name":"shop.public.orders.Value","field":"after"},` +
	`{"type":"struct","fields":` + sourceFields + `,"optional":false,"name":"io.debezium.connector.postgresql.Source","field":"source"},` +
	`{"type":"string","optional":false,"field":"op"},` +
	`{"type":"int64","optional":true,"field":"ts_ms"},` +
	`{"type":"struct","fields":` + transactionFields + `,"optional":true,"field":"transaction"}` +
	`],"optional":false,"name":"shop.public.orders.Envelope"}`

const rowFields = `[` +
	`{"type":"int64","optional":false,"field":"id"},` +
	`{"type":"int32","optional":false,"field":"customer_id"},` +
	`{"type":"string","optional":false,"field":"product"},` +
	`{"type":"int32","optional":false,"field":"quantity"},` +
	`{"type":"bytes","optional":false,"name":"org.apache.kafka.connect.data.Decimal","version":1,` +
	`"parameters":{"scale":"2","connect.decimal.precision":"12"},"field":"total"},` +
	`{"type":"double","optional":false,"field":"weight_kg"},` +
	`{"type":"boolean","optional":false,"field":"gift"},` +
	`{"type":"string","optional":false,"field":"status"},` +
	`{"type":"int32","optional":false,"name":"io.debezium.time.Date","version":1,"field":"deliver_on"},` +
	`{"type":"string","optional":false,"name":"io.debezium.time.ZonedTimestamp","version":1,"field":"placed_at"},` +
	`{"type":"string","optional":true,"field":"note"},` +
	`{"type":"int32","optional":false,"field":"revision"}]`

const sourceFields = `[` +
	`{"type":"string","optional":false,"field":"version"},` +
	`{"type":"string","optional":false,"field":"connector"},` +
	`{"type":"string","optional":false,"field":"name"},` +
	`{"type":"int64","optional":false,"field":"ts_ms"},` +
	`{"type":"string","optional":true,"name":"io.debezium.data.Enum","version":1,` +
	`"parameters":{"allowed":"true,last,false,incremental"},"default":"false","field":"snapshot"},` +
	`{"type":"string","optional":false,"field":"db"},` +
	`{"type":"string","optional":true,"field":"sequence"},` +
	`{"type":"string","optional":false,"field":"schema"},` +
	`{"type":"string","optional":false,"field":"table"},` +
	`{"type":"int64","optional":true,"field":"txId"},` +
	`{"type":"int64","optional":true,"field":"lsn"},` +
	`{"type":"int64","optional":true,"field":"xmin"}]`

const transactionFields = `[` +
	`{"type":"string","optional":false,"field":"id"},` +
	`{"type":"int64","optional":false,"field":"total_order"},` +
	`{"type":"int64","optional":false,"field":"data_collection_order"}]`
