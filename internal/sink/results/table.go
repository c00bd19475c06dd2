package results

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

// The columns' field numbers: those of rowType in order.
const (
	nameField protowire.Number = iota + 1
	tmstField
	timeField
	kindField
	idField
	groupField
	emittedField
	formatField
	valueField
)

func column(name string, kind model.Kind, doc string) *model.Field {
	return &model.Field{Name: name, Type: model.Scalar(kind), Doc: doc, Nullable: true}
}

var rowType = &model.Type{Kind: model.Record, Fields: []*model.Field{
	column("name", model.String, "The pipeline, check or watched consumer."),
	column("tmst", model.Int, "The time, in epoch milliseconds."),
	column("time", model.Timestamp, "The window's start, or when the reading was taken."),
	column("kind", model.String, "One of profile, failure, check, miss and lag."),
	column("id", model.String, "The same for every copy of a result. The latest emitted one counts."),
	column("consumer_group", model.String, "The consumer group that found it."),
	column("emitted", model.Timestamp, "When weir found it."),
	column("format", model.Int, "The version of the results format."),
	column("value", model.JSON, "What was found."),
}}

// rows is a BigQuery table with a row for each result.
type rows struct {
	table.Fixed
	client *table.Client
}

// NewTable returns a destination that owns client. retention is for a table that it creates, and zero is for good.
func NewTable(client *table.Client, name table.Name, retention time.Duration) Destination {
	spec := table.Spec{PartitionColumn: "emitted", ExpireAfter: retention, ClusterBy: []string{"kind", "name"}}
	return &rows{client: client, Fixed: table.Fixed{
		Table: client.Table(name), Record: rowType, Spec: spec, Holds: "results", Key: "results", Refused: fault.ResultRefused,
	}}
}

func (r *rows) Name() string        { return "table " + r.Table.Name().String() }
func (r *rows) Close() error        { return r.client.Close() }
func (*rows) linger() time.Duration { return time.Second }

func (r *rows) write(ctx context.Context, items []*item) ([]error, error) {
	encoded := make([][]byte, len(items))
	for i, it := range items {
		encoded[i] = rowOf(it)
	}
	err := r.Write(ctx, encoded)
	switch _, rejected := errors.AsType[*worker.Rejection](err); {
	case !rejected:
		return nil, err
	case len(items) > 1: // nothing was stored
		return inHalves(ctx, r.write, items), nil
	}
	// BigQuery's own words may quote the value.
	return []error{refusal(items[0], errors.New("it is too large for a row, or does not fit the columns"),
		"remove any length limit from the table's columns, or make the result smaller")}, nil
}

func rowOf(it *item) (row []byte) {
	text := func(number protowire.Number, value string) {
		row = protowire.AppendString(protowire.AppendTag(row, number, protowire.BytesType), strings.ToValidUTF8(value, "\uFFFD"))
	}
	integer := func(number protowire.Number, value int64) {
		row = protowire.AppendVarint(protowire.AppendTag(row, number, protowire.VarintType), uint64(value))
	}
	text(nameField, it.Name)
	integer(tmstField, it.Time.UnixMilli())
	if year := it.Time.UTC().Year(); year >= 1 && year <= 9999 {
		integer(timeField, it.Time.UnixMicro())
	}
	text(kindField, string(it.Kind))
	text(idField, it.ID)
	if it.group != "" {
		text(groupField, it.group)
	}
	integer(emittedField, it.emitted.UnixMicro())
	integer(formatField, format)
	text(valueField, string(it.Value))
	return row
}
