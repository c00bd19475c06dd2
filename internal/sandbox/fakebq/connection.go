package fakebq

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/url"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	idleTimeout = Duration(600 * time.Second)
	// maxQueued bounds the requests that a stalled connection takes in, and the
	// answers that a slow one holds back. Past it, gRPC's flow control pushes back.
	maxQueued = 1024
)

// arrival is a request, or the error that ended the client's side.
type arrival struct {
	request *storagepb.AppendRowsRequest
	size    int
	at      time.Time
	err     error
}

// answer is a response or, without one, the end of the connection.
type answer struct {
	response *storagepb.AppendRowsResponse
	end      error
	due      time.Time
}

// AppendRows runs three stages, so that neither a stall nor latency stops
// requests from arriving: receive, then serve in order, then send when due.
func (w writeService) AppendRows(rpc storagepb.BigQueryWrite_AppendRowsServer) error {
	c := &connection{s: w.s, bindings: map[streamName]*binding{}, routed: namesStream(rpc.Context())}
	w.s.count(func(stats *Stats) {
		stats.ConnectionsOpened++
		stats.ConnectionsOpen++
		c.id = stats.ConnectionsOpened
	})
	defer c.closed()

	ctx, cancel := context.WithCancel(rpc.Context())
	arrivals := make(chan arrival, maxQueued)
	answers := make(chan answer, maxQueued)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer cancel()
	go c.receive(ctx, rpc, arrivals) // Recv returns only after this handler has
	serving.Go(func() { c.serve(ctx, arrivals, answers) })

	for {
		select {
		case a := <-answers:
			select {
			case <-time.After(time.Until(a.due)):
			case <-ctx.Done():
				return status.FromContextError(ctx.Err()).Err()
			}
			if a.response == nil {
				return a.end
			}
			if err := rpc.Send(a.response); err != nil {
				return err
			}
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
}

// namesStream reports whether a call's routing header has a stream's name.
func namesStream(ctx context.Context) bool {
	params, _ := url.ParseQuery(strings.Join(metadata.ValueFromIncomingContext(ctx, "x-goog-request-params"), "&"))
	return streamPath.MatchString(params.Get("write_stream"))
}

func (c *connection) closed() {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	c.s.stats.ConnectionsOpen--
	if c.location != "" {
		c.s.connections[c.location]--
	}
}

func (c *connection) receive(ctx context.Context, rpc storagepb.BigQueryWrite_AppendRowsServer, arrivals chan<- arrival) {
	for {
		request, err := rpc.Recv()
		a := arrival{request: request, size: proto.Size(request), at: time.Now(), err: err}
		if err == nil {
			c.s.count(func(stats *Stats) {
				stats.AppendRequests++
				stats.LargestRequestBytes = max(stats.LargestRequestBytes, int64(a.size))
			})
		}
		select {
		case arrivals <- a:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

func (c *connection) serve(ctx context.Context, arrivals <-chan arrival, answers chan<- answer) {
	idleSince := time.Now()
	for {
		faults, changed := c.s.faults.watch()
		idle := time.Duration(cmp.Or(faults.IdleClose, idleTimeout))
		var next answer
		select {
		case a := <-arrivals:
			next = c.answer(ctx, a)
		case <-time.After(time.Until(idleSince.Add(idle))):
			next.end = status.Errorf(codes.Aborted, "Closing the stream because it has been inactive for %g seconds.", idle.Seconds())
		case <-changed:
			continue
		case <-ctx.Done():
			return
		}
		select {
		case answers <- next:
		case <-ctx.Done():
			return
		}
		if next.response == nil {
			return
		}
		idleSince = time.Now()
		if next.due.After(idleSince) {
			idleSince = next.due
		}
	}
}

func (c *connection) answer(ctx context.Context, a arrival) answer {
	if errors.Is(a.err, io.EOF) {
		return answer{}
	}
	if a.err != nil {
		return answer{end: a.err}
	}
	response, err := c.handle(ctx, a.request, a.size)
	faults := c.s.faults.get()
	out := answer{due: c.carried(a, faults.ConnectionBytesPerSecond).Add(time.Duration(faults.AppendLatency))}
	if err == nil {
		out.response = response
		return out
	}
	if ctx.Err() == nil {
		c.s.count(func(stats *Stats) { stats.RejectedRequests++ })
	}
	switch e := asAPIError(err); {
	case errors.Is(err, errHangUp):
	case e.inBand(faults.Outcomes):
		out.response = &storagepb.AppendRowsResponse{
			Response:    &storagepb.AppendRowsResponse_Error{Error: e.status(faults.Outcomes).Proto()},
			RowErrors:   e.rows,
			WriteStream: c.stream.String(),
		}
	default:
		out.end = e.status(faults.Outcomes).Err()
	}
	return out
}

// carried returns when a connection of the given speed (zero is unlimited) would have delivered a request.
func (c *connection) carried(a arrival, bytesPerSecond int) time.Time {
	if bytesPerSecond <= 0 || a.at.After(c.busyUntil) {
		c.busyUntil = a.at
	}
	if bytesPerSecond > 0 {
		c.busyUntil = c.busyUntil.Add(time.Duration(a.size) * time.Second / time.Duration(bytesPerSecond))
	}
	return c.busyUntil
}
