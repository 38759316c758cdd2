package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sidereal/lakehouse"
)

const (
	// A bar appears after barDelay, and is drawn at most every barInterval. A log has a line every lineInterval.
	barDelay     = time.Second
	barInterval  = 200 * time.Millisecond
	lineInterval = 30 * time.Second
	barCells     = 20
	eraseLine    = "\r\x1b[K"
)

// scanProgress shows how far a long scan is: as a bar on a terminal, and otherwise in the log. It draws only when the scan
// moves, and so leaves alone a pager that has stopped reading.
type scanProgress struct {
	logger *slog.Logger
	// terminal is nil for the log. width gives its columns.
	terminal io.Writer
	width    func() int
	// sharesTerminal is set if the rows go there too.
	sharesTerminal bool

	now            func() time.Time
	started, shown time.Time
	drawn          bool
}

func newScanProgress(cmd *cobra.Command, rows io.Writer) *scanProgress {
	p := &scanProgress{logger: newLogger(cmd, slog.LevelInfo), now: time.Now}
	if out := cmd.ErrOrStderr(); isTerminal(out) && canRedraw(out) {
		p.terminal, p.sharesTerminal = out, isTerminal(rows)
		p.width = func() int {
			if columns, _, err := term.GetSize(int(out.(*os.File).Fd())); err == nil && columns > 0 {
				return columns
			}
			return 80
		}
	}
	return p
}

func (p *scanProgress) show(at lakehouse.ScanProgress) {
	now := p.now()
	if p.started.IsZero() {
		p.started, p.shown = now, now
	}
	elapsed, interval := now.Sub(p.started), barInterval
	if p.terminal == nil {
		interval = lineInterval
	}
	if elapsed < barDelay || now.Sub(p.shown) < interval || at.Done == 0 {
		return
	}
	p.shown = now
	share := float64(at.Done) / float64(at.Rows)
	percent, left := int(100*share), time.Duration(float64(elapsed)*(1/share-1)).Round(time.Second)
	if p.terminal == nil {
		p.logger.Info("scanning", "percent", percent, "rows", at.Done, "of", at.Rows, "left", left)
		return
	}
	filled := int(barCells * share)
	bar := fmt.Sprintf("%3d%% [%s%s] %s of %s rows, %s left", percent, strings.Repeat("=", filled), strings.Repeat(" ", barCells-filled),
		groupedCount(at.Done), groupedCount(at.Rows), left)
	// A line that wrapped could not be erased.
	fmt.Fprint(p.terminal, eraseLine, bar[:min(len(bar), p.width()-1)])
	p.drawn = true
}

func (p *scanProgress) erase() {
	if p.drawn {
		fmt.Fprint(p.terminal, eraseLine)
		p.drawn = false
	}
}

// yielding returns a writer of rows to which the bar gives way.
func (p *scanProgress) yielding(rows io.Writer) io.Writer {
	if !p.sharesTerminal {
		return rows
	}
	return erasingWriter{p, rows}
}

type erasingWriter struct {
	progress *scanProgress
	out      io.Writer
}

func (w erasingWriter) Write(p []byte) (int, error) {
	w.progress.erase()
	return w.out.Write(p)
}
