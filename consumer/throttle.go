package consumer

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/support/budget"
)

const (
	smallestFetch = 16 << 10
	largestFetch  = 16 << 20
	// usualSpread is a first guess at the memory that a poll takes, over the bytes that the broker sent.
	usualSpread = 8
)

var (
	errThrottled = errors.New("enough was decompressed for one poll")
	errTooLarge  = errors.New("the batch is too large to decompress whole")
)

// throttle keeps polls near a size in memory. Kafka's limits count compressed bytes,
// which can grow a thousandfold, so it stops decompressing once a poll has enough;
// the client fetches the rest again. It then sizes fetches so that this is rare.
type throttle struct {
	memory *memory
	// target is for a whole poll, and wholeBatch is the most that one batch may take, or else it is read in pieces.
	target, wholeBatch int64
	// These count since the last poll: bytes from the brokers, what they are charged as, and what they were decompressed to.
	received, held, spent atomic.Int64
	// growth is the last batch's decompressed size over its compressed size, in sixteenths. spread is as usualSpread.
	growth, spread atomic.Int64
	// expanding counts the calls of Decompress, waiting ones too. hasExpanded says that one has ended since the last look.
	expanding   atomic.Int64
	hasExpanded atomic.Bool
	// fetchBytes belongs to the poll loop.
	fetchBytes int32
}

func newThrottle(m *memory) *throttle {
	target := min(max(m.pollBytes, smallestFetch), largestFetch)
	t := &throttle{memory: m, target: target, wholeBatch: max(2*target, 2<<20), fetchBytes: int32(min(target, 1<<20))}
	t.spread.Store(usualSpread)
	return t
}

func (t *throttle) gate(conn net.Conn) net.Conn { return &gatedConn{Conn: conn, throttle: t} }

// costOf guesses the memory that an answer will take until it is queued.
func (t *throttle) costOf(answer int) int64 {
	t.received.Add(int64(answer))
	return int64(answer) + min(int64(answer)*t.spread.Load(), t.wholeBatch)
}

// arrived takes over the charge of an answer that has been read, until the next poll.
func (t *throttle) arrived(charged int64) { t.held.Add(charged) }

// release gives back all that was charged for the answers that have been polled or dropped.
func (t *throttle) release() {
	t.spent.Store(0)
	t.memory.unfetch(t.held.Swap(0))
}

// releaseIfIdle is release for a poll that found nothing. An answer that is still being
// decompressed keeps its charge, or on a busy machine such answers would pile up uncounted.
func (t *throttle) releaseIfIdle() {
	if t.expanding.Load() == 0 && !t.hasExpanded.Swap(false) {
		t.release()
	}
}

func (t *throttle) partitionBytes() int32 { return min(t.fetchBytes, 1<<20) }

func (t *throttle) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	t.expanding.Add(1)
	defer t.expanding.Add(-1)
	defer t.hasExpanded.Store(true)
	t.memory.cores <- struct{}{}
	defer func() { <-t.memory.cores }()
	b := t.memory.budget
	// When many guesses were too low at once, those that come last must fetch again.
	// An answer that was admitted alone is exempt, since it would be as large the next time.
	isOverdrawn := b.Held(budget.Fetches) > max(2*t.memory.queueLimit+t.wholeBatch, t.held.Load())
	if t.spent.Load() >= t.target || isOverdrawn {
		return nil, errThrottled
	}
	out, err := t.expand(src, codec)
	if short := t.spent.Add(int64(cap(out))) - t.held.Load(); short > 0 {
		b.Charge(budget.Fetches, short)
		t.held.Add(short)
	}
	return out, err
}

// expand decompresses a batch, unless it and the client's records for it would take more than wholeBatch.
func (t *throttle) expand(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	records, done, err := cluster.Decompress(src, codec)
	if err != nil {
		return nil, err
	}
	defer done()
	// The guess is from the previous batch, and a little on the high side.
	guess := min(int64(len(src))*(t.growth.Load()*17/16+1)/16, t.target)
	buffer := bytes.NewBuffer(bytePool.Get(int(guess) + bytes.MinRead))
	size, err := buffer.ReadFrom(io.LimitReader(records, t.wholeBatch+1))
	out := buffer.Bytes()
	if err == nil && (size > t.wholeBatch || size > t.wholeBatch/8 && size+cluster.CountRecords(out)*cluster.RecordBytes > 2*t.wholeBatch) {
		err = errTooLarge
	}
	if err != nil {
		bytePool.Put(out)
		return nil, err
	}
	t.growth.Store(size * 16 / int64(len(src)+1))
	// If the guess made the buffer far too large, move to a smaller one.
	if cap(out) > 2*len(out) {
		guessed := out
		out = append(bytePool.Get(len(out)), out...)
		bytePool.Put(guessed)
	}
	return out, nil
}

// polled resizes the client's fetches, given the memory that the last poll took.
func (t *throttle) polled(client *kgo.Client, cost int64) {
	if received := t.received.Swap(0); received > smallestFetch/16 && cost > 0 {
		t.spread.Store(cost/received + 1)
	}
	// While many wait at the door, each takes less, so that the wait is short.
	target := max(t.target*8/(8+t.memory.waiters.Load()), smallestFetch)
	before := t.fetchBytes
	switch {
	case cost > target:
		t.fetchBytes = max(t.fetchBytes/2, smallestFetch)
	case cost < target/2 && cost >= int64(t.fetchBytes)/2:
		t.fetchBytes = int32(min(int64(t.fetchBytes)*3/2, target))
	}
	if t.fetchBytes != before {
		client.UpdateFetchMaxBytes(t.fetchBytes, t.partitionBytes())
	}
}
