//go:build interop

package chaos

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

const waveEvery = 100 * time.Millisecond

// traffic produces events without a break: quickly up to its target, and a trickle beyond it.
type traffic struct {
	client *kgo.Client
	topic  *rig.Topic

	// mu is held for the whole of a wave, so holding it pauses the traffic.
	mu     sync.Mutex
	target int
	// tooOld is how many of the next events BigQuery should refuse.
	tooOld        int
	good, refused []rig.Sent
	err           error
}

// flow starts the traffic. It ends with a call of stop, or with the test.
func (tr *traffic) flow(t *testing.T) (stop func()) {
	done := make(chan struct{})
	var flowing sync.WaitGroup
	flowing.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(waveEvery):
				tr.paused(func() { tr.send(t.Context(), max(tr.left()/16, tr.topic.Partitions)) })
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(done)
		flowing.Wait()
	})
	t.Cleanup(stop)
	return stop
}

func (tr *traffic) paused(do func()) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	do()
}

func (tr *traffic) left() int { return tr.target - len(tr.good) }

func (tr *traffic) send(ctx context.Context, count int) {
	if tr.err != nil {
		return
	}
	first := int64(len(tr.good) + len(tr.refused) + 1)
	records := make([]*kgo.Record, count)
	old := min(tr.tooOld, count)
	tr.tooOld -= old
	for i := range records {
		event := rig.Event{ID: first + int64(i), Name: "an event", CreatedAt: time.Now()}
		if i < old {
			event.CreatedAt = time.Unix(1, 0)
		}
		records[i] = &kgo.Record{Topic: tr.topic.Name, Partition: int32(event.ID % int64(tr.topic.Partitions)), Value: appendLines(event.Encode(), event.ID, i < old)}
	}
	tr.err = tr.client.ProduceSync(ctx, records...).FirstErr()
	if tr.err != nil {
		return
	}
	for i, record := range records {
		list := &tr.good
		if i < old {
			list = &tr.refused
		}
		*list = append(*list, rig.Sent{ID: first + int64(i), Partition: record.Partition, Offset: record.Offset})
	}
}
