package consumer

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// splitHead cuts the queue's first batch to about limit bytes, and returns it. It copies the records, because a
// ticket keeps its whole batch in memory. Only the partition's goroutine calls it, when its topic has no open ticket.
func (p *partition) splitHead(limit int64) *queuedBatch {
	p.mu.Lock()
	defer p.mu.Unlock()
	whole := p.queue[0]
	if whole.bytes <= limit || len(whole.all) == 1 {
		return whole
	}
	head := copyFirst(whole.records, limit-batchOverhead, whole.received)
	head.ceiling = whole.ceiling
	head.irreplaceable = whole.irreplaceable
	whole.records = whole.records[len(head.records):]
	if len(whole.records) == 0 {
		head.end = whole.end
		p.pop()
	}
	p.queue = slices.Insert(p.queue, 0, head)
	p.memory.queue(head.bytes)
	return head
}

// copyFirst copies the first records that fit in limit to a new batch. It always copies at least one.
func copyFirst(records []Record, limit int64, received time.Time) *queuedBatch {
	var originals []*kgo.Record
	for i, size := 0, int64(0); i < len(records) && (i == 0 || size < limit); i++ {
		r := &records[i]
		original := &kgo.Record{Offset: r.Offset, Timestamp: time.UnixMilli(r.Timestamp), LeaderEpoch: r.LeaderEpoch, Key: r.Key, Value: r.Value}
		for _, header := range r.Headers {
			original.Headers = append(original.Headers, kgo.RecordHeader{Key: string(header.Key), Value: header.Value})
		}
		originals = append(originals, original)
		size += recordBytes(r)
	}
	q, _ := cutBatch(originals, int(limit), received)
	return q
}

func recordBytes(r *Record) int64 {
	data := len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		data += len(header.Key) + len(header.Value)
	}
	return int64(sizeOf(1, data, len(r.Headers)))
}
