package rig

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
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

// Cluster is a database of some StarRocks, and an account for it.
type Cluster struct{ LoadURL, QueryURL, Database, User, Password string }

// Pipeline loads a topic of the shop's events into the sinks that are not nil. All else is left at its default.
type Pipeline struct {
	Name      string
	Topic     *Topic
	StarRocks *standin.Server
	// Cluster may take the place of StarRocks.
	Cluster *Cluster
	Lake    *Lake
	// Format and Columns, unless empty, replace the shop's.
	Format, Columns string
	// These, unless zero, are the time between commits.
	ClusterInterval, LakeInterval time.Duration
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
	if c := p.Cluster; c != nil {
		sink := section{
			"load_url": c.LoadURL, "query_url": c.QueryURL, "database": c.Database,
			"user": c.User, "password": strings.ReplaceAll(c.Password, "${", "$${"),
		}
		if p.ClusterInterval != 0 {
			sink["flush"] = section{"interval": p.ClusterInterval.String()}
		}
		sinks["starrocks"] = sink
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
	table := section{"match": "*", "name": Table, "primary_key": []string{"id"}, "columns": cmp.Or(p.Columns, shop.Columns)}
	source := section{"url": r.Servers.PulsarURL, "admin_url": r.Servers.AdminURL}
	if p.Topic.partitioned {
		source["topics"] = p.Topic.Names
	} else {
		source["topic_pattern"], table["name"] = p.Topic.Name, "{table}"
	}
	if p.Select != "" {
		table["select"] = p.Select
	}
	if p.Where != "" {
		table["where"] = p.Where
	}
	text, err := yaml.Marshal(section{
		"name":   p.Name,
		"source": section{"pulsar": source, "format": cmp.Or(p.Format, "debezium-json")},
		"tables": []section{table},
		"sinks":  sinks,
	})
	if err != nil {
		return "", err
	}
	path := filepath.Join(r.Folder, p.Name+".yaml")
	return path, os.WriteFile(path, text, 0o600)
}
