package job

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"sidereal/cdc"
)

const (
	// pieceBytes of keys or rows go into one request, which keeps it far below the size of a Pulsar message.
	pieceBytes = 512 << 10
	// A repair is cut into loads of about loadRows and loadBytes. One row may be larger, up to maxLoadBytes.
	loadRows     = 8192
	loadBytes    = 4 << 20
	maxLoadBytes = 64 << 20
)

// The steps of a repair.
const (
	// stepWatch starts a watch, or adds keys to one.
	stepWatch = "watch"
	// stepSend hands over a piece of a load's rows, and stepStage has them prepared.
	stepSend, stepStage = "send", "stage"
	// stepGuard tells another shard of the prepared load.
	stepGuard  = "guard"
	stepCommit = "commit"
	stepEnd    = "end"
)

// repairStep is what a request for a repair asks. Owners of other releases read its JSON form.
type repairStep struct {
	Step string `json:"step"`
	// Watch is empty in the first step, which has the Table and its Key instead.
	Watch string      `json:"watch,omitempty"`
	Table string      `json:"table,omitempty"`
	Key   []keyColumn `json:"key,omitempty"`
	// Stored is as in RepairOrder.
	Stored bool `json:"stored,omitempty"`
	// Keys are the digests to watch, or those of the load to guard.
	Keys []byte `json:"keys,omitempty"`
	// Load counts a repair's loads from 1. Piece is a part of its packed rows.
	Load   int    `json:"load,omitempty"`
	Offset int    `json:"offset,omitempty"`
	Piece  []byte `json:"piece,omitempty"`
	// Omit has the rows that are not to be staged.
	Omit rowSet `json:"omit,omitempty"`
	// Batch is the id of the prepared load.
	Batch string `json:"batch,omitempty"`
}

// repairReply is the Details of an answer to a step.
type repairReply struct {
	// Lost is set if the owner has no such watch.
	Lost bool `json:"lost,omitempty"`
	// Watch is never that of another, so a request that comes again cannot make a younger watch pass for an older.
	Watch string        `json:"watch,omitempty"`
	From  cdc.Positions `json:"from,omitempty"`
	// Changed and Shared have rows that are left out of the load, or Changed those of the guarded keys.
	Changed rowSet `json:"changed,omitempty"`
	Shared  rowSet `json:"shared,omitempty"`
	// Refused has the sink's reasons by row. Nothing is prepared then.
	Refused map[int]string `json:"refused,omitempty"`
	// Batch is set while the load waits for its commit.
	Batch     string `json:"batch,omitempty"`
	Committed bool   `json:"committed,omitempty"`
}

// rowsHeader is the line before the Arrow stream of packed rows.
type rowsHeader struct {
	Columns []cdc.Column `json:"columns"`
	Kinds   []cdc.Kind   `json:"kinds"`
}

// packRows packs the rows [from, to).
func packRows(changes *cdc.Changes, from, to int) ([]byte, error) {
	var packed bytes.Buffer
	if err := json.NewEncoder(&packed).Encode(rowsHeader{changes.Table.Columns, changes.Kinds[from:to]}); err != nil {
		return nil, err
	}
	record := array.NewRecordBatch(changes.Table.ArrowSchema(), changes.Record.NewSlice(int64(from), int64(to)).Columns(), int64(to-from))
	writer := ipc.NewWriter(&packed, ipc.WithSchema(record.Schema()))
	err := errors.Join(writer.Write(record), writer.Close())
	return packed.Bytes(), err
}

// repairPartition is where the sink is told that repaired rows come from.
func repairPartition(table string) *cdc.Partition {
	name := cdc.TableScheme + table + " (repair)"
	return &cdc.Partition{Name: name, Topic: name, Number: -1, File: true}
}

// unpackRows returns changes whose entries are their rows' numbers.
func unpackRows(packed []byte, table string, key []keyColumn) (_ *cdc.Changes, err error) {
	defer func() {
		if failure := recover(); failure != nil { // a type that this release does not know
			err = fmt.Errorf("%v", failure)
		}
		if err != nil {
			err = fmt.Errorf("cannot read the repair's rows, and so needs the same release as the command: %w", err)
		}
	}()
	line, stream, _ := bytes.Cut(packed, []byte("\n"))
	var header rowsHeader
	if err := json.Unmarshal(line, &header); err != nil {
		return nil, err
	}
	changes := &cdc.Changes{Table: &cdc.Table{Name: table, Columns: header.Columns}, Kinds: header.Kinds}
	for _, column := range key {
		changes.Table.Key = append(changes.Table.Key, changes.Table.ColumnIndex(column.Name))
	}
	reader, err := ipc.NewReader(bytes.NewReader(stream), ipc.WithSchema(changes.Table.ArrowSchema()))
	if err != nil {
		return nil, err
	}
	if !reader.Next() || int(reader.RecordBatch().NumRows()) != len(header.Kinds) {
		return nil, errors.Join(errors.New("they are incomplete"), reader.Err())
	}
	changes.Record = reader.RecordBatch()
	partition := repairPartition(table)
	for row := range changes.Kinds {
		changes.Origins = append(changes.Origins, cdc.Origin{Partition: partition, Position: cdc.Position{Entry: int64(row)}, Unordered: true})
	}
	return changes, checkRepairRows(changes)
}

// checkRepairRows fails for changes that are no repair.
func checkRepairRows(changes *cdc.Changes) error {
	table := changes.Table
	if len(table.Key) == 0 {
		return fmt.Errorf("table %s has no key, so its rows cannot be mended one by one; rebuild it with `sidereal replay`", table.Name)
	}
	for _, column := range table.Key {
		if column < 0 || changes.Record.Column(column).NullN() > 0 {
			return fmt.Errorf("a row for table %s lacks a part of its key", table.Name)
		}
	}
	for _, kind := range changes.Kinds {
		if kind >= cdc.Truncate {
			return fmt.Errorf("a repair cannot truncate table %s", table.Name)
		}
	}
	return nil
}
