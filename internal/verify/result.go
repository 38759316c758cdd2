package verify

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"sidereal/internal/secret"
)

// The kinds of difference. A Missing row is one that only the reference has.
const (
	Missing   = "missing"
	Extra     = "extra"
	Different = "different"
)

// A table's status is one of these, or Different.
const (
	Equal = "equal"
	// Repaired had differences, none of which is left.
	Repaired = "repaired"
	// Incomplete has no difference in the rows that could be compared, but others too.
	Incomplete = "incomplete"
	Failed     = "failed"
)

// Result is what has been found of one table. Its JSON form is what `sidereal verify --json` prints.
type Result struct {
	Table     string `json:"table"`
	Reference string `json:"reference"`
	Status    string `json:"status"`
	Error     string `json:"error,omitempty"`
	// Rows counts the table's. Partly are those of the Equal ones of which some values are not known.
	Rows      int64 `json:"rows"`
	Equal     int64 `json:"equal"`
	Partly    int64 `json:"partly_compared"`
	Missing   int64 `json:"missing"`
	Extra     int64 `json:"extra"`
	Different int64 `json:"different"`
	// Explained counts the differences that have an open dead letter.
	Explained int64 `json:"with_dead_letter"`
	// Changing counts the rows that changes in flight may explain, and InFlight those changes.
	Changing int64 `json:"changing"`
	InFlight int64 `json:"changes_in_flight"`
	Unknown  Tally `json:"unknown"`
	// ByColumn counts the Different rows by the columns in which they differ.
	ByColumn    map[string]int64 `json:"by_column,omitempty"`
	NotCompared []Skipped        `json:"not_compared,omitempty"`
	// Gaps are what the reference may lack.
	Gaps  []string `json:"gaps,omitempty"`
	Notes []string `json:"notes,omitempty"`
	// Differences are the first by key.
	Differences []*Difference `json:"differences"`
	Repair      *Repair       `json:"repair,omitempty"`

	limit int
	// beyond, unless nil, is a key from which on no difference is listed.
	beyond []byte
}

// Skipped is a column that is not compared.
type Skipped struct {
	Column string `json:"column"`
	Why    string `json:"why"`
}

// Tally counts rows by some reasons.
type Tally struct {
	Rows  int64            `json:"rows"`
	ByWhy map[string]int64 `json:"reasons,omitempty"`
}

// maxReasons bounds a tally, whose reasons may quote values.
const maxReasons = 10

func (t *Tally) add(rows int64, why string) {
	if rows == 0 {
		return
	} else if t.ByWhy == nil {
		t.ByWhy = map[string]int64{}
	} else if t.ByWhy[why] == 0 && len(t.ByWhy) >= maxReasons {
		why = "other reasons"
	}
	t.Rows, t.ByWhy[why] = t.Rows+rows, t.ByWhy[why]+rows
}

// Repair says what became of the differences.
type Repair struct {
	Mended int64 `json:"mended"`
	// Changed counts the rows that the pipeline has changed since they were compared, and Left the others that are not mended.
	Changed int64 `json:"changed"`
	Left    Tally `json:"left"`
}

// Difference is a row that is not what the reference says.
type Difference struct {
	Kind string `json:"kind"`
	// Key is the whole row in a table without one. Copies then says how many are missing or extra.
	Key    []Value `json:"key"`
	Copies int64   `json:"copies,omitempty"`
	// Columns are those that differ, if both sides have the row.
	Columns []Mismatch `json:"columns,omitempty"`
	// Letter is an open dead letter of the key, of the named Job.
	Letter string `json:"dead_letter,omitempty"`
	Job    string `json:"dead_letter_job,omitempty"`
	Note   string `json:"note,omitempty"`
	// Repair says what a repair has done about it.
	Repair string `json:"repair,omitempty"`

	key []byte
}

// Value is a column's text, or nil for NULL.
type Value struct {
	Column string  `json:"column"`
	Value  *string `json:"value"`
}

