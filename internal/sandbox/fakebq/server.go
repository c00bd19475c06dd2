// Package fakebq is a stand-in for BigQuery: the Storage Write API over gRPC,
// and datasets, tables, tabledata.list, queries and load jobs over REST, kept in
// SQLite. The same address serves the Cloud Storage buckets that loads read.
//
// In the calls that it serves it aims never to accept what BigQuery refuses.
// Where BigQuery's answer is unknown it takes the stricter one, and Faults can
// ask for the others. It shares no encoding code with the sink, so that one
// mistake cannot cancel out.
package fakebq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"github.com/fsouza/fake-gcs-server/fakestorage"
	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip" // clients may compress appends
	"google.golang.org/grpc/keepalive"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/store"
)

// maxMessageBytes is far above BigQuery's limit, so that an oversized request gets BigQuery's answer and not gRPC's.
const maxMessageBytes = 256 << 20

// callsPerConnection is how many calls Google serves at once on one HTTP/2 connection. A client keeps further ones waiting.
const callsPerConnection = 100

// Options says where a Server keeps its data and listens.
type Options struct {
	// Dir is created if it is missing. One Server at a time can use it.
	Dir string
	// HTTPAddr and GRPCAddr must be on loopback. Both default to 127.0.0.1:0.
	HTTPAddr, GRPCAddr string
}

// Server is a running stand-in.
type Server struct {
	dir                string
	httpAddr, grpcAddr string
	http               *http.Server
	grpc               *grpc.Server
	serving            sync.WaitGroup
	close              func() error
	faults             injector

	// lifetime ends at Close, which then waits for the loads that are under way.
	lifetime context.Context
	end      context.CancelFunc
	loading  sync.WaitGroup
	// loadMu lets one load at a time hold its rows in memory. It is taken before bucketMu, and that before mu.
	loadMu   sync.Mutex
	bucketMu sync.Mutex
	buckets  *fakestorage.Server

	// mu guards everything below. Rows are decoded outside it.
	mu       sync.Mutex
	store    *store.Store
	datasets map[schema.DatasetRef]*schema.Dataset
	tables   map[schema.TableRef]*table
	dropped  map[schema.TableRef]bool
	streams  map[string]*stream
	rates    rates
	jobs     []*job
	loads    map[string]loadJob
	// connections counts those open to each location.
	connections map[string]int
	backlogs    map[string]backlog
	stats       Stats
}

// Start opens the folder and serves until Close.
func Start(opts Options) (*Server, error) {
	if opts.Dir == "" {
		return nil, errors.New("the BigQuery stand-in needs a folder to keep its data in")
	}
	httpListener, err := listen(opts.HTTPAddr)
	if err != nil {
		return nil, err
	}
	grpcListener, err := listen(opts.GRPCAddr)
	if err != nil {
		return nil, errors.Join(err, httpListener.Close())
	}
	s := &Server{dir: opts.Dir, httpAddr: httpListener.Addr().String(), grpcAddr: grpcListener.Addr().String()}
	if err := s.load(); err != nil {
		return nil, errors.Join(err, httpListener.Close(), grpcListener.Close())
	}
	s.faults.set(Faults{})
	s.lifetime, s.end = context.WithCancel(context.Background())
	err = s.openBuckets()
	if err == nil {
		err = s.resumeLoads()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", s.dir, err), s.closeStore(), httpListener.Close(), grpcListener.Close())
	}
	s.http = &http.Server{Handler: s.routes(), ReadHeaderTimeout: time.Minute}
	s.grpc = grpc.NewServer(
		grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.MaxConcurrentStreams(callsPerConnection),
		grpc.WaitForHandlers(true),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)
	storagepb.RegisterBigQueryWriteServer(s.grpc, writeService{s: s})
	// Both return only once Close has stopped them.
	s.serving.Go(func() { _ = s.http.Serve(httpListener) })
	s.serving.Go(func() { _ = s.grpc.Serve(grpcListener) })
	s.close = sync.OnceValue(s.stop)
	return s, nil
}

func listen(addr string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(cmp.Or(addr, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("the BigQuery stand-in needs an address such as 127.0.0.1:9050: %w", err)
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return nil, fmt.Errorf("the BigQuery stand-in checks no credentials, so it listens on loopback only; use 127.0.0.1:%s in place of %s", port, addr)
	}
	return new(net.ListenConfig).Listen(context.Background(), "tcp", net.JoinHostPort(host, port))
}

func (s *Server) load() (err error) {
	if s.store, err = store.Open(s.dir); err != nil {
		return err
	}
	catalog, err := s.store.Load()
	if err != nil {
		return errors.Join(fmt.Errorf("read %s: %w", s.dir, err), s.store.Close())
	}
	s.datasets = map[schema.DatasetRef]*schema.Dataset{}
	s.tables = map[schema.TableRef]*table{}
	s.dropped = map[schema.TableRef]bool{}
	s.streams = map[string]*stream{}
	s.rates = rates{}
	s.loads = map[string]loadJob{}
	s.connections = map[string]int{}
	s.backlogs = map[string]backlog{}
	for _, d := range catalog.Datasets {
		s.datasets[d.Ref] = d
	}
	for _, t := range catalog.Tables {
		s.tables[t.Resource.Ref] = &table{Table: t}
	}
	for _, st := range catalog.Streams {
		s.streams[st.Name] = &stream{Stream: st}
	}
	return nil
}

// HTTPAddr is the REST API's host:port. Its base URL is http://host:port/bigquery/v2/,
// and Cloud Storage's is http://host:port/storage/v1/.
func (s *Server) HTTPAddr() string { return s.httpAddr }

// GRPCAddr is the Storage Write API's host:port, in plaintext.
func (s *Server) GRPCAddr() string { return s.grpcAddr }

// Close cuts every connection and releases the folder. It may be called again.
func (s *Server) Close() error { return s.close() }

func (s *Server) stop() error {
	s.grpc.Stop()
	err := s.http.Close()
	s.serving.Wait()
	return errors.Join(err, s.closeStore())
}

func (s *Server) closeStore() error {
	s.mu.Lock()
	s.end() // under the lock, so that no load starts after it
	s.mu.Unlock()
	s.loading.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.store.Close()
}
