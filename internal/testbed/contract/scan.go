package contract

import (
	"encoding/json"
	"maps"
	"math/big"
	"net/http"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/shopspring/decimal"
)

// Plan is the reply to a _query_plan that succeeded.
type Plan struct {
	Opaque  string `json:"opaqued_query_plan"`
	Tablets map[int64]struct {
		Routings []string
		Version  int64
	} `json:"partitions"`
	db *Database
}

// PlanRequest asks for the plan of a query of t, in which $t stands for the table's full name.
func (d *Database) PlanRequest(query string) Request {
	body, _ := json.Marshal(map[string]string{"sql": strings.ReplaceAll(query, "$t", "`"+d.Name+"`.`t`")})
	return Request{Method: http.MethodPost, Path: "/api/" + d.Name + "/t/_query_plan", Body: string(body)}
}

// Plan sends a PlanRequest that must succeed.
func (d *Database) Plan(query string) Plan {
	d.t.Helper()
	plan := Plan{db: d}
	if err := json.Unmarshal([]byte(d.Send(d.PlanRequest(query)).Want("status=200").Body), &plan); err != nil {
		d.t.Fatal(err)
	}
	return plan
}

// IDs returns the plan's tablets in order.
func (p Plan) IDs() []int64 { return slices.Sorted(maps.Keys(p.Tablets)) }

// OpenParams is a TScanOpenParams for some tablets.
func (p Plan) OpenParams(tablets ...int64) Struct {
	return Struct{
		1: "default_cluster", 2: p.db.Name, 3: "t", 4: tablets, 5: p.Opaque,
		6: int32(4096), 11: int16(1), 12: int32(60), 13: int64(1 << 30),
	}
}

// Backend connects to the first replica of a tablet.
func (p Plan) Backend(tablet int64) *Backend { return p.db.Dial(p.Tablets[tablet].Routings[0]) }

// Rows reads every tablet, and returns the rows sorted.
func (p Plan) Rows() (rows []string) {
	p.db.t.Helper()
	for tablet := range p.Tablets {
		rows = append(rows, p.Backend(tablet).Open(p.OpenParams(tablet)).Drain()...)
	}
	slices.Sort(rows)
	return rows
}

// Scanner is a context on a BE.
type Scanner struct {
	*Backend
	// Opened is the reply to open_scanner.
	Opened Result
	ID     string
}

// Open calls open_scanner. The context is closed when the test ends, if the connection lasts.
func (b *Backend) Open(params Struct) Scanner {
	b.t.Helper()
	scanner := Scanner{Backend: b, Opened: b.Call("open_scanner", params)}
	scanner.ID, _ = scanner.Opened.Struct[2].(string)
	b.t.Cleanup(func() { _, _ = b.Try("close_scanner", Struct{1: scanner.ID}) })
	return scanner
}

// Next calls get_next.
func (s Scanner) Next(offset int) Result {
	s.t.Helper()
	return s.Call("get_next", Struct{1: s.ID, 2: int64(offset)})
}

// Close calls close_scanner.
func (s Scanner) Close() Result {
	s.t.Helper()
	return s.Call("close_scanner", Struct{1: s.ID})
}

// Drain reads a new scanner to its end and closes it.
func (s Scanner) Drain() (rows []string) {
	s.t.Helper()
	s.Opened.Want(0, "")
	for next := s.Next(0).Want(0, ""); !next.End(); next = s.Next(len(rows)).Want(0, "") {
		rows = append(rows, next.Rows()...)
	}
	s.Close().Want(0, "")
	return rows
}

// Failure returns the reply to the opening if that failed, or else to the first get_next. Releases differ in which fails.
func (s Scanner) Failure() Result {
	s.t.Helper()
	if code, _ := s.Opened.Status(); code != 0 {
		return s.Opened
	}
	return s.Next(0)
}

// End reports whether a reply to get_next says eos.
func (r Result) End() bool { return r.Struct[2] == true }

// Batch decodes a reply to get_next, which must be a whole stream of one batch that is not empty.
func (r Result) Batch() arrow.RecordBatch {
	r.t.Helper()
	stream, _ := r.Struct[3].(string)
	reader, err := ipc.NewReader(strings.NewReader(stream))
	if err != nil || !reader.Next() {
		r.t.Fatalf("no batch in %d bytes: %v", len(stream), err)
	}
	batch := reader.RecordBatch()
	batch.Retain()
	if reader.Next() || reader.Err() != nil || batch.NumRows() == 0 || !strings.HasSuffix(stream, "\xff\xff\xff\xff\x00\x00\x00\x00") {
		r.t.Fatalf("want one batch of some rows and an end marker; the first has %d rows: %v", batch.NumRows(), reader.Err())
	}
	return batch
}

// Rows spells the rows of Batch as Query does, but for booleans as words, bytes in base64 and nested values in JSON.
func (r Result) Rows() (rows []string) {
	r.t.Helper()
	batch := r.Batch()
	for i := range int(batch.NumRows()) {
		var line []string
		for _, column := range batch.Columns() {
			line = append(line, spell(column, i))
		}
		rows = append(rows, strings.Join(line, "|"))
	}
	return rows
}

func spell(column arrow.Array, i int) string {
	if column.IsNull(i) {
		return "<null>"
	}
	var unscaled *big.Int
	switch column := column.(type) {
	case *array.Decimal128:
		unscaled = column.Value(i).BigInt()
	case *array.Decimal256:
		unscaled = column.Value(i).BigInt()
	default:
		return column.ValueStr(i)
	}
	scale := column.DataType().(arrow.DecimalType).GetScale()
	return decimal.NewFromBigInt(unscaled, -scale).StringFixed(scale)
}
