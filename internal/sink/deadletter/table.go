package deadletter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

// tablePartBytes keeps a row far inside BigQuery's limit for a request.
const tablePartBytes = 8_000_000

// The columns' field numbers: those of letterType in order, then every row's metadata.
const (
	pipelineField protowire.Number = iota + 1
	outputField
	errorIDField
	reasonField
	keyField
	valueField
	headersField
	partField
	partsField
	continuesField
	sizeField
	idField
	replayedField
	formatField
	identityField
	clockField
	rowsField
	topicField
	partitionField
	offsetField
	timestampField
	loadTimeField
)

// These columns are missing from some tables, until the next letter or mark adds them.
const identityColumn, clockColumn, rowsColumn = "output_identity", "clock_ms", "unnested_rows"

func field(name string, kind model.Kind, doc string) *model.Field {
	return &model.Field{Name: name, Type: model.Scalar(kind), Doc: doc, Nullable: true}
}

var letterType = &model.Type{Kind: model.Record, Fields: []*model.Field{
	field("pipeline", model.String, "The pipeline that read the record."),
	field("output", model.String, "The output that could not take it."),
	field("error_id", model.String, "The kind of error."),
	field("reason", model.String, "What was wrong."),
	field("message_key", model.Bytes, "The record's key."),
	field("message_value", model.Bytes, "The record's value."),
	{Name: "message_headers", Doc: "The record's headers, in order.", Repeated: true, Type: &model.Type{Kind: model.Record, Fields: []*model.Field{
		field("key", model.String, ""),
		field("value", model.Bytes, ""),
		field("raw_key", model.Bytes, "The key's bytes, where they are not UTF-8."),
	}}},
	field("part", model.Int, "Which part this is, from 1. Join the parts' keys, values and headers in order."),
	field("parts", model.Int, "How many parts the record is in."),
	field("continues_header", model.Bool, "Whether the first header is more of the last one of the part before."),
	field("size", model.Int, "The bytes of the whole record's key, value and headers."),
	field("letter_id", model.String, "The same for every copy and part of a letter, and for its mark."),
	field("replayed", model.Bool, "True in a row that is no letter, but marks one as replayed."),
	field("format", model.Int, "The version of this table's format."),
	field(identityColumn, model.String, "Tells the output from others of its table or topic, whatever their order in the config."),
	field(clockColumn, model.Int, "For an upsert: the latest timestamp in the partition up to this record, which ranks its change."),
	field(rowsColumn, model.String, "If only some of the record's rows are missing: unnest's path, a colon, and their message_index values."),
}}

// Table keeps letters in a BigQuery table, which the first of them creates. It is a Store.
type Table struct {
	table.Fixed
	client *table.Client
}

// NewTable returns a destination for letters, which keeps them for good if retention is 0. It does no I/O.
func NewTable(client *table.Client, name table.Name, retention time.Duration) *Table {
	spec := table.Spec{PartitionColumn: layout.LoadTimeColumn, ClusterBy: []string{"pipeline", "message_topic"}, ExpireAfter: retention}
	return &Table{client: client, Fixed: table.Fixed{
		Table: client.Table(name), Record: letterType, Spec: spec, Metadata: true, Holds: "dead letters", Key: "dead_letters", Refused: fault.DeadLetterRefused,
	}}
}

// Close does nothing, since the client is the caller's.
func (*Table) Close() error { return nil }

// Name returns the table's name.
func (d *Table) Name() string { return d.Table.Name().String() }

// Encode appends a letter's rows, one for each part.
func (*Table) Encode(rows [][]byte, letter Letter) [][]byte {
	for _, e := range entryOf(letter).cutUp(tablePartBytes) {
		rows = append(rows, rowOf(&e))
	}
	return rows
}

// EncodeMark appends a mark's row.
func (*Table) EncodeMark(rows [][]byte, letter Letter, at time.Time) [][]byte {
	return append(rows, rowOf(new(markOf(letter, at))))
}

func rowOf(e *entry) []byte {
	row := make([]byte, 0, len(e.key)+len(e.value)+len(e.Reason)+256)
	row = appendBytes(row, pipelineField, []byte(e.Pipeline))
	row = appendBytes(row, outputField, []byte(e.Output))
	if e.Identity != "" {
		row = appendBytes(row, identityField, []byte(e.Identity))
	}
	if e.Rows != "" {
		row = appendBytes(row, rowsField, []byte(e.Rows))
	}
	if e.Clock != 0 {
		row = appendInt(row, clockField, e.Clock)
	}
	if !e.Replayed || e.discards() {
		row = appendBytes(row, reasonField, []byte(e.Reason))
	}
	if !e.Replayed {
		row = appendBytes(row, errorIDField, []byte(e.ErrorID))
		row = appendBytes(row, keyField, e.key)
		row = appendBytes(row, valueField, e.value)
		for _, header := range e.headers {
			pair := appendBytes(appendBytes(nil, 1, []byte(strings.ToValidUTF8(string(header.Key), "\uFFFD"))), 2, header.Value)
			if !utf8.Valid(header.Key) {
				pair = appendBytes(pair, 3, header.Key)
			}
			row = appendBytes(row, headersField, pair)
		}
		row = appendInt(appendInt(row, partField, int64(e.Part)), partsField, int64(e.Parts))
		row = appendInt(appendBool(row, continuesField, e.Continues), sizeField, e.Size)
	}
	row = appendInt(appendBool(appendBytes(row, idField, []byte(e.ID)), replayedField, e.Replayed), formatField, format)
	row = appendBytes(row, topicField, []byte(e.Topic))
	row = appendInt(appendInt(row, partitionField, int64(e.Partition)), offsetField, e.Offset)
	if e.Timestamp >= 0 {
		row = appendInt(row, timestampField, e.Timestamp*1000)
	}
	return appendInt(row, loadTimeField, e.Time.UnixMicro())
}

func appendBool(row []byte, number protowire.Number, value bool) []byte {
	return appendInt(row, number, int64(protowire.EncodeBool(value)))
}

// appendBytes leaves a nil value out, which makes it NULL.
func appendBytes(row []byte, number protowire.Number, value []byte) []byte {
	if value == nil {
		return row
	}
	return protowire.AppendBytes(protowire.AppendTag(row, number, protowire.BytesType), value)
}

func appendInt(row []byte, number protowire.Number, value int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(row, number, protowire.VarintType), uint64(value))
}

// Write never drops a letter. If the table refuses one, the error is a hold.
func (d *Table) Write(ctx context.Context, rows [][]byte) error {
	err := d.Fixed.Write(ctx, rows)
	if _, rejected := errors.AsType[*worker.Rejection](err); !rejected {
		return err
	}
	return fault.Hold(fault.DeadLetterRefused, fmt.Errorf("table %s refuses a dead letter", d.Name()),
		"remove any length limit from its columns, or name another table under dead_letters")
}
