package ingest

const (
	// firstQueueSize is safe for large messages, and lasts only until their size is known.
	firstQueueSize = 16
	maxQueueSize   = 8000
	// messageOverhead is what the client allocates for a message beside its payload.
	messageOverhead = 512
)

// queueSizer fits a consumer's receiver queue, which counts messages, to its share of a budget in bytes.
type queueSizer struct {
	size            int
	messages, bytes int
}

// observe notes a message, and says when the queue should have another size. Since that takes a new
// consumer, and delivers again what is not yet acknowledged, small differences are let be.
func (q *queueSizer) observe(payload int, source *pulsarSource) (size int, resize bool) {
	q.messages++
	q.bytes += payload + messageOverhead
	cursors := int(source.cursors.Load())
	if q.messages < max(q.size, firstQueueSize) && q.bytes*cursors < 2*source.QueueBytes {
		return q.size, false
	}
	size = min(max(source.QueueBytes/cursors/(q.bytes/q.messages), 1), maxQueueSize)
	q.messages, q.bytes = 0, 0
	return size, size >= 8*q.size || 2*size <= q.size
}
