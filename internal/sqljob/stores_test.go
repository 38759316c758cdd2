package sqljob_test

import (
	"strings"
	"testing"

	"sidereal/internal/config"
	"sidereal/internal/plan"
)

// loadBoth reads a folder with a.sql and b.sql, which each start with shop.
func loadBoth(t *testing.T, a, b string) ([]*plan.Pipeline, error) {
	folder := t.TempDir()
	saveIn(t, folder, "a.sql", connectorClauses.Replace(shop+a))
	saveIn(t, folder, "b.sql", connectorClauses.Replace(shop+b))
	return config.Load(folder)
}

func TestACircleOfTopicsIsRefused(t *testing.T) {
	const topics = "CREATE TABLE b WITH ('topics' = 'b') LIKE events; CREATE TABLE c WITH ('topics' = 'c') LIKE events;"
	const chain = topics + "INSERT INTO b TABLE events; INSERT INTO c TABLE b;"
	planJob(t, shop+chain+"INSERT INTO c TABLE events")
	wantProblems(t, shop+chain+"INSERT INTO events TABLE c", "@events TABLE…for ever…job-events-c, job-b-events, job-c-b, job-events-c")
	back := func(options string) string {
		return topics + "CREATE TABLE back WITH (" + options + ") LIKE events; INSERT INTO back TABLE c"
	}
	for options, isCircle := range map[string]bool{
		"'topics' = 'persistent://public/default/events-partition-0'": true,
		"'service-url' = 'pulsar://127.0.0.1:1,localhost:6650/'":      true,
		"'service-url' = 'pulsar://localhost:1'":                      false,
	} {
		if _, err := loadBoth(t, chain, back(options)); isCircle != (err != nil) || isCircle && !hasParts(err.Error(), "b.sql, line 2, column…for ever") {
			t.Errorf("%s: got %v", options, err)
		}
	}
}

func TestPipelinesThatShareATargetKnowIt(t *testing.T) {
	const some, others = "INSERT INTO sr SELECT id, note FROM orders WHERE qty > 1;", "INSERT INTO twin SELECT id, note FROM again WHERE qty <= 1;"
	twin := func(options string) string {
		return "CREATE TABLE again LIKE orders; CREATE TABLE twin WITH (" + options + ") LIKE sr;"
	}
	for text, want := range map[string]bool{
		twin("'load-url' = '127.0.0.1:1;http://localhost:8030/'"):                                                     true,
		twin("") + "SET 'sidereal.for.sr.sinks.lake.url' = '/lake'; SET 'sidereal.for.sr.sinks.lake.database' = 'd';": true,
		twin("") + "SET 'sidereal.tables.shared_keys' = 'false';":                                                     false,
		twin("'database-name' = 'other'"):                                                                             false,
	} {
		pipelines := planJob(t, shop+text+some+others)
		same(t, text, []bool{pipelines[0].Tables[0].Query.Shared, pipelines[1].Tables[0].Query.Shared}, []bool{want, want})
	}

	const shares = "SET 'sidereal.tables.shared_keys' = 'true';"
	if _, err := loadBoth(t, some, shares+twin("")+others); err == nil || !hasParts(err.Error(), "a.sql, line 2, column 13…b-twin-again…shared_keys") {
		t.Errorf("two files that filter into one table: got %v", err)
	}
	pipelines, err := loadBoth(t, shares+some, shares+twin("")+others)
	if err != nil || !pipelines[0].Tables[0].Query.Shared || !strings.Contains(pipelines[0].Outline, "shared_keys: true") {
		t.Errorf("two files that say so: got %v", err)
	}
	if _, err := loadBoth(t, copyOrders, "INSERT INTO sr SELECT id, note FROM events WHERE qty > 1"); err != nil {
		t.Errorf("two files that delete only what their sources do: %v", err)
	}
}

func TestInsertsThatFlinkRunsInTurnAreRefusedIfTheirOrderMatters(t *testing.T) {
	const start = shop + "CREATE TABLE b WITH ('topics' = 'b') LIKE events; CREATE TABLE same WITH ('topics' = 'public/default/b') LIKE events;" +
		"CREATE TABLE copy LIKE raw; SET 'table.dml-sync' = 'true';"
	for inserts, why := range map[string]string{
		"INSERT INTO b TABLE events; INSERT INTO raw SELECT id, note FROM same;":          "reads what that writes",
		"INSERT INTO raw SELECT id, note FROM events; INSERT INTO sr SELECT * FROM copy;": "reads what that writes",
		"INSERT INTO sr TABLE copy; INSERT INTO raw SELECT id, note FROM events;":         "writes what that reads",
		"INSERT INTO sr SELECT id, note FROM events;" + copyOrders:                        "may overwrite its rows",
	} {
		wantProblems(t, start+inserts, "'table.dml-sync'…"+why)
		planJob(t, start+"BEGIN STATEMENT SET;"+inserts+"END;")
		planJob(t, start+"RESET 'table.dml-sync';"+inserts)
	}
	planJob(t, start+"INSERT INTO raw SELECT id, note FROM events; INSERT INTO raw SELECT id, note FROM b;"+copyOrders)
}

func TestASetOfTheDatabaseMergesNoTables(t *testing.T) {
	const tables = shop + "CREATE TABLE old WITH ('database-name' = 'archive') LIKE sr; SET 'sidereal.sinks.starrocks.database' = 'shadow';"
	const inserts = copyOrders + "INSERT INTO old SELECT id, note FROM events"
	wantProblems(t, tables+inserts, "@old SELECT…one table, shadow.t…archive and shop…'sidereal.for.old.sinks.starrocks.database'")
	planJob(t, tables+"SET 'sidereal.for.old.sinks.starrocks.database' = 'shadow2';"+inserts)
}
