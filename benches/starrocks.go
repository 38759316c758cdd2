package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/go-sql-driver/mysql"

	"sidereal/benches/internal/dataset"
	"sidereal/benches/internal/receiver"
	"sidereal/internal/testbed/demo/rig"
)

// database is a new database with a job's tables, in a receiver of its own or in the user's StarRocks.
type database struct {
	rig.Cluster
	// receiver is nil in the user's StarRocks.
	receiver *receiver.Receiver
	sql      *sql.DB
	tables   []string
	columns  []dataset.Column
}

// newDatabase starts a receiver if the cluster has no URL. The caller must close the result.
func newDatabase(ctx context.Context, cluster rig.Cluster, tables []string, columns []dataset.Column) (d *database, err error) {
	d = &database{Cluster: cluster, tables: tables, columns: columns}
	if cluster.LoadURL == "" {
		if d.receiver, err = receiver.Start(); err != nil {
			return nil, err
		}
		d.Cluster = rig.Cluster{LoadURL: d.receiver.LoadURLs()[0], QueryURL: d.receiver.QueryAddr(), User: "root"}
	}
	d.Database = rig.UniqueName()
	if err := d.create(ctx); err != nil {
		_ = d.close() // it most likely fails for the same cause
		return nil, fmt.Errorf("create the tables in StarRocks at %s: %w", d.QueryURL, err)
	}
	return d, nil
}

func (d *database) create(ctx context.Context) error {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd = "tcp", d.QueryURL, d.User, d.Password
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return err
	}
	d.sql = sql.OpenDB(connector)
	definitions := dataset.List(d.columns, func(c dataset.Column) string {
		if c == d.columns[dataset.ID] {
			return quoteName(c) + " " + c.StarRocksType() + " NOT NULL"
		}
		return quoteName(c) + " " + c.StarRocksType()
	})
	statements := []string{"CREATE DATABASE " + d.Database}
	for _, table := range d.tables {
		statements = append(statements, fmt.Sprintf(
			"CREATE TABLE %s.%s (%s) PRIMARY KEY (id) DISTRIBUTED BY HASH (id) PROPERTIES ('replication_num' = '1')", d.Database, table, definitions))
	}
	for _, statement := range statements {
		if _, err := d.sql.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func quoteName(c dataset.Column) string { return "`" + c.Name + "`" }

func (d *database) close() (err error) {
	if d.receiver != nil {
		defer d.receiver.Close()
	}
	if d.sql == nil {
		return nil
	}
	if d.receiver == nil {
		_, err = d.sql.Exec("DROP DATABASE IF EXISTS " + d.Database + " FORCE")
	}
	return errors.Join(err, d.sql.Close())
}

// check fails unless the tables have the wanted rows.
func (d *database) check(ctx context.Context, want dataset.Digest, published tally) error {
	if d.receiver == nil {
		var got dataset.Digest
		for table := range d.tables {
			if err := d.addStored(ctx, table, &got); err != nil {
				return fmt.Errorf("read %s: %w", d.tables[table], err)
			}
		}
		return got.Check(want)
	}
	fold, loaded := make(dataset.Fold, want.Rows), int64(0)
	for _, load := range d.receiver.Committed() {
		table := slices.Index(d.tables, load.Table)
		if err := load.Rows(d.columns, func(row dataset.Row, deleted bool) {
			fold.Apply(table, row, deleted)
			loaded++
		}); err != nil {
			return err
		}
	}
	return errors.Join(fold.Digest().Check(want), published.checkLoadedRows(loaded))
}

func (d *database) addStored(ctx context.Context, table int, digest *dataset.Digest) error {
	rows, err := d.sql.QueryContext(ctx, fmt.Sprintf("SELECT %s FROM %s.%s", dataset.List(d.columns, quoteName), d.Database, d.tables[table]))
	if err != nil {
		return err
	}
	defer rows.Close()
	row, cells, targets := make(dataset.Row, len(d.columns)), make([]sql.NullString, len(d.columns)), make([]any, len(d.columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, cell := range cells {
			if !cell.Valid {
				row[i] = dataset.Value{Null: true}
			} else if row[i], err = dataset.Parse(d.columns[i].Kind, cell.String); err != nil {
				return err
			}
		}
		digest.Add(table, row)
	}
	return rows.Err()
}