// Mismatch has a column's text on both sides.
type Mismatch struct {
	Column    string  `json:"column"`
	Table     *string `json:"table"`
	Reference *string `json:"reference"`
}

// shownBytes is how much of a long value is shown.
const shownBytes = 200

// shown returns a cell's text, or of a long one the part around an offset.
func shown(cell []byte, offset int) *string {
	if secret.Redacting() {
		return new(secret.Redacted)
	} else if cell[0] < hasText {
		return nil
	}
	text, before, after := textOf(cell), "", ""
	if start := min(offset-shownBytes/4, len(text)-shownBytes); start > 0 {
		text, before = text[start:], "…"
	}
	if len(text) > shownBytes {
		text, after = text[:shownBytes], "…"
	}
	return new(before + strings.ToValidUTF8(string(text), string(utf8.RuneError)) + after)
}

func commonPrefix(a, b []byte) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// differs counts a key's difference, and lists it if it may be among the first.
func (h *history) differs(kind string, rows int64, cause *letter, note string) {
	switch kind {
	case Missing:
		h.Missing += rows
	case Extra:
		h.Extra += rows
	default:
		h.Different += rows
	}
	var d *Difference
	if h.limit > 0 && (h.beyond == nil || bytes.Compare(h.key, h.beyond) < 0) {
		d = h.list(kind, h.key)
		if d.Note = note; !h.keyed() {
			d.Copies = rows
		}
	}
	if cause != nil {
		if h.Explained += rows; d != nil {
			d.Letter, d.Job = cause.ID, cause.Job
		}
	}
	if kind != Different || h.rows == 0 || h.now.presence != present {
		return
	}
	h.compare(h.row, h.now.row, func(c *column, cell, expected []byte) bool {
		if h.ByColumn == nil {
			h.ByColumn = map[string]int64{}
		}
		if h.ByColumn[c.Name]++; d != nil {
			offset := commonPrefix(textOf(cell), textOf(expected))
			d.Columns = append(d.Columns, Mismatch{c.Name, shown(cell, offset), shown(expected, offset)})
		}
		return true
	})
}

func (t *table) list(kind string, key fields) *Difference {
	if len(t.Differences) >= 2*t.limit {
		t.cut()
		t.beyond = t.Differences[len(t.Differences)-1].key
	}
	d := &Difference{Kind: kind, key: bytes.Clone(key[:min(len(key), 4*shownBytes)])}
	key.next()
	for _, c := range t.columns {
		if c.isKey || !t.keyed() {
			var cell []byte
			if cell, key = nextCell(key); !c.off {
				d.Key = append(d.Key, Value{c.Name, shown(cell, 0)})
			}
		}
	}
	t.Differences = append(t.Differences, d)
	return d
}

// cut keeps the first differences. A cell starts with its length, so whole numbers are in their order.
func (r *Result) cut() {
	slices.SortFunc(r.Differences, func(a, b *Difference) int { return bytes.Compare(a.key, b.key) })
	r.Differences = slices.Delete(r.Differences, min(r.limit, len(r.Differences)), len(r.Differences))
}

// Found counts the differences.
func (r *Result) Found() int64 { return r.Missing + r.Extra + r.Different }

func (r *Result) finish() *Result {
	if r.cut(); r.Differences == nil {
		r.Differences = []*Difference{}
	}
	r.Error = secret.Scrub(r.Error)
	switch isMended := r.Repair != nil && r.Repair.Mended+r.Repair.Changed == r.Found(); {
	case r.Error != "":
		r.Status = Failed
	case r.Found() > 0 && !isMended:
		r.Status = Different
	case r.Unknown.Rows > 0, r.Changing > 0 && r.Equal+r.Found() == 0:
		r.Status = Incomplete
	case r.Found() > 0:
		r.Status = Repaired
	default:
		r.Status = Equal
	}
	return r
}

// listed joins the first few texts.
func listed(texts []string, separator string) string {
	const most = 5
	if len(texts) > most {
		texts = append(slices.Clone(texts[:most]), "and more")
	}
	return strings.Join(texts, separator)
}
