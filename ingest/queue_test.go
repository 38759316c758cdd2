package ingest

import "testing"

func TestQueueFollowsTheSizeOfMessages(t *testing.T) {
	source := &pulsarSource{PulsarConfig: PulsarConfig{QueueBytes: 12 << 20}}
	source.cursors.Store(3)
	const share = 4 << 20
	queue := queueSizer{size: firstQueueSize}
	for _, payload := range []int{600, 900, 1 << 20, 20 << 20, 100} {
		resizes := 0
		for range 20_000 {
			if size, resize := queue.observe(payload, source); resize {
				queue, resizes = queueSizer{size: size}, resizes+1
			}
		}
		held := queue.size * (payload + messageOverhead)
		if resizes > 2 || held > 2*share && queue.size > 1 || held < share/8 {
			t.Errorf("at %d bytes: a queue of %d after %d changes", payload, queue.size, resizes)
		}
	}
}
