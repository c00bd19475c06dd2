package consumer

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// splitHead returns the queue's first chunk, after making that one of about limit bytes.
// Its records are copied, since a ticket for any of a chunk's keeps all of them alive.
// Only the partition's goroutine calls it, and only when its topic has no ticket open.
func (p *partition) splitHead(limit int64) *chunk {
	p.mu.Lock()
	defer p.mu.Unlock()
	whole := p.queue[0]
	if whole.bytes <= limit || len(whole.all) == 1 {
		return whole
	}
	head := copyFirst(whole.records, limit-chunkOverhead, whole.received)
	head.ceiling = whole.ceiling
	head.irreplaceable = whole.irreplaceable
	whole.records = whole.records[len(head.records):]
	if len(whole.records) == 0 {
		head.end = whole.end
		p.pop()
	}
	p.queue = slices.Insert(p.queue, 0, head)
	p.memory.queued.Add(head.bytes)
	return head
}

// copyFirst makes a chunk of the first records that fit in limit. The very first always does.
func copyFirst(records []Record, limit int64, received time.Time) *chunk {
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
	c, _ := cutChunk(originals, int(limit), received)
	return c
}

func recordBytes(r *Record) int64 {
	data := len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		data += len(header.Key) + len(header.Value)
	}
	return int64(sizeOf(1, data, len(r.Headers)))
}
