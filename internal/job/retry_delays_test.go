package job

import (
	"testing"
	"time"
)

func TestDelaysGrowByTheStepUpToTheLongest(t *testing.T) {
	retries := Retries{Step: time.Second, MaxDelay: 2500 * time.Millisecond}
	for number, want := range map[int]time.Duration{0: 0, 1: time.Second, 2: 2 * time.Second, 3: retries.MaxDelay, 1 << 40: retries.MaxDelay} {
		if got := retries.delay(number); got != want {
			t.Errorf("retry %d waits %s, want %s", number, got, want)
		}
	}
	if got := (Retries{MaxDelay: time.Millisecond}).delay(9); got > time.Millisecond {
		t.Errorf("a delay that doubles is %s, beyond the longest", got)
	}
}
