package table

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"cloud.google.com/go/bigquery/storage/managedwriter"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/worker"
)

// staleEndFor is how long after a reconnect BigQuery may still see an earlier end of a stream.
const staleEndFor = 30 * time.Second

// Buffered is a stream of one owner of one partition, whose rows are invisible until
// they are published. It is a worker.Ordered destination, and is created by its first rows.
//
// Each request states its offset, so one whose answer was lost can be sent again
// without landing twice. At any doubt about what the stream holds it is given up:
// its rows so far can still be published, and later ones are refused as ErrStale.
type Buffered struct {
	table *Table

	mu sync.Mutex
	// carrier is the Stream of the newest layout that this stream has been given rows of.
	carrier *Stream
	id      string
	usedAt  time.Time
	broken  bool

	// The rest belongs to Write, whose calls do not overlap.
	end  int64
	link *link
	// linked is the layout that the link was opened for.
	linked *Stream
	// unanswered is a request that got no answer, so BigQuery may or may not have stored it at the offset end.
	unanswered [][]byte
	// contested is set if BigQuery may still store an earlier request at the offset end, in place of the next one.
	contested    bool
	failingSince time.Time
}

// NewBuffered returns a stream for rows of s's layout, or of later ones. It does no I/O.
func NewBuffered(s *Stream) *Buffered {
	return &Buffered{table: s.table, carrier: s, usedAt: time.Now()}
}

// InOrder makes a Buffered a worker.Ordered.
func (*Buffered) InOrder() {}

// StoredSince makes a Buffered a worker.Shared, with the streams of the table's other partitions.
func (b *Buffered) StoredSince(since time.Time) bool {
	b.mu.Lock()
	carrier := b.carrier
	b.mu.Unlock()
	return carrier.StoredSince(since)
}

// Table returns the stream's table.
func (b *Buffered) Table() *Table { return b.table }

// Expect readies the stream for rows of a layout.
func (b *Buffered) Expect(s *Stream) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.usedAt = time.Now()
	if s.line != b.carrier.line {
		b.broken = true
	} else if s.layout.Generation > b.carrier.layout.Generation {
		b.carrier = s
	}
}

// Idle says how long it is since the stream was last given rows.
func (b *Buffered) Idle() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Since(b.usedAt)
}

// Token names the stream for Client.Publish, once it has stored a row.
func (b *Buffered) Token() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return streamName{b.table.name, b.id}.token()
}

// Write appends rows at the stream's end.
func (b *Buffered) Write(ctx context.Context, rows [][]byte) error {
	b.mu.Lock()
	b.broken = b.broken || (b.unanswered != nil && !sameRows(b.unanswered, rows))
	carrier := b.carrier.variantFor(rows)
	broken := b.broken
	b.mu.Unlock()
	if broken {
		return b.giveUp(len(rows))
	}
	if len(rows) == 1 && sizeOf(rows) > surelyLarge {
		return overLimit(sizeOf(rows))
	}

	began := time.Now()
	response, err := b.append(ctx, carrier, rows)
	answer := status.Convert(err)
	repeated := answer.Code() == codes.AlreadyExists && b.unanswered != nil && !b.contested
	if repeated || (err == nil && len(response.GetRowErrors()) == 0) {
		if repeated {
			began = time.Time{} // an earlier attempt stored the rows, so this answer does not say that the table takes any now
		}
		b.end += int64(len(rows))
		b.unanswered = nil
		b.contested = false
		b.failingSince = time.Time{}
		carrier.prove(began)
		return nil
	}
	if b.failingSince.IsZero() {
		b.failingSince = time.Now()
	}
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case answer.Code() == codes.OutOfRange && time.Since(b.failingSince) < staleEndFor:
		err = fault.Wait(fault.Propagating, fmt.Errorf("append to %s: %s", b.table.name, answer.Message()))
	case answer.Code() == codes.AlreadyExists, endsStream(answer):
		return b.giveUp(len(rows))
	default:
		err = carrier.explain(ctx, failure{err: err, response: response, rows: rows, size: sizeOf(rows), since: b.failingSince})
	}
	if _, rejected := errors.AsType[*worker.Rejection](err); rejected {
		b.contested = b.contested || b.unanswered != nil
		b.unanswered = nil
	} else {
		b.unanswered = rows
	}
	return err
}

func (b *Buffered) append(ctx context.Context, carrier *Stream, rows [][]byte) (*storagepb.AppendRowsResponse, error) {
	if b.id == "" {
		id, err := b.table.createStream(ctx)
		if err != nil {
			return nil, err
		}
		b.mu.Lock()
		b.id = id
		b.mu.Unlock()
	}
	// BigQuery accepts a new layout for a created stream only on a new connection.
	if b.link != nil && b.linked != carrier {
		b.link.retire()
	}
	if b.link == nil || !b.link.join(1) {
		b.link = b.table.newLink()
		b.linked = carrier
		b.link.created = streamName{b.table.name, b.id}.path()
	}
	defer b.link.leave()
	response, err := b.link.append(ctx, carrier, rows, managedwriter.WithOffset(b.end))
	if response.GetUpdatedSchema() != nil {
		b.table.Invalidate()
	}
	if err != nil && len(response.GetRowErrors()) == 0 {
		b.link.retire()
	}
	return response, err
}

// giveUp abandons the stream. It refuses all later rows too, since storing them would leave a hole among the stream's records.
func (b *Buffered) giveUp(rows int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.broken = true
	b.unanswered = nil
	return allStale(rows)
}

// sameRows reports whether two requests share the same memory, as they do when a pool repeats a request.
func sameRows(a, b [][]byte) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		if len(a[i]) != len(b[i]) || (len(a[i]) > 0 && &a[i][0] != &b[i][0]) {
			return false
		}
	}
	return true
}
