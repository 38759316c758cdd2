package rig

import (
	"os"
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v3"

	"sidereal/internal/testbed/shop"
	"sidereal/internal/testbed/standin"
)

// Where the orders go, in both sinks.
const (
	Database = "shop"
	Table    = "orders"
)

// Pipeline loads a topic of the shop's events into the sinks that are not nil. All else is left at its default.
type Pipeline struct {
	Name      string
	Topic     *Topic
	StarRocks *standin.Server
	Lake      *Lake
	// LakeInterval, unless zero, is the time between the lake's commits.
	LakeInterval time.Duration
	// Select and Where, unless empty, are the table's query.
	Select, Where string
	// These switch parts of the lake off.
	NoChangelog, NoMirror, NoUpkeep bool
}

// StarRocksSubscription names the subscription that feeds StarRocks.
func (p Pipeline) StarRocksSubscription() string { return "sidereal-" + p.Name + "-starrocks" }

// LakeSubscription names the subscription that feeds the lake.
func (p Pipeline) LakeSubscription() string { return "sidereal-" + p.Name + "-lake" }

// WriteConfig writes the pipeline's file into the rig's folder, and returns its path.
func (r *Rig) WriteConfig(p Pipeline) (string, error) {
	type section = map[string]any
	sinks := section{}
	if p.StarRocks != nil {
		sinks["starrocks"] = section{"load_url": p.StarRocks.LoadURLs(), "query_url": p.StarRocks.QueryAddr(), "database": Database}
	}
	if p.Lake != nil {
		lake := section{
			"url": p.Lake.URL(), "database": Database,
			"s3": section{"endpoint": r.Servers.S3Endpoint, "region": r.Servers.S3Region, "path_style": true},
		}
		if p.LakeInterval != 0 {
			lake["flush"] = section{"interval": p.LakeInterval.String()}
		}
		if p.NoChangelog || p.NoMirror {
			lake["changelog"], lake["mirror"] = !p.NoChangelog, !p.NoMirror
		}
		if p.NoUpkeep {
			lake["upkeep"] = section{"enabled": false}
		}
		sinks["lake"] = lake
	}
	table := section{"match": "*", "name": Table, "primary_key": []string{"id"}, "columns": shop.Columns}
	if p.Select != "" {
		table["select"] = p.Select
	}
	if p.Where != "" {
		table["where"] = p.Where
	}
	text, err := yaml.Marshal(section{
		"name": p.Name,
		"source": section{
			"pulsar": section{"url": r.Servers.PulsarURL, "admin_url": r.Servers.AdminURL, "topics": []string{p.Topic.Name}},
			"format": "debezium-json",
		},
		"tables": []section{table},
		"sinks":  sinks,
	})
	if err != nil {
		return "", err
	}
	path := filepath.Join(r.Folder, p.Name+".yaml")
	return path, os.WriteFile(path, text, 0o600)
}
