package ingest

const (
	// firstQueueSize is safe for large messages, and lasts only until their size is known.
	firstQueueSize = 16
	// With more readers than a crowd, few can be busy for long: the others are idle, or shed their queues.
	// A consumer then starts with a queue of next to nothing, as the broker takes a queue's size for a
	// count of entries, and gets a share once it has delivered busyMessages. A few that have a backlog start as usual.
	crowd, crowdedQueueSize, busyMessages = 32, 2, 2000
	// maxQueueSize is twice the client's default. The collector visits several objects per queued message.
	maxQueueSize = 2000
	// messageOverhead is what the client allocates for a message beside its payload.
	messageOverhead = 512
)

// queueSizer fits a consumer's receiver queue, which counts messages, to its share of a budget in bytes.
type queueSizer struct {
	size            int
	messages, bytes int
}

func (c *cursor) startingQueueSize() int {
	if c.source.readers.Load() <= crowd {
		return firstQueueSize
	} else if !c.behind() {
		return crowdedQueueSize
	}
	if c.busy.Store(true); c.source.busy.Add(1) > crowd/2 {
		c.leaveBusy()
		return crowdedQueueSize
	}
	return firstQueueSize
}

func (c *cursor) leaveBusy() {
	if c.busy.Swap(false) {
		c.source.busy.Add(-1)
	}
}

// observe notes a message, and says when the queue should have another size. Since that takes a new
// consumer, and delivers again what is not yet acknowledged, small differences are let be.
func (q *queueSizer) observe(payload int, source *pulsarSource) (size int, resize bool) {
	q.messages++
	q.bytes += payload + messageOverhead
	cursors := int(source.cursors.Load())
	if readers := int(source.readers.Load()); readers > crowd {
		cursors = max(1, cursors*crowd/readers)
		fits := q.size <= crowdedQueueSize || q.size <= firstQueueSize && q.bytes/q.messages*q.size*cursors <= source.QueueBytes
		if fits && q.messages < busyMessages {
			return q.size, false
		}
	}
	if q.messages < max(q.size, firstQueueSize) && q.bytes*cursors < 2*source.QueueBytes {
		return q.size, false
	}
	size = min(max(source.QueueBytes/cursors/(q.bytes/q.messages), 1), maxQueueSize)
	q.messages, q.bytes = 0, 0
	return size, size >= 8*q.size || 2*size <= q.size
}
