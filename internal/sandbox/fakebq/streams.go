package fakebq

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"regexp"
	"strings"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/store"
)

const (
	defaultStreamID   = "_default"
	committedLifetime = Duration(3 * 24 * time.Hour)
	bufferedLifetime  = Duration(7 * 24 * time.Hour)
	// streamIDBytes makes ids as long as BigQuery's, for clients that store them in little room.
	streamIDBytes = 42
)

var streamPath = regexp.MustCompile(`^projects/([^/]+)/datasets/([^/]+)/tables/([^/]+)/(?:streams/([^/]+)|_default)$`)

// stream is a created stream.
type stream struct {
	*store.Stream
	// writer is the newest connection to have appended. It displaces older ones.
	writer int64
	last   lastAppend
}

// streamName is a parsed name of a stream.
type streamName struct {
	table schema.TableRef
	id    string
}

func parseStreamName(name string) (streamName, error) {
	m := streamPath.FindStringSubmatch(name)
	if m == nil {
		return streamName{}, invalid("Invalid stream name. Entity: %s", name)
	}
	if strings.Contains(m[3], "$") {
		return streamName{}, unimplemented("partition decorators")
	}
	ref := schema.TableRef{DatasetRef: schema.DatasetRef{Project: m[1], Dataset: m[2]}, Table: m[3]}
	return streamName{ref, cmp.Or(m[4], defaultStreamID)}, nil
}

func (n streamName) isDefault() bool { return n.id == defaultStreamID }

func (n streamName) String() string { return tablePath(n.table) + "/streams/" + n.id }

func tablePath(ref schema.TableRef) string {
	return "projects/" + ref.Project + "/datasets/" + ref.Dataset + "/tables/" + ref.Table
}

// find returns a stream and its table; the default stream is nil. The caller holds s.mu.
func (s *Server) find(name streamName) (*table, *stream, error) {
	t, err := s.writableTable(name.table)
	if err != nil || name.isDefault() {
		return t, nil, err
	}
	st := s.streams[name.String()]
	if st == nil {
		return nil, nil, invalid("Invalid stream name. Entity: %s", name)
	}
	faults := s.faults.get()
	lifetime := committedLifetime
	if st.Buffered {
		lifetime = bufferedLifetime
	}
	if !st.Expired && time.Since(st.Used) > time.Duration(cmp.Or(faults.StreamExpiry, lifetime)) {
		if err := s.endStream(st, true); err != nil {
			return nil, nil, err
		}
	}
	if st.Expired {
		code := codes.NotFound
		if faults.Outcomes.ExpiredStreamInvalid {
			code = codes.InvalidArgument
		}
		return nil, nil, refuse(code, "Stream is not found.").about(st.Name, storagepb.StorageError_STREAM_NOT_FOUND)
	}
	return t, st, nil
}

func (s *Server) endStream(st *stream, expire bool) error {
	next := *st.Stream
	next.Finalized = true
	next.Expired = st.Expired || expire
	return s.store.SaveStream(st.Stream, next)
}

func (s *Server) endStreams(match func(*stream) bool, expire bool) (ended int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, st := range s.streams {
		if !match(st) || st.Expired || st.Finalized && !expire {
			continue
		}
		if err := s.endStream(st, expire); err != nil {
			return ended, err
		}
		ended++
	}
	return ended, nil
}

// ExpireStreams expires the created streams of a table ("" for all), and says how many.
func (s *Server) ExpireStreams(table string) (int, error) { return s.endStreams(ofTable(table), true) }

// FinalizeStreams finalizes the created streams of a table ("" for all), and says how many.
func (s *Server) FinalizeStreams(table string) (int, error) {
	return s.endStreams(ofTable(table), false)
}

func ofTable(table string) func(*stream) bool {
	return func(st *stream) bool {
		name, err := parseStreamName(st.Name)
		return err == nil && (table == "" || name.table.Is(table))
	}
}

func finalizedError(st *stream) *apiError {
	return invalid("Stream has been finalized and cannot be appended or flushed.").about(st.Name, storagepb.StorageError_STREAM_FINALIZED)
}

// writeService serves the Storage Write API.
type writeService struct {
	storagepb.UnimplementedBigQueryWriteServer
	s *Server
}

// unary runs work on the named stream, under the faults and s.mu.
func unary[Response any](ctx context.Context, s *Server, call Call, path string, work func(*table, *stream) (*Response, error)) (response *Response, err error) {
	name, err := parseStreamName(path)
	if err == nil {
		err = s.guard(ctx, call, name.table, name.String(), func() error {
			s.mu.Lock()
			defer s.mu.Unlock()
			t, st, err := s.find(name)
			if err == nil {
				response, err = work(t, st)
			}
			return err
		})
	}
	if err != nil {
		return nil, asAPIError(err).status(s.faults.get().Outcomes).Err()
	}
	return response, nil
}

