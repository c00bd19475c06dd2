package table

import (
	"cmp"
	"errors"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	gtransport "google.golang.org/api/transport/grpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"
)

// linksPerChannel leaves room under the 100 calls that Google serves at once on one HTTP/2
// connection. A further call would wait for one of them to end, and an AppendRows call never does.
const linksPerChannel = 50

var (
	// reconnectSoon replaces gRPC's backoff, which grows to two minutes.
	reconnectSoon = grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 5 * time.Second},
		MinConnectTimeout: 20 * time.Second,
	})
	// largeAnswers lifts gRPC's 4 MiB, as Google's client does when it dials. A wide table's schema can be more.
	largeAnswers = grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32))
	// noticeSilence pings as Google's Java client does. A connection that the network dropped
	// without a word would otherwise get every new link, until TCP gave up a quarter of an hour later.
	noticeSilence = grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: time.Minute, Timeout: time.Minute})
)

// channels are a client's gRPC connections. There are as many as its links need.
type channels struct {
	// dial does no I/O.
	dial func() (gtransport.ConnPool, error)
	// spread is how many connections are dialled before any is shared, since each connection uses only one core.
	spread int

	mu     sync.Mutex
	all    []*channel
	closed bool
}

// channel is a gRPC connection that library clients borrow.
type channel struct {
	gtransport.ConnPool
	users int
}

// Close does nothing, so that a library client's Close leaves the connection to its other users.
func (*channel) Close() error { return nil }

// take returns the channel with the fewest users, or a new one.
func (cs *channels) take() (*channel, error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.closed {
		return nil, net.ErrClosed
	}
	if len(cs.all) > 0 {
		least := slices.MinFunc(cs.all, func(a, b *channel) int { return cmp.Compare(a.users, b.users) })
		if least.users == 0 || (len(cs.all) >= cs.spread && least.users < linksPerChannel) {
			least.users++
			return least, nil
		}
	}
	conn, err := cs.dial()
	if err != nil {
		return nil, err
	}
	added := &channel{ConnPool: conn, users: 1}
	cs.all = append(cs.all, added)
	return added, nil
}

func (cs *channels) release(ch *channel) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	ch.users--
}

func (cs *channels) close() (err error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, ch := range cs.all {
		err = errors.Join(err, ch.ConnPool.Close())
	}
	cs.all = nil
	cs.closed = true
	return err
}
