package layout

import "github.com/weir/weir/internal/record/model"

// RescuedColumn holds, as JSON, a row's data that has no other column.
const RescuedColumn = "weir_rescued"

// LoadTimeColumn is the metadata column that partitions a table by default.
const LoadTimeColumn = "load_time"

// IndexColumn numbers the rows of a record that is unnested.
const IndexColumn = "message_index"

// LoadTimeDescription tells that column from a person's column of the same name.
const LoadTimeDescription = "When weir made this row."

// The cells of the frame that says where a record came from.
const (
	TopicCell = iota
	PartitionCell
	OffsetCell
	TimestampCell
	LoadTimeCell
	KeyCell
	HeadersCell
	OpCell
	ChangeTimeCell
	PositionCell
	SourceCell
	UnsentCell
	IndexCell
	MetadataCells
)

var metadataFields = [MetadataCells]*model.Field{
	TopicCell:     {Name: "message_topic", Type: model.Scalar(model.String), Doc: "The Kafka topic of the record."},
	PartitionCell: {Name: "message_partition", Type: model.Scalar(model.Int), Doc: "The Kafka partition of the record."},
	OffsetCell:    {Name: "message_offset", Type: model.Scalar(model.Int), Doc: "The record's offset in its partition."},
	TimestampCell: {Name: "message_timestamp", Type: model.Scalar(model.Timestamp), Nullable: true, Doc: "The record's Kafka timestamp."},
	LoadTimeCell:  {Name: LoadTimeColumn, Type: model.Scalar(model.Timestamp), Doc: LoadTimeDescription},
	IndexCell:     {Name: IndexColumn, Type: model.Scalar(model.Int), Doc: "The row's place among those of its record, from 0."},
	KeyCell:       {Name: "message_key", Type: model.Scalar(model.Bytes), Nullable: true, Doc: "The record's key."},
	HeadersCell: {Name: "message_headers", Repeated: true, Doc: "The record's headers, in order.", Type: &model.Type{
		Kind: model.Record,
		Fields: []*model.Field{
			{Name: "key", Type: model.Scalar(model.String)},
			{Name: "value", Type: model.Scalar(model.Bytes), Nullable: true},
		},
	}},
	OpCell:         {Name: "change_op", Type: model.Scalar(model.String), Doc: "What was done: create, update, delete, read (by a snapshot) or truncate."},
	ChangeTimeCell: {Name: "change_time", Type: model.Scalar(model.Timestamp), Nullable: true, Doc: "When the database made the change."},
	PositionCell:   {Name: "change_position", Type: model.Scalar(model.String), Nullable: true, Doc: "Where the change is in the database's log."},
	SourceCell:     {Name: "change_source", Type: model.Scalar(model.JSON), Nullable: true, Doc: "All that the event says of where it came from."},
	UnsentCell:     {Name: "change_unsent", Type: model.Scalar(model.String), Repeated: true, Doc: "The fields that are NULL because the database did not send them."},
}

// Metadata shapes the columns that say where a row came from.
type Metadata struct {
	// Namespace, if set, names a RECORD that holds them.
	Namespace    string
	Key, Headers bool
	// Index says that a record can have several rows.
	Index bool
	// Changes says that the records are a database's change events, and ChangeLog that each has a row.
	Changes, ChangeLog bool
}

// cells lists the metadata frame's cells that become columns.
func (m Metadata) cells() []int {
	cells := []int{TopicCell, PartitionCell, OffsetCell, TimestampCell, LoadTimeCell}
	if m.Index {
		cells = append(cells, IndexCell)
	}
	if m.Key {
		cells = append(cells, KeyCell)
	}
	if m.Headers {
		cells = append(cells, HeadersCell)
	}
	if m.Changes {
		cells = append(cells, OpCell, ChangeTimeCell, PositionCell)
	}
	if m.ChangeLog {
		cells = append(cells, SourceCell, UnsentCell)
	}
	return cells
}

// cellsFor is like cells, but keeps Beast's order for a record in Beast's layout, because SELECT * shows the order.
func (m Metadata) cellsFor(record *model.Type) []int {
	cells := m.cells()
	if record.AsBeast {
		copy(cells, []int{OffsetCell, TopicCell, LoadTimeCell, TimestampCell, PartitionCell})
	}
	return cells
}

// reserved lists the top-level names that no field of a record may take.
func (m Metadata) reserved() []string {
	if m.Namespace != "" {
		return []string{RescuedColumn, m.Namespace}
	}
	names := []string{RescuedColumn}
	for _, cell := range m.cells() {
		names = append(names, metadataFields[cell].Name)
	}
	return names
}
