package seatunnel

import (
	"time"

	"sidereal/internal/translate"
)

const sinkSection = "sinks.starrocks."

// starRocksSink takes the table that exists as it is, as SeaTunnel does: that decides the key and the types.
func starRocksSink(b *block, p *pipeline) {
	d := p.draft
	readCluster(b, d, sinkSection)
	urlDatabase := d.SetJDBCURL(sinkSection, b.take("base-url").Required("jdbc:mysql://localhost:9030"))
	database, table := p.filled(b.take("database").Required("shop")), p.filled(b.take("table"))
	if database.Text("") == "" {
		database.Fail("the input's name has no database for this placeholder; write the name out, or give a default, as in ${database_name:shop}")
	}
	d.Set(sinkSection+"database", database)
	if p.target = table.Text(""); p.target == "" {
		p.target = p.from.path[len(p.from.path)-1]
	}
	d.SetText("tables.fixed_target", "true", translate.Option{})
	d.SetText("tables.plain_rows", "true", translate.Option{})
	if deletes := b.take("enable_upsert_delete"); !deletes.Bool(false) && p.from.updates {
		d.SetText("tables.deletes", "ignore", deletes)
		if !deletes.Given() {
			d.Assume("tables.deletes", "deleted rows are to stay in the table, as in SeaTunnel; else add enable_upsert_delete = true", deletes)
		}
	}
	d.Set(sinkSection+"flush.rows", b.take("batch_max_rows"))
	d.Set(sinkSection+"flush.bytes", whole(b.take("batch_max_bytes")))
	b.job.env.flushInterval(d, sinkSection+"flush.interval")
	readRetries(b, d)

	var names []string
	for _, c := range p.columns {
		names = append(names, c.Name)
	}
	d.SetLoadProperties(b.Options, "starrocks.config.", names, "json", "csv")
	readSaveModes(b, p, database.Text(""), urlDatabase)

	b.NoEffect("labels start with sidereal and the pipeline's name, and are never used twice", "labelPrefix")
	b.NoEffect("a load is bounded as a whole, by 'starrocks.config.timeout'", "http_socket_timeout_ms", "label_state_timeout_ms")
	b.NoEffect("SeaTunnel no longer reads it either; use checkpoint.interval in `env`", "batch_interval_ms")
}

func readRetries(b *block, d *translate.Draft) {
	d.Set(sinkSection+"retry.limit", b.take("max_retries"))
	for option, key := range map[string]string{"retry_backoff_multiplier_ms": "step", "max_retry_backoff_ms": "max_delay"} {
		if o := b.take(option); o.Int(1) == 0 {
			o.NoEffect("sidereal never retries without any wait")
		} else {
			d.Set(sinkSection+"retry."+key, duration(o, time.Millisecond))
		}
	}
}

func readSaveModes(b *block, p *pipeline, database, urlDatabase string) {
	const firstStart = sinkSection + "first_start."
	d, ofSchema, ofData, statement := p.draft, b.take("schema_save_mode"), b.take("data_save_mode"), p.filled(b.take("custom_sql"))
	switch ofData.Choice("APPEND_DATA", "DROP_DATA", "ERROR_WHEN_DATA_EXISTS", "CUSTOM_PROCESSING") {
	case "DROP_DATA":
		d.SetText(firstStart+"tables", "truncate", ofData)
	case "ERROR_WHEN_DATA_EXISTS":
		d.SetText(firstStart+"tables", "require-empty", ofData)
	case "CUSTOM_PROCESSING":
		if d.Set(firstStart+"sql", statement.Required("TRUNCATE TABLE orders")); urlDatabase != "" && urlDatabase != database {
			statement.Fail("SeaTunnel runs this in the database of 'base-url', and sidereal in %s; take the database out of that URL, and name it in the statement", database)
		}
	}
	if !d.Has(firstStart + "sql") {
		statement.NoEffect("'data_save_mode' is not CUSTOM_PROCESSING")
	}

	const ofTable = "table_options."
	template, properties := b.take(templateKey), b.entries(ofTable)
	hasTemplate := template.Given() && !isDefaultTemplate(template.Value)
	switch ofSchema.Choice("CREATE_SCHEMA_WHEN_NOT_EXIST", "RECREATE_SCHEMA", "ERROR_WHEN_SCHEMA_NOT_EXIST", "IGNORE") {
	case "RECREATE_SCHEMA": // after which the table is empty
		if d.SetText(firstStart+"tables", "recreate", ofSchema); len(p.key) == 0 && !hasTemplate {
			ofSchema.Fail("the rows have no key, so the table could not be made as it was; give the schema a primaryKey, or write the key out in '%s'", templateKey)
		}
	case "ERROR_WHEN_SCHEMA_NOT_EXIST", "IGNORE":
		d.SetText(sinkSection+"missing_tables", "stop", ofSchema)
		for _, o := range append(properties, template) {
			o.NoEffect("'schema_save_mode' creates no table")
		}
		return
	}
	if hasTemplate {
		if d.SetText("tables.create_table", p.statementOf(template, database), template); len(properties) > 0 {
			properties[0].Fail("'%s' is set too; put the properties into that", templateKey)
		}
		return
	}
	d.SetEntry(sinkSection+"table_properties", "replication_num", "1", translate.Option{}) // as in SeaTunnel's own template
	for _, o := range properties {
		d.SetEntry(sinkSection+"table_properties", o.Key[len(ofTable):], o.Value, o)
	}
}
