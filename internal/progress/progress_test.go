package progress

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"
)

// screen is a terminal of some width, or with none a log.
type screen struct {
	strings.Builder
	display *Display
	now     time.Time
}

func newScreen(width int) *screen {
	s := &screen{now: time.Unix(1, 0)}
	if width > 0 {
		s.display = &Display{terminal: s, width: func() int { return width }}
	}
	return s
}

func (s *screen) meter() *Meter {
	m := s.display.Meter(slog.New(slog.NewTextHandler(s, nil)), "copying")
	m.now = func() time.Time { return s.now }
	return m
}

// play reports a thousand of 10,000 rows at each step, and returns what lies between the erasures.
func (s *screen) play(from int64, step time.Duration, between func(done int64)) []string {
	m := s.meter()
	for done := from; done < 10_000; done += 1000 {
		m.Show(Count{Done: done, Total: 10_000})
		if s.now = s.now.Add(step); between != nil {
			between(done)
		}
	}
	m.End()
	return strings.Split(s.String(), eraseLine)
}

func TestOnlyLongWorkShows(t *testing.T) {
	if got := newScreen(80).play(0, 50*time.Millisecond, nil); !slices.Equal(got, []string{""}) {
		t.Errorf("short work shows %q", got)
	}
	for width, want := range map[int]string{
		80: " 50% [==========          ] 5,000 of 10,000 rows, 1,000 rows/s, 5s left", 60: " 50% 5,000 of 10,000 rows, 1,000 rows/s, 5s left", 10: " 50% 5,00",
	} {
		if got := newScreen(width).play(0, time.Second, nil); got[5] != want || got[len(got)-1] != "" {
			t.Errorf("%d columns show %q", width, got)
		}
	}
	logged := newScreen(0).play(0, 10*time.Second, nil)
	if len(logged) != 1 || strings.Count(logged[0], "\n") != 3 || !strings.Contains(logged[0], "msg=copying percent=60 rows=6000 of=10000 left=40s rows_per_second=100\n") {
		t.Errorf("the log has %q", logged)
	}
}

func TestWhatAnEarlierRunDidIsNoPartOfTheRate(t *testing.T) {
	if got := newScreen(80).play(7000, 2*time.Second, nil); got[1] != " 80% [================    ] 8,000 of 10,000 rows, 500 rows/s, 4s left" {
		t.Errorf("got %q", got)
	}
}

func TestTheBarGivesWayToOtherOutput(t *testing.T) {
	s := newScreen(80)
	got := s.play(0, time.Second, func(done int64) {
		fmt.Fprint(yielding{s.display, s}, map[int64]string{2000: "a line\n", 4000: "half", 6000: " of one\n"}[done])
	})
	if others := slices.DeleteFunc(got, func(text string) bool { return text == "" || strings.HasSuffix(text, " left") }); !slices.Equal(others, []string{"a line\n", "half of one\n"}) {
		t.Errorf("beside the bars there is %q", others)
	}
}

func TestMetersShareOneLine(t *testing.T) {
	s := newScreen(100)
	a, b := s.meter(), s.meter()
	for _, step := range []struct {
		a, b Count
		want string
	}{
		{Count{}, Count{}, ""},
		{Count{Total: 100, Ahead: 7}, Count{Ahead: 5}, "0 rows, 12 fetched"},
		{Count{Done: 80, Total: 100}, Count{Done: 20, Total: 100}, " 50% [==========          ] 100 of 200 rows, 50 rows/s, 8s left"},
	} {
		a.Show(step.a)
		b.Show(step.b)
		if lines := strings.Split(s.String(), eraseLine); lines[len(lines)-1] != step.want {
			t.Errorf("got %q, want %q", lines, step.want)
		}
		s.now = s.now.Add(time.Second)
	}
}
