package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/lakehouse"
	"sidereal/offload"
)

const (
	changelog, mirror = "changelog", "mirror"
	database          = "shop"
	// loadRows is the size of the commits that write a fresh table.
	loadRows = 250_000
)

var (
	partition = &cdc.Partition{Name: "persistent://public/default/orders", Topic: "persistent://public/default/orders", Number: -1, Identity: "first"}
	// orders has a key, a version, six more integers and four strings.
	orders = func() *cdc.Table {
		table := &cdc.Table{Name: "orders", Key: []int{0}}
		for i := range 12 {
			table.Columns = append(table.Columns, cdc.Column{Name: fmt.Sprint("c", i), Type: cdc.Type{ID: []cdc.TypeID{cdc.BigInt, cdc.BigInt, cdc.String}[i%3]}})
		}
		return table
	}()
)

// row decides all values of a row.
type row struct{ id, version int64 }

func (r row) checksum() int64 { return (r.id + 1) * (r.version + 1) }

func firstRows(keys int) []row {
	rows := make([]row, keys)
	for id := range rows {
		rows[id].id = int64(id)
	}
	return rows
}

// lake is a warehouse with one table, and the sink that writes it.
type lake struct {
	settings
	kind, root string
	warehouse  *lakehouse.Warehouse
	sink       cdc.Sink
	random     *rand.Rand
	// entries counts the changes. model has the table's rows: a mirror's by id.
	entries int64
	model   []row
}

// anyIdentity is cdc.Identities for tables that nobody replaces.
type anyIdentity struct{}

func (anyIdentity) Check(context.Context, string, string) error { return nil }

func newLake(ctx context.Context, s settings, kind string, upkeep bool) (l *lake, err error) {
	l = &lake{settings: s, kind: kind, random: rand.New(rand.NewPCG(1, 2))}
	if l.root, err = os.MkdirTemp(s.folder, "sidereal-aging-"); err != nil {
		return nil, err
	} else if l.warehouse, err = lakehouse.Open(ctx, lakehouse.Config{URL: l.root}); err != nil {
		return nil, errors.Join(err, os.RemoveAll(l.root))
	}
	config := offload.Config{Database: database, NoMirror: kind != mirror, NoChangelog: kind != changelog, Logger: slog.Default()}
	if upkeep {
		config.Upkeep.UpkeepPolicy = lakehouse.DefaultUpkeep
	}
	l.sink = offload.NewSink(l.warehouse, config)
	if err := l.sink.Open(ctx, nil, anyIdentity{}); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

func (l *lake) close() error { return errors.Join(l.sink.Close(), os.RemoveAll(l.root)) }

// load gives an empty table its rows.
func (l *lake) load(ctx context.Context, rows []row) error {
	l.model = slices.Clone(rows)
	for some := range slices.Chunk(rows, loadRows) {
		if _, err := l.commit(ctx, cdc.Insert, some); err != nil {
			return err
		}
	}
	return nil
}

// update commits updates of random keys, without a pause, and returns how long each commit took.
func (l *lake) update(ctx context.Context, commits int) (times []time.Duration, err error) {
	for range commits {
		rows := make([]row, l.rows)
		for i := range rows {
			if rows[i] = (row{l.random.Int64N(int64(l.keys)), l.entries + int64(i)}); l.kind == mirror {
				l.model[rows[i].id] = rows[i]
			} else {
				l.model = append(l.model, rows[i])
			}
		}
		took, err := l.commit(ctx, cdc.UpdateAfter, rows)
		if times = append(times, took); err != nil {
			return nil, err
		}
	}
	return times, nil
}

func (l *lake) commit(ctx context.Context, kind cdc.Kind, rows []row) (time.Duration, error) {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, orders.ArrowSchema())
	changes := &cdc.Changes{Table: orders, Kinds: slices.Repeat([]cdc.Kind{kind}, len(rows))}
	for _, r := range rows {
		values := rand.NewPCG(uint64(r.id), uint64(r.version))
		builder.Field(0).(*array.Int64Builder).Append(r.id)
		builder.Field(1).(*array.Int64Builder).Append(r.version)
		for _, field := range builder.Fields()[2:] {
			switch n := int64(values.Uint64() % 1_000_000); field := field.(type) {
			case *array.Int64Builder:
				field.Append(n)
			case *array.StringBuilder:
				field.Append("item " + strconv.FormatInt(n, 10))
			}
		}
		changes.Origins = append(changes.Origins, cdc.Origin{Partition: partition, Position: cdc.Position{Ledger: 1, Entry: l.entries}})
		l.entries++
	}
	changes.Record = builder.NewRecordBatch()
	before := l.now()
	_, err := l.sink.Prepare(ctx, &cdc.Batch{Tables: []*cdc.Changes{changes}})
	return l.now() - before, err
}

// scan times loading the table and reading all of it, and checks its rows against the model.
func (l *lake) scan(ctx context.Context) (time.Duration, error) {
	name := map[string]string{mirror: orders.Name, changelog: orders.Name + "_changelog"}[l.kind]
	runtime.GC()
	before := l.now()
	_, records, err := l.warehouse.Scan(ctx, database, name, lakehouse.ScanOptions{})
	if err != nil {
		return 0, err
	}
	var count, sum int64
	for record, err := range records {
		if err != nil {
			return 0, err
		}
		for i, id := range record.Column(0).(*array.Int64).Int64Values() {
			count, sum = count+1, sum+row{id, record.Column(1).(*array.Int64).Value(i)}.checksum()
		}
	}
	took := l.now() - before
	for _, r := range l.model {
		sum -= r.checksum()
	}
	if count != int64(len(l.model)) || sum != 0 {
		return 0, fmt.Errorf("the scan's %d rows are not the %d that were written", count, len(l.model))
	}
	return took, nil
}
