package fakebq

import (
	"cmp"
	"context"
	"strings"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/store"
)

// maxRequestBytes reads "under 20 MB" the stricter way.
const maxRequestBytes = 20_000_000

// connection is what one AppendRows call remembers between requests.
type connection struct {
	s  *Server
	id int64
	// routed says that its header names a stream.
	routed bool
	// location is set once the connection counts against that location's quota.
	location  string
	busyUntil time.Time

	stream      streamName
	descriptor  *descriptorpb.DescriptorProto
	multiplexed bool
	mode        writeMode
	missing     storagepb.AppendRowsRequest_MissingValueInterpretation
	// refused is why the descriptor is no good. It lasts until one is sent again.
	refused  error
	bindings map[streamName]*binding
}

func (c *connection) handle(ctx context.Context, req *storagepb.AppendRowsRequest, size int) (response *storagepb.AppendRowsResponse, err error) {
	if err := c.route(req); err != nil {
		return nil, asAPIError(err).via(RPCLevel)
	}
	err = c.s.guard(ctx, CallAppend, c.stream.table, c.stream.String(), func() (err error) {
		if size >= maxRequestBytes {
			return invalid("The AppendRows request is too large: %d bytes, and it must be under %d.", size, maxRequestBytes)
		}
		response, err = c.append(req, size)
		return err
	})
	return response, err
}

// route takes in the request's stream name and descriptor.
func (c *connection) route(req *storagepb.AppendRowsRequest) error {
	if req.GetArrowRows() != nil {
		return unimplemented("Arrow rows")
	}
	c.missing = cmp.Or(req.GetDefaultMissingValueInterpretation(), c.missing)
	first := c.descriptor == nil
	descriptor := req.GetProtoRows().GetWriterSchema().GetProtoDescriptor()
	if req.GetWriteStream() == "" {
		switch {
		case first:
			return invalid("The first request of a connection must set write_stream.")
		case c.multiplexed:
			return invalid("Once a connection has switched tables, every request must set write_stream.")
		case c.stream.isDefault() && descriptor != nil && !proto.Equal(descriptor, c.descriptor):
			return invalid("A request that changes writer_schema must set write_stream.")
		}
		return nil
	}
	name, err := parseStreamName(req.GetWriteStream())
	if err != nil {
		return err
	}
	switched := !first && name != c.stream
	switch {
	case switched && (!name.isDefault() || !c.stream.isDefault()):
		return invalid("Only default streams can share a connection.")
	case switched && !c.s.sameLocation(name.table, c.stream.table):
		return invalid("Tables that share a connection must be in one location.")
	case (first || switched) && descriptor == nil:
		return invalid("The first request for a stream must set writer_schema.")
	}
	c.stream = name
	c.multiplexed = c.multiplexed || switched
	// A created stream ignores every descriptor but the connection's first.
	if descriptor != nil && (first || name.isDefault()) {
		c.descriptor = descriptor
		c.refused = nil
	}
	return nil
}

func (s *Server) sameLocation(a, b schema.TableRef) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	x := s.datasets[a.DatasetRef]
	y := s.datasets[b.DatasetRef]
	return x == nil || y == nil || strings.EqualFold(x.Location, y.Location)
}

func (c *connection) append(req *storagepb.AppendRowsRequest, size int) (*storagepb.AppendRowsResponse, error) {
	c.s.mu.Lock()
	t, _, err := c.admit(req)
	if err == nil {
		err = c.s.limitThroughput(t, size)
	}
	if err != nil {
		c.s.mu.Unlock()
		return nil, err
	}
	resource := t.Resource
	accepted := t.acceptedSchema()
	c.s.mu.Unlock()

	faults := c.s.faults.get()
	b, err := c.bind(accepted, faults.Outcomes)
	if err != nil {
		return nil, err
	}
	decoded, err := c.decode(req, b, resource, faults.Outcomes)
	if err != nil {
		return nil, err
	}

	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	// The table or the stream may have moved on while the rows were decoded.
	t, st, err := c.admit(req)
	if err != nil {
		return nil, err
	}
	result := new(storagepb.AppendRowsResponse_AppendResult)
	if st != nil && req.GetOffset() != nil {
		result.Offset = wrapperspb.Int64(st.End)
	}
	if c.mode == upsertMode && decoded.hasChanges() {
		err = c.applyChanges(t, decoded, faults)
	} else {
		err = c.insertRows(t, st, decoded, faults)
	}
	if err != nil {
		return nil, err
	}
	c.s.stats.Rows += int64(len(decoded.rows))
	return &storagepb.AppendRowsResponse{
		Response:      &storagepb.AppendRowsResponse_AppendResult_{AppendResult: result},
		UpdatedSchema: b.news(t),
		WriteStream:   c.stream.String(),
	}, nil
}

// insertRows stores a request of plain rows. The caller holds s.mu.
func (c *connection) insertRows(t *table, st *stream, d *decodedRows, faults Faults) error {
	batch := store.Batch{Rows: d.rows, NewPartitions: d.claimPartitions(t.Partitions)}
	if err := d.refusal(c.stream, faults); err != nil {
		return err
	}
	for i, expired := range d.expired {
		if expired {
			batch.Rows[i] = nil
		}
	}
	var stored *store.Stream
	if st != nil {
		stored = st.Stream
		st.Used = time.Now()
		st.last = lastAppend{connection: c.id, offset: st.End, at: st.Used}
	}
	return c.s.store.Append(t.Table, stored, batch)
}

// admit checks all but the rows. The caller holds s.mu.
func (c *connection) admit(req *storagepb.AppendRowsRequest) (*table, *stream, error) {
	t, st, err := c.s.find(c.stream)
	if err != nil {
		return nil, nil, err
	}
	if !c.routed && t.location() != "us" && c.s.faults.get().Outcomes.RoutingHeaderRequired {
		return nil, nil, tableNotFound(c.stream.table).via(RPCLevel)
	}
	if err := c.s.limitConnections(c, t); err != nil {
		return nil, nil, err
	}
	if b := c.bindings[c.stream]; b == nil {
		c.bindings[c.stream] = &binding{tableID: t.ID, announced: storageSchema(t.Resource.Schema.Fields)}
	} else if b.tableID != t.ID {
		return nil, nil, tableNotFound(c.stream.table).via(RPCLevel) // dropped under this connection
	}
	offset := req.GetOffset()
	switch {
	case len(t.Resource.Schema.Fields) == 0:
		err = invalid("The destination table has no schema.")
	case len(req.GetProtoRows().GetRows().GetSerializedRows()) == 0:
		err = invalid("Rows must be specified.")
	case st == nil && offset != nil:
		err = invalid("An offset cannot be specified for the default stream.")
	case st == nil:
	case st.Finalized:
		err = finalizedError(st)
	case st.writer > c.id:
		err = refuse(codes.Aborted, "A newer connection is writing to the stream. Entity: %s", st.Name).via(RPCLevel)
	default:
		st.writer = c.id
		err = c.checkOffset(st, offset)
	}
	return t, st, err
}
