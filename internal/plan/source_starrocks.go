package plan

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/internal/job"
	"sidereal/internal/scan"
)

// StarRocksSource is a snapshot of a StarRocks table.
type StarRocksSource struct {
	scan.StarRocksConfig
	// StateDir holds the jobs' commit logs and spools.
	StateDir string
}

var starRocksSourceKind = sourceKind{
	slot:    slotOf(func(p *Pipeline) **StarRocksSource { return &p.StarRocksSource }),
	unit:    "StarRocks table",
	bounded: func(*Pipeline) bool { return true },
	decoder: scan.NewDecoder,
	open: func(context.Context, *Pipeline, *job.Job, Environment) (cdc.Source, error) {
		return nil, errors.New("a StarRocks table cannot be read yet")
	},
}

// CheckStarRocksSource fails if the StarRocks sink would write to the table that is read.
func (p *Pipeline) CheckStarRocksSource() error {
	read, sink := p.StarRocksSource, p.StarRocks
	if read == nil || sink == nil || read.Database != sink.Database {
		return nil
	}
	written := serversOf(sink.LoadURLs, sink.QueryAddrs)
	if !slices.ContainsFunc(serversOf(read.LoadURLs, read.QueryAddrs), func(server string) bool { return slices.Contains(written, server) }) {
		return nil
	}
	if route, _ := p.Tables.Route(read.Source()); !route.Skip && route.Name == read.Table {
		return fmt.Errorf("the job would write to %s, which it reads; give the target another database, or another `name` under `tables`", read.Source())
	}
	return nil
}

// serversOf returns hosts and ports, with one spelling for this machine.
func serversOf(urls, addresses []string) (servers []string) {
	for _, text := range urls {
		if u, err := url.Parse(text); err == nil {
			servers = append(servers, u.Host)
		}
	}
	servers = append(servers, addresses...)
	for i, server := range servers {
		servers[i] = strings.NewReplacer("127.0.0.1:", "localhost:", "[::1]:", "localhost:").Replace(strings.ToLower(server))
	}
	return servers
}
