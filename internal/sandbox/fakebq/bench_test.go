package fakebq_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const (
	// smallRow is an id and a name, with the five columns that the sink adds.
	smallRow = "INT64 STRING STRING INT64 INT64 TIMESTAMP TIMESTAMP"
	mixedRow = "INT64 INT64 INT64 INT64 INT64 BOOL TIMESTAMP TIMESTAMP DATE STRING STRING STRING STRING STRING NUMERIC"
)

// load returns the REST fields for columns of the given types, and rows that fill them.
func load(types string, rows int) (fields string, data *storagepb.AppendRowsRequest_ProtoRows) {
	var columns []string
	var row []byte
	descriptor := &descriptorpb.DescriptorProto{Name: new("Row")}
	for i, columnType := range strings.Fields(types) {
		name := fmt.Sprint("c", i)
		number := protowire.Number(i + 1)
		kind := descriptorpb.FieldDescriptorProto_TYPE_INT64
		switch columnType {
		case "STRING", "NUMERIC":
			kind = descriptorpb.FieldDescriptorProto_TYPE_STRING
			if columnType == "NUMERIC" {
				kind = descriptorpb.FieldDescriptorProto_TYPE_BYTES
			}
			row = protowire.AppendString(protowire.AppendTag(row, number, protowire.BytesType), "twelve bytes")
		default:
			row = protowire.AppendVarint(protowire.AppendTag(row, number, protowire.VarintType), 20_000)
		}
		columns = append(columns, fmt.Sprintf(`{"name": %q, "type": %q}`, name, columnType))
		descriptor.Field = append(descriptor.Field, &descriptorpb.FieldDescriptorProto{
			Name: &name, Number: new(int32(number)), Type: &kind, Label: descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum(),
		})
	}
	data = &storagepb.AppendRowsRequest_ProtoRows{ProtoRows: &storagepb.AppendRowsRequest_ProtoData{
		WriterSchema: &storagepb.ProtoSchema{ProtoDescriptor: descriptor}, Rows: new(storagepb.ProtoRows),
	}}
	for range rows {
		data.ProtoRows.Rows.SerializedRows = append(data.ProtoRows.Rows.SerializedRows, row)
	}
	return strings.Join(columns, ","), data
}

// BenchmarkAppend sends one request at a time on one connection, to each table in turn.
func BenchmarkAppend(b *testing.B) {
	for _, c := range []struct {
		name, types  string
		tables, rows int
		buffered     bool
	}{
		{"7 columns", smallRow, 1, 5000, false},
		{"15 columns", mixedRow, 1, 5000, false},
		{"7 columns buffered", smallRow, 1, 5000, true},
		{"500 tables", smallRow, 500, 10, false},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := start(b, b.TempDir())
			fields, data := load(c.types, c.rows)
			var streams []string
			for i := range c.tables {
				createTable(b, s, fmt.Sprint("t", i), fields)
				streams = append(streams, fmt.Sprintf("projects/p/datasets/d/tables/t%d/streams/_default", i))
			}
			conn, err := grpc.NewClient(s.GRPCAddr(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
			must(b, err)
			defer conn.Close()
			client := storagepb.NewBigQueryWriteClient(conn)
			if c.buffered {
				stream, err := client.CreateWriteStream(b.Context(), &storagepb.CreateWriteStreamRequest{
					Parent: "projects/p/datasets/d/tables/t0", WriteStream: &storagepb.WriteStream{Type: storagepb.WriteStream_BUFFERED},
				})
				must(b, err)
				streams[0] = stream.GetName()
			}
			rpc, err := client.AppendRows(b.Context())
			must(b, err)

			for sent := 1; b.Loop(); sent++ {
				must(b, rpc.Send(&storagepb.AppendRowsRequest{WriteStream: streams[sent%c.tables], Rows: data}))
				response, err := rpc.Recv()
				must(b, err)
				if response.GetError() != nil {
					b.Fatal(response.GetError())
				}
				if c.buffered {
					_, err := client.FlushRows(b.Context(), &storagepb.FlushRowsRequest{WriteStream: streams[0], Offset: wrapperspb.Int64(int64(sent*c.rows - 1))})
					must(b, err)
				}
			}
			b.ReportMetric(float64(s.Stats().Rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

// BenchmarkChanges sends 100,000 changes to 20,000 keys, a tenth of them deletes, to a new table.
func BenchmarkChanges(b *testing.B) {
	const changes, keys, perRequest = 100_000, 20_000, 5000
	fields, data := load(smallRow, 1)
	descriptor := data.ProtoRows.GetWriterSchema().GetProtoDescriptor()
	for i, name := range []string{"id", "_CHANGE_TYPE", "_CHANGE_SEQUENCE_NUMBER"} {
		descriptor.Field = append(descriptor.Field, &descriptorpb.FieldDescriptorProto{
			Name: &name, Number: new(int32(100 + i)), Type: descriptorpb.FieldDescriptorProto_TYPE_STRING.Enum(), Label: descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum(),
		})
	}
	random := rand.New(rand.NewPCG(1, 2))
	rows := make([][]byte, changes)
	for n := range rows {
		kind := "UPSERT"
		if n%10 == 0 {
			kind = "DELETE"
		}
		rows[n] = slices.Clone(data.ProtoRows.GetRows().GetSerializedRows()[0])
		for i, text := range []string{fmt.Sprint(random.IntN(keys)), kind, fmt.Sprintf("%X", n)} {
			rows[n] = protowire.AppendString(protowire.AppendTag(rows[n], protowire.Number(100+i), protowire.BytesType), text)
		}
	}
	for b.Loop() {
		s := start(b, b.TempDir())
		createTable(b, s, "t", fields+`,{"name": "id", "type": "STRING"}`)
		post(b, s, "PATCH", "/datasets/d/tables/t", `{"tableConstraints": {"primaryKey": {"columns": ["id"]}}}`)
		conn, err := grpc.NewClient(s.GRPCAddr(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
		must(b, err)
		rpc, err := storagepb.NewBigQueryWriteClient(conn).AppendRows(b.Context())
		must(b, err)
		for data.ProtoRows.Rows.SerializedRows = range slices.Chunk(rows, perRequest) {
			must(b, rpc.Send(&storagepb.AppendRowsRequest{WriteStream: "projects/p/datasets/d/tables/t/streams/_default", Rows: data}))
			response, err := rpc.Recv()
			must(b, err)
			if response.GetError() != nil {
				b.Fatal(response.GetError())
			}
		}
		must(b, conn.Close())
	}
}
