package consumer

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/support/budget"
)

func TestAPollOfBatchesThatGrowUnevenlyStaysNearItsTarget(t *testing.T) {
	compressor, err := kgo.DefaultCompressor(kgo.ZstdCompression())
	if err != nil {
		t.Fatal(err)
	}
	noise := make([]byte, 4<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	batches := [][]byte{make([]byte, 16<<10), noise}

	const target = 1 << 20
	throttle := newThrottle(NewMemory(budget.New(32 * target)).join())
	held := 0
	useful := 0
	for i := 0; ; i++ {
		want := batches[i%2]
		compressed, codec := compressor.Compress(new(bytes.Buffer), want)
		got, err := throttle.Decompress(compressed, codec)
		if errors.Is(err, errThrottled) {
			break
		}
		if err != nil || !bytes.Equal(got, want) {
			t.Fatalf("batch %d came out as %d bytes, %v", i, len(got), err)
		}
		held += cap(got)
		useful += len(got)
	}
	if held > target*9/8 || useful < target/2 {
		t.Errorf("a poll with a target of %d bytes holds %d, of which %d are records", target, held, useful)
	}
}

func TestAnAnswerThatWasAdmittedAloneIsDecompressedHoweverLarge(t *testing.T) {
	compressor, err := kgo.DefaultCompressor(kgo.ZstdCompression())
	if err != nil {
		t.Fatal(err)
	}
	noise := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	compressed, codec := compressor.Compress(new(bytes.Buffer), noise)

	throttle := newThrottle(NewMemory(budget.New(16 << 20)).join())
	cost := throttle.costOf(len(compressed))
	if err := throttle.memory.admit(t.Context(), cost); err != nil {
		t.Fatal(err)
	}
	throttle.arrived(cost)
	if _, err := throttle.Decompress(compressed, codec); !errors.Is(err, errTooLarge) {
		t.Errorf("the batch should be read in pieces, but its error is: %v", err)
	}
}

func TestAnAnswerKeepsItsChargeWhileItWaitsToBeDecompressed(t *testing.T) {
	b := budget.New(budget.DefaultTotal)
	throttle := newThrottle(NewMemory(b).join())
	for range cap(throttle.memory.cores) {
		throttle.memory.cores <- struct{}{}
	}
	b.Charge(budget.Fetches, 1000)
	throttle.arrived(1000)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = throttle.Decompress(nil, kgo.CodecLz4)
	}()
	for throttle.expanding.Load() == 0 {
		runtime.Gosched()
	}
	throttle.releaseIfIdle()
	waiting := b.Held(budget.Fetches)
	<-throttle.memory.cores
	<-done
	throttle.releaseIfIdle()
	throttle.releaseIfIdle()
	if idle := b.Held(budget.Fetches); waiting != 1000 || idle != 0 {
		t.Errorf("%d bytes were charged during the wait, and %d afterwards", waiting, idle)
	}
}
