package config

import (
	"slices"
	"time"

	"sidereal/cdc"
	"sidereal/internal/plan"
)

// defaultParallelism is how many splits of a StarRocks table are fetched at once.
const defaultParallelism = 4

func readStarRocksSource(s *section) *plan.StarRocksSource {
	source := &plan.StarRocksSource{}
	source.Config = readStarRocksCluster(s, false)
	source.Table, source.Filter = s.get("table").required("orders").filled(""), s.get("filter").filled("")
	source.TabletsPerSplit = optional(s.get("request_tablet_size"), value.count)
	source.Parallelism = s.get("parallelism").count(defaultParallelism)
	source.MixesSnapshots = s.get("on_lost_snapshot").choice("stop", "continue") == "continue"
	source.BatchRows, source.MemLimit = optional(s.get("batch_rows"), value.count), int64(optional(s.get("mem_limit"), value.size))
	between := func(key string, least, most time.Duration) time.Duration {
		return optional(s.get(key), func(v value, none time.Duration) time.Duration { return v.duration(none, least, most) })
	}
	source.ConnectTimeout = between("connect_timeout", time.Millisecond, time.Hour)
	source.QueryTimeout, source.KeepAlive = between("query_timeout", time.Second, maxTimeout), between("keep_alive", time.Minute, maxTimeout)
	source.Properties, source.BackendAddrs = s.get("properties").textMap(), readBackends(s.get("backends"))
	source.Retries = readRetries(s.get("retry").section())
	source.StateDir = s.beside(s.get("state_dir").filled(".sidereal"))
	return source
}

// optional returns zero for a setting that is missing, which leaves its default to whoever takes it.
func optional[T any](v value, read func(value, T) T) (result T) {
	if v.isEmpty() {
		return result
	}
	return read(v, result)
}

// readBackends reads each BE's address as it is reached, by the address that the FE gives.
func readBackends(v value) map[string]string {
	backends := v.textMap()
	for key, node := range v.pairs {
		v.child(key.Value, key, key.Line).hostPort()
		backends[key.Value] = v.child(key.Value, node, key.Line).hostPort()
	}
	return backends
}

// settleStarRocksSource has a table that no rule matches copied as plain rows, which is a rule's default too.
func settleStarRocksSource(source value, p *plan.Pipeline) {
	if !slices.ContainsFunc(p.Tables, func(rule plan.Table) bool { return rule.Match == "*" }) {
		p.Tables = append(p.Tables, plan.Table{Match: "*", Route: cdc.Route{Policy: cdc.Policy{PlainRows: true}}})
	}
	read := p.StarRocksSource
	if route, _ := p.Tables.Route(read.Source()); len(read.QueryAddrs) == 0 && route.Columns == nil {
		source.fail("the columns of %s are not known; add `query_url`, as in localhost:9030, or list them under `tables`, as `columns`", read.Source())
	}
}