func (w writeService) CreateWriteStream(ctx context.Context, req *storagepb.CreateWriteStreamRequest) (*storagepb.WriteStream, error) {
	return unary(ctx, w.s, CallCreateStream, req.GetParent()+"/streams/"+defaultStreamID, func(t *table, _ *stream) (*storagepb.WriteStream, error) {
		kind := req.GetWriteStream().GetType()
		switch {
		case kind == storagepb.WriteStream_PENDING:
			return nil, unimplemented("PENDING streams")
		case kind != storagepb.WriteStream_COMMITTED && kind != storagepb.WriteStream_BUFFERED:
			return nil, invalid("The stream's type must be specified.")
		case len(t.Resource.Schema.Fields) == 0:
			return nil, invalid("The destination table has no schema.")
		}
		if err := w.s.limitStreams(t); err != nil {
			return nil, err
		}
		id := make([]byte, streamIDBytes)
		now := time.Now()
		_, _ = rand.Read(id) // never fails
		st := &stream{Stream: new(store.Stream)}
		if err := w.s.store.SaveStream(st.Stream, store.Stream{
			Name:    streamName{t.Resource.Ref, base64.RawURLEncoding.EncodeToString(id)}.String(),
			TableID: t.ID, Buffered: kind == storagepb.WriteStream_BUFFERED, Created: now, Used: now,
		}); err != nil {
			return nil, err
		}
		w.s.streams[st.Name] = st
		w.s.stats.StreamsCreated++
		return describe(t, st, true), nil
	})
}

func (w writeService) GetWriteStream(ctx context.Context, req *storagepb.GetWriteStreamRequest) (*storagepb.WriteStream, error) {
	return unary(ctx, w.s, CallGetStream, req.GetName(), func(t *table, st *stream) (*storagepb.WriteStream, error) {
		return describe(t, st, req.GetView() == storagepb.WriteStreamView_FULL), nil
	})
}

func describe(t *table, st *stream, withSchema bool) *storagepb.WriteStream {
	out := &storagepb.WriteStream{
		Name:       streamName{t.Resource.Ref, defaultStreamID}.String(),
		Type:       storagepb.WriteStream_COMMITTED,
		CreateTime: timestamppb.New(time.UnixMilli(int64(t.Resource.Created))),
		WriteMode:  storagepb.WriteStream_INSERT,
		Location:   t.location(),
	}
	if st != nil {
		out.Name = st.Name
		out.CreateTime = timestamppb.New(st.Created)
	}
	if st != nil && st.Buffered {
		out.Type = storagepb.WriteStream_BUFFERED
	} else {
		out.CommitTime = out.GetCreateTime()
	}
	if withSchema {
		out.TableSchema = storageSchema(t.Resource.Schema.Fields)
	}
	return out
}

func (w writeService) FlushRows(ctx context.Context, req *storagepb.FlushRowsRequest) (*storagepb.FlushRowsResponse, error) {
	return unary(ctx, w.s, CallFlush, req.GetWriteStream(), func(t *table, st *stream) (*storagepb.FlushRowsResponse, error) {
		offset := req.GetOffset().GetValue()
		outcomes := w.s.faults.get().Outcomes
		switch {
		case st == nil || !st.Buffered:
			return nil, invalid("FlushRows is only supported on BUFFERED streams.").about(req.GetWriteStream(), storagepb.StorageError_INVALID_STREAM_TYPE)
		case st.Finalized:
			return nil, finalizedError(st)
		case req.GetOffset() == nil || offset < 0:
			return nil, invalid("FlushRows needs an offset that is not negative.")
		case offset >= st.End:
			return nil, refuse(codes.OutOfRange, "Offset %d is beyond the end of the stream.", offset).about(st.Name, storagepb.StorageError_OFFSET_OUT_OF_RANGE)
		case offset == st.Flushed-1 && outcomes.RepeatedFlushAlreadyExists, offset < st.Flushed-1 && !outcomes.LowerFlushOK:
			return nil, refuse(codes.AlreadyExists, "Offset %d is already flushed.", offset).about(st.Name, storagepb.StorageError_OFFSET_ALREADY_EXISTS)
		}
		st.Used = time.Now()
		if err := w.s.store.Flush(t.Table, st.Stream, offset+1); err != nil {
			return nil, err
		}
		w.s.stats.Flushes++
		return &storagepb.FlushRowsResponse{Offset: st.Flushed - 1}, nil
	})
}

func (w writeService) FinalizeWriteStream(ctx context.Context, req *storagepb.FinalizeWriteStreamRequest) (*storagepb.FinalizeWriteStreamResponse, error) {
	return unary(ctx, w.s, CallFinalize, req.GetName(), func(_ *table, st *stream) (*storagepb.FinalizeWriteStreamResponse, error) {
		outcomes := w.s.faults.get().Outcomes
		switch {
		case st == nil:
			return nil, invalid("The default stream cannot be finalized.").about(req.GetName(), storagepb.StorageError_INVALID_STREAM_TYPE)
		case st.Finalized && outcomes.SecondFinalizeFails:
			return nil, finalizedError(st)
		case !st.Finalized:
			if err := w.s.endStream(st, false); err != nil {
				return nil, err
			}
			w.s.stats.StreamsFinalized++
		}
		if st.Buffered && outcomes.FinalizeCountsFlushed {
			return &storagepb.FinalizeWriteStreamResponse{RowCount: st.Flushed}, nil
		}
		return &storagepb.FinalizeWriteStreamResponse{RowCount: st.End}, nil
	})
}
