package verify

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sidereal/internal/secret"
)

// Print writes a result for an operator: the rows, and then what they add up to.
func (r *Result) Print(out io.Writer) {
	line := func(format string, args ...any) { fmt.Fprintf(out, "  "+format+"\n", args...) }
	if r.Reference == "" {
		fmt.Fprintf(out, "%s: %s\n", r.Table, r.Status)
	} else {
		fmt.Fprintf(out, "%s against %s: %s\n", r.Table, r.Reference, r.Status)
	}
	for _, d := range r.Differences {
		line("%-9s  %s", d.Kind, d)
	}
	if more := r.Found() - r.listedRows(); more > 0 && len(r.Differences) > 0 {
		line("and %d more; see --limit", more)
	}
	if r.Error != "" {
		if line("cannot be compared: %s", r.Error); r.Found() == 0 {
			return
		}
	}
	line("rows: %d; equal %d, missing %d, extra %d, different %d, still changing %d, unknown %d",
		r.Rows, r.Equal, r.Missing, r.Extra, r.Different, r.Changing, r.Unknown.Rows)
	if len(r.ByColumn) > 0 {
		var counts []string
		for _, name := range slices.Sorted(maps.Keys(r.ByColumn)) {
			counts = append(counts, fmt.Sprintf("%s %d", name, r.ByColumn[name]))
		}
		line("different by column: %s", strings.Join(counts, ", "))
	}
	count := func(n int64, what string) {
		if n > 0 {
			line("%s: %d", what, n)
		}
	}
	tally := func(t Tally, what string) {
		for _, why := range slices.Sorted(maps.Keys(t.ByWhy)) {
			line("%s: %d, as %s", what, t.ByWhy[why], why)
		}
	}
	count(r.Explained, "differences with an open dead letter, which `sidereal dlq list` shows")
	count(r.InFlight, "changes that were not yet loaded")
	count(r.Partly, "equal rows of which the changes do not tell every value")
	tally(r.Unknown, "unknown")
	for _, skipped := range r.NotCompared {
		line("column %s is not compared: %s", skipped.Column, skipped.Why)
	}
	if len(r.Gaps) > 0 {
		line("the reference may lack changes:\n    %s", listed(r.Gaps, "\n    "))
	}
	for _, note := range r.Notes {
		line("%s", note)
	}
	if r.Repair != nil {
		line("mended: %d", r.Repair.Mended)
		count(r.Repair.Changed, "left, as they have changed since")
		tally(r.Repair.Left, "left")
	}
}

func (r *Result) listedRows() (rows int64) {
	for _, d := range r.Differences {
		rows += max(1, d.Copies)
	}
	return rows
}

func (d *Difference) String() string {
	var key, remarks []string
	for _, v := range d.Key {
		key = append(key, v.Column+"="+quoted(v.Value))
	}
	for _, m := range d.Columns {
		remarks = append(remarks, fmt.Sprintf("%s is %s, not %s", m.Column, quoted(m.Table), quoted(m.Reference)))
	}
	if d.Copies > 1 {
		remarks = append(remarks, fmt.Sprint(d.Copies, " times"))
	}
	if remarks = append(remarks, d.Note); d.Letter != "" {
		remarks = append(remarks, fmt.Sprintf("dead letter %s of job %s is open", d.Letter, d.Job))
	}
	remarks = slices.DeleteFunc(append(remarks, d.Repair), func(remark string) bool { return remark == "" })
	return strings.TrimSuffix(strings.Join(key, " ")+": "+strings.Join(remarks, "; "), ": ")
}

// quoted leaves bare only what cannot be mistaken.
func quoted(text *string) string {
	switch {
	case text == nil:
		return "NULL"
	case secret.Redacting(), *text != "" && strings.Trim(*text, "0123456789.-") == "":
		return *text
	}
	return strconv.Quote(*text)
}
