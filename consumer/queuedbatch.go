package consumer

import (
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/record/raw"
)

// batchOverhead estimates the memory of a batch's own struct, its ticket and its deliveries.
const batchOverhead = 512

// queuedBatch is a batch in its partition's queue. Its records are copied out of the fetch, because
// one record that waits would otherwise keep the whole response in memory.
type queuedBatch struct {
	// records are those not taken yet. A batch without any only moves the position.
	records  []Record
	end      committer.Position
	bytes    int64
	received time.Time

	// ceiling is the highest position that finishing the batch may commit. A truncation of the log lowers it.
	ceiling committer.Position
	// irreplaceable marks records that Kafka may no longer have.
	irreplaceable bool
	// parkedBytes is set when parking cut the batch down to its first record, and is the size that it had before.
	parkedBytes int64
	// tickets counts the open tickets. Once the batch has left its queue, the last one to close frees its bytes.
	tickets  int
	inFlight bool
	// all and space hold the records. They are reused after the last ticket, unless Sample has lent records out.
	all   []Record
	space arena
	lent  bool
}

func newQueuedBatch(end committer.Position, received time.Time) *queuedBatch {
	return &queuedBatch{end: end, received: received, bytes: batchOverhead, ceiling: committer.Position{Offset: math.MaxInt64}}
}

// cutBatch copies about limit bytes of records into a batch, and returns the rest. It leaves out transaction markers.
func cutBatch(fetched []*kgo.Record, limit int, received time.Time) (*queuedBatch, []*kgo.Record) {
	var count, data, headers int
	for ; count < len(fetched); count++ {
		r := fetched[count]
		size := len(r.Key) + len(r.Value)
		for _, header := range r.Headers {
			size += len(header.Key) + len(header.Value)
		}
		if count > 0 && sizeOf(count+1, data+size, headers+len(r.Headers)) > limit {
			break
		}
		data += size
		headers += len(r.Headers)
	}
	last := fetched[count-1]
	q := newQueuedBatch(committer.Position{Offset: last.Offset + 1, LeaderEpoch: last.LeaderEpoch}, received)
	space := arena(bytePool.Get(data))
	headerSpace := make([]raw.Header, 0, headers)
	q.records = recordPool.Get(count)
	q.bytes += int64(sizeOf(cap(q.records), cap(space), headers))
	for _, r := range fetched[:count] {
		if r.Attrs.IsControl() {
			continue
		}
		record := Record{
			Offset: r.Offset, Timestamp: cluster.Timestamp(r), LeaderEpoch: r.LeaderEpoch,
			Key: slices.Clip(space.keep(r.Key)), Value: space.keep(r.Value),
		}
		first := len(headerSpace)
		if len(r.Headers) > 0 {
			for _, header := range r.Headers {
				start := len(space)
				space = append(space, header.Key...)
				headerSpace = append(headerSpace, raw.Header{Key: space[start:len(space):len(space)], Value: slices.Clip(space.keep(header.Value))})
			}
			record.Headers = headerSpace[first:len(headerSpace):len(headerSpace)]
		}
		q.records = append(q.records, record)
	}
	q.all = q.records
	q.space = space
	return q, fetched[count:]
}

// recycle returns a batch's memory to the pools. Call it when the last ticket has ended.
func (q *queuedBatch) recycle() {
	if len(q.records) == 0 && !q.lent {
		clear(q.all)
		recordPool.Put(q.all)
		bytePool.Put(q.space)
		q.all = nil
		q.space = nil
	}
}

func sizeOf(records, data, headers int) int {
	return records*raw.RecordOverhead + headers*raw.HeaderOverhead + data
}

// arena is bytes that are allocated together.
type arena []byte

// keep copies value. Nil stays nil, and empty stays empty. The copy's capacity
// takes in what follows, so that a decoder can read whole words up to its end.
func (a *arena) keep(value []byte) []byte {
	if value == nil {
		return nil
	}
	start := len(*a)
	*a = append(*a, value...)
	return (*a)[start:]
}

// first returns a new batch that holds a copy of the first record only.
func (q *queuedBatch) first() *queuedBatch {
	first := copyFirst(q.records, 0, q.received)
	first.parkedBytes = q.bytes
	return first
}

// oldest is the time of the first record, or when it was fetched if that is earlier.
func (q *queuedBatch) oldest() time.Time {
	if len(q.records) > 0 && q.records[0].HasTimestamp() && q.records[0].Timestamp < q.received.UnixMilli() {
		return time.UnixMilli(q.records[0].Timestamp)
	}
	return q.received
}

// after is the position that follows the first n records.
func (q *queuedBatch) after(n int) committer.Position {
	position := q.end
	if n < len(q.records) {
		position = committer.Position{Offset: q.records[n-1].Offset + 1, LeaderEpoch: q.records[n-1].LeaderEpoch}
	}
	if position.Offset > q.ceiling.Offset {
		return q.ceiling
	}
	return position
}
