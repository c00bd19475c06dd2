package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/test/bench/internal/workload"
)

const (
	// maxRequestBytes is BigQuery's limit.
	maxRequestBytes = 20_000_000
	// flowWindow keeps HTTP/2's flow control from being what is measured.
	flowWindow = 16 << 20
)

// bigQuery counts appended rows and keeps a sample. It stores none, and leaves tables to the stand-in.
type bigQuery struct {
	storagepb.UnimplementedBigQueryWriteServer
	standIn *fakebq.Server
	conn    *grpc.ClientConn
	server  *grpc.Server
	addr    string
	// jobs is the REST end for a weir that loads.
	jobs     *httptest.Server
	ackDelay time.Duration

	mu      sync.Mutex
	rows    map[string]int64
	samples []workload.Sample
	// keepAll samples every row, in place of one a request.
	keepAll bool
	traffic
}

// traffic is what has arrived so far.
type traffic struct {
	requests, bytes int64
	last            time.Time
}

func startBigQuery(dir string, ackDelay time.Duration) (_ *bigQuery, err error) {
	b := &bigQuery{ackDelay: ackDelay, rows: map[string]int64{}}
	if b.standIn, err = fakebq.Start(fakebq.Options{Dir: dir}); err != nil {
		return nil, err
	}
	if b.conn, err = dial(b.standIn.GRPCAddr()); err != nil {
		return nil, errors.Join(err, b.standIn.Close())
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, b.conn.Close(), b.standIn.Close())
	}
	b.addr = listener.Addr().String()
	b.server = grpc.NewServer(grpc.ForceServerCodecV2(newSkimmingCodec()), grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.InitialWindowSize(flowWindow), grpc.InitialConnWindowSize(flowWindow), grpc.ReadBufferSize(256<<10))
	storagepb.RegisterBigQueryWriteServer(b.server, b)
	go func() { _ = b.server.Serve(listener) }()
	b.jobs = httptest.NewServer(b.countingJobs())
	return b, nil
}

func dial(addr string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
}

func (b *bigQuery) close() {
	b.server.Stop()
	b.jobs.Close()
	_ = b.conn.Close()
	_ = b.standIn.Close()
}

func (b *bigQuery) GetWriteStream(ctx context.Context, request *storagepb.GetWriteStreamRequest) (*storagepb.WriteStream, error) {
	return storagepb.NewBigQueryWriteClient(b.conn).GetWriteStream(ctx, request)
}

// AppendRows answers each request ackDelay after it came, and reads on meanwhile.
func (b *bigQuery) AppendRows(stream storagepb.BigQueryWrite_AppendRowsServer) error {
	due := make(chan time.Time, 4096)
	var answering sync.WaitGroup
	defer answering.Wait()
	defer close(due)
	answering.Go(func() {
		ack := &storagepb.AppendRowsResponse{Response: &storagepb.AppendRowsResponse_AppendResult_{AppendResult: new(storagepb.AppendRowsResponse_AppendResult)}}
		for at := range due {
			time.Sleep(time.Until(at))
			_ = stream.Send(ack) // a broken stream ends the loop below too
		}
	})
	var request skimmed
	for {
		if err := stream.RecvMsg(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// projects/P/datasets/D/tables/T/streams/_default
		path := strings.Split(request.stream, "/")
		if len(path) < 7 || request.descriptor == nil || len(request.rows) == 0 {
			return status.Error(codes.InvalidArgument, "a request needs a stream, a writer's schema and rows")
		}
		due <- b.count(path[5], request.descriptor, request.rows).Add(b.ackDelay)
	}
}

func (b *bigQuery) count(table string, descriptor *descriptorpb.DescriptorProto, rows [][]byte) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.rows[table] += int64(len(rows))
	b.requests++
	b.last = time.Now()
	for _, row := range rows {
		b.bytes += int64(len(row))
	}
	if !b.keepAll {
		rows = rows[rand.IntN(len(rows)):][:1]
	}
	for _, row := range rows {
		b.samples = append(b.samples, workload.Sample{Table: table, Descriptor: descriptor, Row: bytes.Clone(row), Arrived: b.last})
	}
	return b.last
}

func (b *bigQuery) arrived() (map[string]int64, traffic) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.rows), b.traffic
}

// sampleAll drops the samples so far, and keeps every row from now on.
func (b *bigQuery) sampleAll() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.samples = nil
	b.keepAll = true
}

// sampled returns all the samples after sampleAll, and otherwise a hundred of them at most.
func (b *bigQuery) sampled() []workload.Sample {
	b.mu.Lock()
	defer b.mu.Unlock()
	samples := slices.Clone(b.samples)
	if b.keepAll {
		return samples
	}
	rand.Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
	return samples[:min(len(samples), 100)]
}
