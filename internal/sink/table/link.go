package table

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"sync"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"cloud.google.com/go/bigquery/storage/managedwriter"
	"google.golang.org/api/option"
	gtransport "google.golang.org/api/transport/grpc"
	"google.golang.org/grpc/metadata"
)

const (
	// openTimeout cuts short the library's own retries, so that an outage is reported.
	openTimeout = 10 * time.Second
	// stallTimeout is how long a link may go without an answer. The library would wait for ever.
	stallTimeout = 30 * time.Second
	// idleTimeout is well inside the ten minutes after which BigQuery aborts a connection.
	idleTimeout = 2 * time.Minute
)

// link is an AppendRows connection, for one layout or shared by many. It never reconnects: after a failure
// it takes no more requests, and closes once the last answer arrives. This avoids the library's own
// reconnects, and the errors that the library keeps returning after one failure.
type link struct {
	client *Client
	shared bool
	// created is the path of the created stream that it serves, or empty for default streams.
	created string
	ctx     context.Context
	cancel  context.CancelCauseFunc

	// opening guards the library's client, its channel and the writers.
	opening sync.Mutex
	channel *channel
	library *managedwriter.Client
	writers map[*Table]writer

	mu      sync.Mutex
	users   int
	retired bool
	checked map[*Table]typeCheck
	// timer ends a link that is stalled or idle.
	timer *time.Timer
}

type writer struct {
	stream  *Stream
	managed *managedwriter.ManagedStream
}

// newLink returns a link with one user.
func newLink(c *Client, shared bool) *link {
	l := &link{client: c, shared: shared, writers: map[*Table]writer{}, checked: map[*Table]typeCheck{}, users: 1}
	l.ctx, l.cancel = context.WithCancelCause(c.ctx)
	l.timer = time.AfterFunc(c.patience, l.expire)
	context.AfterFunc(l.ctx, l.close)
	return l
}

func (l *link) expire() {
	l.retire()
	l.cancel(fmt.Errorf("BigQuery gave no answer for %s", l.client.patience))
}

func (l *link) close() {
	l.timer.Stop()
	l.opening.Lock()
	defer l.opening.Unlock()
	if l.library != nil {
		_ = l.library.Close()
		l.client.channels.release(l.channel)
	}
}

// join adds a user, unless the link is retired or already has limit.
func (l *link) join(limit int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.retired || l.users >= limit {
		return false
	}
	l.users++
	if l.users == 1 {
		l.timer.Reset(l.client.patience)
	}
	return true
}

func (l *link) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users--
	switch {
	case l.users > 0:
		l.timer.Reset(l.client.patience)
	case l.retired:
		l.cancel(nil)
	default:
		l.timer.Reset(idleTimeout)
	}
}

func (l *link) retire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retired = true
	if l.users == 0 {
		l.cancel(nil)
	}
}

func (l *link) isRetired() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.retired
}

// append sends one request. If it returns both a response and an error, the
// error is about this request and not about the connection.
func (l *link) append(ctx context.Context, stream *Stream, rows [][]byte, options ...managedwriter.AppendOption) (*storagepb.AppendRowsResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()

	response, err := l.send(ctx, stream, rows, options)
	if response == nil && l.ctx.Err() != nil {
		err = context.Cause(l.ctx)
	}
	return response, err
}

func (l *link) send(ctx context.Context, stream *Stream, rows [][]byte, options []managedwriter.AppendOption) (*storagepb.AppendRowsResponse, error) {
	if err := l.checkTypes(ctx, stream); err != nil {
		return nil, err
	}
	managed, err := l.writerFor(ctx, stream)
	if err != nil {
		return nil, err
	}
	if l.shared {
		// A shared link is several connections, so an answer on one says nothing about the others. The deadline starts only
		// here, because writers open one at a time and hundreds of tables may be waiting for their turn.
		defer time.AfterFunc(l.client.patience, l.expire).Stop()
	}
	result, err := managed.AppendRows(ctx, withoutPrefaces(rows), options...)
	if err != nil {
		return nil, err
	}
	return result.FullResponse(ctx)
}

// pathOf names the write stream that takes a stream's rows on this link.
func (l *link) pathOf(stream *Stream) string {
	return cmp.Or(l.created, streamName{stream.table.name, defaultStream}.path())
}

func (l *link) writerFor(ctx context.Context, stream *Stream) (_ *managedwriter.ManagedStream, err error) {
	l.opening.Lock()
	defer l.opening.Unlock()
	if l.ctx.Err() != nil {
		return nil, context.Cause(l.ctx)
	}
	if w := l.writers[stream.table]; w.stream == stream {
		return w.managed, nil
	}
	if l.library == nil {
		if err := l.openLibrary(stream); err != nil {
			return nil, err
		}
	}

	// The writer keeps its context for life, so the deadline must not be part of it.
	life, giveUp := context.WithCancelCause(l.ctx)
	deadline := time.AfterFunc(openTimeout, func() { giveUp(fmt.Errorf("BigQuery was unavailable for %s", openTimeout)) })
	defer deadline.Stop()
	defer context.AfterFunc(ctx, func() { giveUp(ctx.Err()) })()
	managed, err := l.open(life, stream)
	if err == nil {
		l.writers[stream.table] = writer{stream, managed}
		return managed, nil
	}
	if life.Err() != nil {
		err = context.Cause(life)
	}
	if !l.shared {
		l.cancel(err) // those waiting for this lock would only meet the same
	}
	return nil, err
}

func (l *link) openLibrary(stream *Stream) (err error) {
	if l.channel, err = l.client.channels.take(); err != nil {
		return err
	}
	ctx := l.ctx
	options := []option.ClientOption{gtransport.WithConnPool(l.channel)}
	if l.shared {
		options = append(options, managedwriter.WithMultiplexing(), managedwriter.WithMultiplexPoolLimit(4))
	} else {
		// Google asks for this header outside the US, and the library leaves it out. A shared link has no single
		// stream to name. If it fails for that reason, its tables fall back on links of their own.
		ctx = metadata.AppendToOutgoingContext(ctx, "x-goog-request-params", "write_stream="+url.QueryEscape(l.pathOf(stream)))
	}
	if l.library, err = managedwriter.NewClient(ctx, stream.table.name.Project, options...); err != nil {
		l.client.channels.release(l.channel)
	}
	return err
}

func (l *link) open(life context.Context, stream *Stream) (*managedwriter.ManagedStream, error) {
	name := stream.table.name
	options := []managedwriter.WriterOption{managedwriter.WithSchemaDescriptor(stream.layout.DescriptorFor(stream.preface)), managedwriter.WithTraceID("weir")}
	if l.created == "" {
		return l.library.NewManagedStream(life, append(options, managedwriter.WithType(managedwriter.DefaultStream),
			managedwriter.WithDestinationTable(managedwriter.TableParentFromParts(name.Project, name.Dataset, name.Table)))...)
	}
	// The library drops the status code when its lookup fails. The next link's checkTypes gets the same error with its code.
	return l.library.NewManagedStream(life, append(options, managedwriter.WithStreamName(l.created))...)
}
