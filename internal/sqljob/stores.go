package sqljob

import (
	"cmp"
	"slices"
	"strings"
)

// store is a table or a topic on its server, under whichever declarations.
type store struct{ kind, server, database, name string }

func meet(a, b []store) bool {
	return slices.ContainsFunc(a, func(s store) bool { return slices.Contains(b, s) })
}

// locateStores finds what the draft reads and writes.
func (d *drafting) locateStores() {
	name := d.draft.Text("tables.name")
	d.origins = slices.Concat(d.topicsIn("source.pulsar"), d.lakeTableIn("source.lake", d.draft.Text("source.lake.table")),
		d.starRocksTableIn("source.starrocks", d.draft.Text("source.starrocks.table")))
	d.targets = slices.Concat(d.topicsIn(pulsarSinkKey), d.lakeTableIn("sinks.lake", name), d.starRocksTableIn("sinks.starrocks", name))
	if d.draft.Has("sinks.print") {
		d.targets = append(d.targets, store{kind: "print", name: d.sink.at.String()})
	}
}

func plainURL(url string) string { return strings.TrimRight(strings.TrimSpace(url), "/") }

func (d *drafting) topicsIn(section string) (topics []store) {
	for topic := range strings.SplitSeq(d.draft.Text(section+".topics"), ";") {
		if name := strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(topic), "persistent://"), "public/default/"); name != "" {
			topics = append(topics, store{kind: "pulsar", server: plainURL(d.draft.Text(section + ".url")), name: name})
		}
	}
	return topics
}

func (d *drafting) lakeTableIn(section, name string) []store {
	if !d.draft.Has(section) {
		return nil
	}
	server := cmp.Or(d.draft.Text(section+".catalog.uri"), strings.Replace(d.draft.Text(section+".url"), "s3a://", "s3://", 1))
	return []store{{"lake", plainURL(server), d.draft.Text(section + ".database"), strings.TrimSuffix(name, "_changelog")}}
}

// starRocksTableIn returns the table under each of its FEs.
func (d *drafting) starRocksTableIn(section, name string) (tables []store) {
	if !d.draft.Has(section) {
		return nil
	}
	for url := range strings.SplitSeq(d.draft.Text(section+".load_url"), ";") {
		tables = append(tables, store{"starrocks", plainURL(url), d.draft.Text(section + ".database"), name})
	}
	return tables
}

// checkTurn refuses a pipeline that Flink would start only once an earlier one has ended, if that makes a difference.
func (d *drafting) checkTurn(earlier []*drafting) {
	mayHaveKey := d.sink.key != nil || d.draft.Has("sinks.starrocks")
	for _, e := range earlier {
		var why string
		switch {
		case !e.session.inTurn || e.submitted == d.submitted:
			continue
		case meet(e.targets, d.origins):
			why = "reads what that writes"
		case meet(e.origins, d.targets):
			why = "writes what that reads"
		case meet(e.targets, d.targets) && mayHaveKey:
			why = "may overwrite its rows"
		default:
			continue
		}
		d.fail(d.at, "under 'table.dml-sync' this waits for the INSERT at %s, and %s, but sidereal runs all side by side; "+
			"put it in a file of its own and run that afterwards, or if the order does not matter, remove the SET", placeOf(e.at), why)
		return
	}
}

// checkRedirection refuses a SET that makes one table of the namesakes in two databases.
func (d *drafting) checkRedirection(earlier []*drafting) {
	for _, e := range earlier {
		for _, target := range d.targets {
			was, other := d.declaredDatabases[target.kind], e.declaredDatabases[target.kind]
			if was != "" && other != "" && was != other && slices.Contains(e.targets, target) {
				d.fail(d.at, "a SET gives this and the INSERT at %s one table, %s.%s, and they are declared in the databases %s and %s; "+
					"give each its own, as by SET 'sidereal.for.%s.sinks.%s.database'", placeOf(e.at), target.database, target.name, was, other, d.sink.name, target.kind)
				return
			}
		}
	}
}
