package consumer

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	smallestFetch = 16 << 10
	largestFetch  = 16 << 20
	// fetchedRecordBytes is what the client spends on a record besides its bytes.
	fetchedRecordBytes = int64(unsafe.Sizeof(kgo.Record{})) + 8
)

var errThrottled = errors.New("enough was decompressed for one poll")

// throttle keeps polls near a size in memory. Kafka's limits count compressed bytes,
// which can grow a thousandfold, so it stops decompressing once a poll has enough;
// the client fetches the rest again. It then sizes fetches so that this is rare.
type throttle struct {
	inner  kgo.Decompressor
	target int64
	spent  atomic.Int64
	// growth is the last batch's decompressed size over its compressed size, in sixteenths.
	growth atomic.Int64
	// fetchBytes belongs to the poll loop.
	fetchBytes int32
}

func newThrottle(target int64) *throttle {
	target = min(max(target, smallestFetch), largestFetch)
	t := &throttle{target: target, fetchBytes: int32(min(target, 1<<20))}
	t.inner = kgo.DefaultDecompressor(fetchPools{t})
	return t
}

// expect guesses what a batch will decompress to, a little on the high side.
func (t *throttle) expect(compressed int) int {
	return int(min(int64(compressed)*(t.growth.Load()*17/16+1)/16, t.target))
}

func (t *throttle) partitionBytes() int32 { return min(t.fetchBytes, 1<<20) }

func (t *throttle) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if codec == kgo.CodecNone {
		return src, nil
	}
	if t.spent.Load() >= t.target {
		return nil, errThrottled
	}
	out, err := t.inner.Decompress(src, codec)
	t.growth.Store(int64(len(out)) * 16 / int64(len(src)+1))
	// The buffer was sized from the previous batch. If that made it far too large, move to a smaller one.
	guessed := out
	if err == nil && cap(out) > 2*len(out) {
		out = append(bytePool.Get(len(out)), out...)
		bytePool.Put(guessed)
	}
	t.spent.Add(int64(cap(out)))
	return out, err
}

// polled resizes the client's fetches, given the memory that the last poll took.
func (t *throttle) polled(client *kgo.Client, cost int64) {
	before := t.fetchBytes
	switch {
	case cost > t.target:
		t.fetchBytes = max(t.fetchBytes/2, smallestFetch)
	case cost < t.target/2 && cost >= int64(t.fetchBytes)/2:
		t.fetchBytes = int32(min(int64(t.fetchBytes)*3/2, t.target))
	}
	if t.fetchBytes != before {
		client.UpdateFetchMaxBytes(t.fetchBytes, t.partitionBytes())
	}
}
