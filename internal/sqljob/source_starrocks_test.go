package sqljob_test

import "testing"

func fromStarRocks(options string) string {
	return shop + "CREATE TABLE stored (id BIGINT, v STRING) {starrocks orders|}, 'scan-url' = 'fe1:8030,fe2:8030'" + options + "); INSERT INTO sr SELECT * FROM stored"
}

func TestStarRocksAsASource(t *testing.T) {
	p := planJob(t, fromStarRocks(`, 'scan.connect.timeout-ms' = '1500', 'scan.params.batch-rows' = '500', 'scan.params.keep-alive-min' = '7',
		'scan.params.query-timeout-s' = '90', 'scan.params.mem-limit-byte' = '4294967296', 'scan.params.properties' = '{"a.b": "c", "n": 1}',
		'scan.be-host-mapping-list' = '10.0.0.5:9060,be-0.svc:9060; 10.0.0.6:9060, be-1.svc:9060', 'scan.filter' = 'id > 1'`))[0]
	s := p.StarRocksSource
	same(t, "the table", []any{s.LoadURLs, s.QueryAddrs, s.User, s.Source(), s.Filter, p.Bounded()}, "[[http://fe1:8030 http://fe2:8030] [localhost:9030] root shop.orders  true]")
	same(t, "the limits", []any{s.ConnectTimeout, s.BatchRows, s.KeepAlive, s.QueryTimeout, s.MemLimit}, "[1.5s 500 7m0s 1m30s 4294967296]")
	same(t, "the mappings", []any{s.Properties, s.BackendAddrs}, "[map[a.b:c] map[be-0.svc:9060:10.0.0.5:9060 be-1.svc:9060:10.0.0.6:9060]]")
	noted := map[string]string{}
	for _, note := range p.Notes {
		noted[note.Subject] = note.Why
	}
	same(t, "the notes", []any{noted["'scan.filter'"], noted["'load-url'"]},
		"[Flink SQL does not apply it either; use WHERE, or SET 'sidereal.source.starrocks.filter' it is for when the table is written]")

	for options, want := range map[string]string{
		", 'scan.params.warehouse' = 'w'":               "'scan.params.warehouse'…default warehouse",
		", 'scan.params.batch-rows' = 'many'":           "'scan.params.batch-rows'…not a whole number",
		", 'scan.params.keep-alive-min' = '0'":          "'scan.params.keep-alive-min'…out of range",
		", 'scan.params.properties' = 'a=b'":            "no JSON object",
		", 'scan.be-host-mapping-list' = 'be-0:9060'":   "no pair of addresses",
		", 'scan.be-host-mapping-list' = 'a,be-0:9060'": "'scan.be-host-mapping-list'…not a host and port",
		", 'scan.max-retrie' = '2'":                     "did you mean 'scan.max-retries'",
	} {
		wantProblems(t, fromStarRocks(options), want)
	}
	wantProblems(t, shop+"INSERT INTO raw SELECT id, v FROM sr", "needs this option…'scan-url'")
	wantProblems(t, shop+"CREATE TABLE same WITH ('scan-url' = 'localhost:8030') LIKE sr; INSERT INTO sr SELECT * FROM same", "would write to shop.t, which it reads")
}
