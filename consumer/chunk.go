package consumer

import (
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/record/raw"
)

// chunkOverhead stands for a chunk's own struct, its ticket and its deliveries.
const chunkOverhead = 512

// chunk is some consecutive records in memory of their own. They are copied out of
// the fetch, because one record that waits would otherwise pin the whole response.
type chunk struct {
	// records are those not taken yet. A chunk without any only moves the position.
	records  []Record
	end      committer.Position
	bytes    int64
	received time.Time

	// ceiling caps the positions that the chunk vouches for, once the log was cut back.
	ceiling committer.Position
	// irreplaceable marks records that Kafka may no longer have.
	irreplaceable bool
	// standsFor is the size of the chunk that was given back for this one record.
	standsFor int64
	// tickets counts the open ones. The last to close after the chunk left its queue frees its bytes.
	tickets  int
	inFlight bool
	// all and space are what the records live in. They can be reused once all were taken, unless some were lent as a sample.
	all   []Record
	space arena
	lent  bool
}

func newChunk(end committer.Position, received time.Time) *chunk {
	return &chunk{end: end, received: received, bytes: chunkOverhead, ceiling: committer.Position{Offset: math.MaxInt64}}
}

// cutChunk copies records until it has about limit bytes, and returns the rest.
// Transaction markers are left out, and count as finished.
func cutChunk(fetched []*kgo.Record, limit int, received time.Time) (*chunk, []*kgo.Record) {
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
	c := newChunk(committer.Position{Offset: last.Offset + 1, LeaderEpoch: last.LeaderEpoch}, received)
	space := arena(bytePool.Get(data))
	headerSpace := make([]Header, 0, headers)
	c.records = recordPool.Get(count)
	c.bytes += int64(sizeOf(cap(c.records), cap(space), headers))
	for _, r := range fetched[:count] {
		if r.Attrs.IsControl() {
			continue
		}
		record := Record{
			Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), LeaderEpoch: r.LeaderEpoch,
			Key: slices.Clip(space.keep(r.Key)), Value: space.keep(r.Value),
		}
		first := len(headerSpace)
		if len(r.Headers) > 0 {
			for _, header := range r.Headers {
				start := len(space)
				space = append(space, header.Key...)
				headerSpace = append(headerSpace, Header{Key: space[start:len(space):len(space)], Value: slices.Clip(space.keep(header.Value))})
			}
			record.Headers = headerSpace[first:len(headerSpace):len(headerSpace)]
		}
		c.records = append(c.records, record)
	}
	c.all = c.records
	c.space = space
	return c, fetched[count:]
}

// recycle gives up the memory of a chunk whose last ticket has ended.
func (c *chunk) recycle() {
	if len(c.records) == 0 && !c.lent {
		clear(c.all)
		recordPool.Put(c.all)
		bytePool.Put(c.space)
		c.all = nil
		c.space = nil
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

// first returns a chunk with a copy of the first record alone.
func (c *chunk) first() *chunk {
	first := copyFirst(c.records, 0, c.received)
	first.standsFor = c.bytes
	return first
}

// oldest is the time of the first record, or when it was fetched if that is earlier.
func (c *chunk) oldest() time.Time {
	if len(c.records) > 0 && c.records[0].HasTimestamp() && c.records[0].Timestamp < c.received.UnixMilli() {
		return time.UnixMilli(c.records[0].Timestamp)
	}
	return c.received
}

// after is the position that follows the first n records.
func (c *chunk) after(n int) committer.Position {
	position := c.end
	if n < len(c.records) {
		position = committer.Position{Offset: c.records[n-1].Offset + 1, LeaderEpoch: c.records[n-1].LeaderEpoch}
	}
	if position.Offset > c.ceiling.Offset {
		return c.ceiling
	}
	return position
}
