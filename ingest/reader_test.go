package ingest

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAReaderWithoutConsumersMayWaitForAnyTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, wake := new(pulsarSource).NewReader().(*pulsarReader), make(chan struct{})
		defer r.Close()
		close(wake)
		read := func() {
			if _, err := r.receive(t.Context(), wake); err != nil {
				t.Fatal(err)
			}
		}
		pause := func(when string, failures int) {
			if time.Sleep(2 * chunkPatience); len(r.failures) != failures {
				t.Fatalf("%s: %d failures", when, len(r.failures))
			}
		}
		pause("before it has a partition", 0)
		read()
		r.Shed()
		pause("once it has shed", 0)
		read()
		pause("amid reading", 1)
	})
}
