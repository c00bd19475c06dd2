package pipeline

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/sink/table"
)

// renewAfter is far inside the seven days after which BigQuery forgets an idle stream.
const renewAfter = 24 * time.Hour

// buffers keeps exactly-once's streams: one for each assignment of a partition, output and table.
type buffers struct {
	mu           sync.Mutex
	byAssignment map[context.Context]map[bufferKey]*table.Buffered
}

type bufferKey struct {
	output *output
	table  *table.Table
}

// of returns the stream for a route's rows, readied for their layout.
func (b *buffers) of(assignment context.Context, r *route) *table.Buffered {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byAssignment == nil {
		b.byAssignment = map[context.Context]map[bufferKey]*table.Buffered{}
	}
	streams := b.byAssignment[assignment]
	if streams == nil {
		streams = map[bufferKey]*table.Buffered{}
		b.byAssignment[assignment] = streams
		context.AfterFunc(assignment, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			delete(b.byAssignment, assignment)
		})
	}
	key := bufferKey{r.output, r.Stream.Table()}
	if streams[key] == nil || streams[key].Idle() > renewAfter {
		streams[key] = table.NewBuffered(r.Stream)
	}
	streams[key].Expect(r.Stream)
	return streams[key]
}

// publisher names each lost stream. The replay that follows says nothing where Kafka no longer has its records.
type publisher struct {
	*table.Client
	journal *journal
}

func (p publisher) Publish(ctx context.Context, stream string, rows int64) error {
	err := p.Client.Publish(ctx, stream, rows)
	if errors.Is(err, committer.ErrStreamLost) {
		p.journal.log.Error("a stream is lost with rows that may be unpublished; they are made again as far as Kafka still has their records",
			zap.Stringer("table", table.TableOf(stream)), zap.Error(err))
	}
	return err
}
