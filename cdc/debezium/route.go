package debezium

import (
	"path/filepath"
	"strings"

	"sidereal/cdc"
)

type tableKey struct {
	// named is the table as its events name it, which they may not do at all.
	named cdc.SourceTable
	// topic is set where it stands in for the table's name.
	topic string
}

// routedTable is a source table, and what the config says about it.
type routedTable struct {
	tableKey
	source cdc.SourceTable
	cdc.Route
}

// routeOf returns the table of the event that d.envelope describes.
func (d *decoder) routeOf(m *cdc.Message) (*routedTable, error) {
	block := &d.envelope.source
	key := tableKey{named: cdc.SourceTable{Database: string(block.database), Schema: string(block.schema), Name: string(block.table)}}
	if key.named.Name == "" {
		key.topic = m.Partition.Topic
	}
	if known := d.routes[key]; known != nil {
		return known, nil
	}
	table := &routedTable{tableKey: key, source: key.named}
	if key.named.Name == "" {
		table.source = tableNamedAfter(m.Partition)
	}
	var err error
	if table.Route, err = d.router(table.source); err != nil {
		return nil, err
	}
	remember(d.routes, key, table)
	return table, nil
}

// tableNamedAfter names the table of events without a source block, such as Flink writes:
// after the file, or after the topic, whose name by Debezium's convention ends in database.table.
func tableNamedAfter(partition *cdc.Partition) cdc.SourceTable {
	name := filepath.Base(partition.Topic)
	if partition.File {
		return cdc.SourceTable{Name: strings.TrimSuffix(name, filepath.Ext(name))}
	}
	parts := strings.Split("."+name, ".")
	return cdc.SourceTable{Database: parts[len(parts)-2], Name: parts[len(parts)-1]}
}
