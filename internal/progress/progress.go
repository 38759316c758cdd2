// Package progress shows how far long work is: as a bar on a terminal, and otherwise in the log.
package progress

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	// A bar appears after barDelay, and is drawn at most every barInterval. A log has a line every lineInterval.
	barDelay     = time.Second
	barInterval  = 200 * time.Millisecond
	lineInterval = 30 * time.Second
	barCells     = 20
	eraseLine    = "\r\x1b[K"
)

// Display is a terminal's last line, which shows the sum of its meters. It draws only when one of them is told a
// count, and so leaves alone a pager that has stopped reading. The meters of a nil Display write to their logs.
type Display struct {
	terminal io.Writer
	width    func() int

	mutex  sync.Mutex
	meters []*Meter
	// drawn is set while the bar is there, and midLine while other output has not ended its line.
	drawn, midLine bool
}

// New returns nil unless out is a terminal that can redraw a line.
func New(out io.Writer) *Display {
	if !isTerminal(out) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &Display{terminal: out, width: func() int {
		if columns, _, err := term.GetSize(int(out.(*os.File).Fd())); err == nil && columns > 0 {
			return columns
		}
		return 80
	}}
}

func isTerminal(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// Yielding returns a writer to which the bar gives way, if what out writes ends up in a terminal: that is, if target is one.
func (d *Display) Yielding(out, target io.Writer) io.Writer {
	if d == nil || !isTerminal(target) {
		return out
	}
	return yielding{d, out}
}

type yielding struct {
	display *Display
	out     io.Writer
}

func (y yielding) Write(p []byte) (int, error) {
	y.display.mutex.Lock()
	defer y.display.mutex.Unlock()
	if len(p) > 0 {
		y.display.erase()
		y.display.midLine = p[len(p)-1] != '\n'
	}
	return y.out.Write(p)
}

func (d *Display) erase() {
	if d.drawn {
		fmt.Fprint(d.terminal, eraseLine)
		d.drawn = false
	}
}

// Count is how far some work is, in rows.
type Count struct {
	// Done includes what earlier runs have done. Total may be an estimate, and is 0 if there is none.
	Done, Total int64
	// Ahead counts the rows that are being fetched. It shows until the first of them is done.
	Ahead int64
}

// Meter follows one piece of work. It is not safe for concurrent use.
type Meter struct {
	display *Display
	logger  *slog.Logger
	doing   string
	now     func() time.Time
	// The rate is that since the first count, so what an earlier run has done is no part of it.
	started, shown time.Time
	first          int64
	// latest is guarded by the display's mutex.
	latest reading
}

// reading is a count with its speed, which is 0 while there is none.
type reading struct {
	Count
	perSecond float64
}

func (r reading) share() float64 { return min(float64(r.Done)/float64(r.Total), 1) }

func (r reading) knowsEnd() bool { return r.Total > 0 && r.perSecond > 0 }

func (r reading) left() time.Duration {
	const mostSeconds = 1e9
	return time.Duration(min(float64(max(r.Total-r.Done, 0))/r.perSecond, mostSeconds) * float64(time.Second)).Round(time.Second)
}

// Meter returns a meter whose lines in the log say what it is doing, as in "copying".
func (d *Display) Meter(logger *slog.Logger, doing string) *Meter {
	return &Meter{display: d, logger: logger, doing: doing, now: time.Now}
}

// Show is cheap enough to be called for each record.
func (m *Meter) Show(count Count) {
	now := m.now()
	if m.started.IsZero() {
		m.started, m.shown, m.first = now, now, count.Done
	}
	elapsed, interval := now.Sub(m.started), barInterval
	if m.display == nil {
		interval = lineInterval
	}
	if elapsed < barDelay || now.Sub(m.shown) < interval {
		return
	}
	m.shown = now
	r := reading{count, float64(count.Done-m.first) / elapsed.Seconds()}
	if m.display == nil {
		m.logger.Info(m.doing, r.attributes()...)
	} else {
		m.display.draw(m, r)
	}
}

// End takes the meter out of the bar.
func (m *Meter) End() {
	if d := m.display; d != nil {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.meters = slices.DeleteFunc(d.meters, func(other *Meter) bool { return other == m })
		d.erase()
	}
}

func (r reading) attributes() []any {
	attributes := []any{"rows", r.Done}
	if r.Total > 0 {
		attributes = []any{"percent", int(100 * r.share()), "rows", r.Done, "of", r.Total}
	}
	if r.knowsEnd() {
		attributes = append(attributes, "left", r.left())
	}
	if r.perSecond > 0 {
		return append(attributes, "rows_per_second", int64(r.perSecond))
	} else if r.Ahead > 0 {
		return append(attributes, "fetched", r.Ahead)
	}
	return attributes
}

func (d *Display) draw(m *Meter, latest reading) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if m.latest = latest; !slices.Contains(d.meters, m) {
		d.meters = append(d.meters, m)
	}
	var sum reading
	var left time.Duration
	knowsTotal, knowsEnd := true, true
	for _, m := range d.meters {
		r := m.latest
		sum = reading{Count{sum.Done + r.Done, sum.Total + r.Total, sum.Ahead + r.Ahead}, sum.perSecond + r.perSecond}
		if knowsTotal, knowsEnd = knowsTotal && r.Total > 0, knowsEnd && r.knowsEnd(); knowsEnd {
			left = max(left, r.left())
		}
	}
	bar := Grouped(sum.Done) + " rows"
	if knowsTotal {
		filled := int(barCells * sum.share())
		bar = fmt.Sprintf("%3d%% [%s%s] %s of %s rows", int(100*sum.share()), strings.Repeat("=", filled), strings.Repeat(" ", barCells-filled),
			Grouped(sum.Done), Grouped(sum.Total))
	}
	if sum.perSecond > 0 {
		bar += ", " + Grouped(int64(sum.perSecond)) + " rows/s"
	} else if sum.Ahead > 0 {
		bar += ", " + Grouped(sum.Ahead) + " fetched"
	}
	if knowsEnd {
		bar += fmt.Sprintf(", %s left", left)
	}
	if !d.midLine {
		fmt.Fprint(d.terminal, eraseLine+fitted(bar, d.width()-1))
		d.drawn = true
	}
}

// fitted shortens a bar, first by its cells. A line that wrapped could not be erased.
func fitted(bar string, width int) string {
	if before, cells, has := strings.Cut(bar, "["); has && len(bar) > width {
		bar = before + cells[barCells+len("] "):]
	}
	return bar[:min(len(bar), width)]
}

// Grouped groups the thousands of a count.
func Grouped(n int64) string {
	text := strconv.FormatInt(n, 10)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
