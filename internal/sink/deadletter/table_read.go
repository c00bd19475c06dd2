package deadletter

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/raw"
)

// The columns that a query asks for, in the order in which entryInRow takes them.
const (
	labelColumns = "format, letter_id, replayed, pipeline, output, message_topic, load_time" +
		", message_partition, message_offset, message_timestamp, error_id, reason, size, part, parts, continues_header"
	byteColumns = ", message_key, message_value, message_headers"
)

// Read runs two queries: for the letters, which prunes the table's partitions, and for the marks.
func (d *Table) Read(ctx context.Context, filter Filter, each func(Letter) error) error {
	return read(ctx, d.scan, filter, each)
}

func (d *Table) scan(ctx context.Context, filter Filter, add func(entry) error) error {
	present, exists, err := d.Table.Columns(ctx)
	if err != nil || !exists {
		return err
	}
	name, err := d.Table.Name().SQL()
	if err != nil {
		return err
	}
	where := " FROM " + name + " WHERE pipeline = @pipeline"
	params := map[string]any{"pipeline": filter.Pipeline}
	narrow := func(given bool, condition, param string, value any) {
		if given {
			where = where + " AND " + condition + " @" + param
			params[param] = value
		}
	}
	query := func(sql string) error {
		return d.client.Query(ctx, d.Table.Name().Project, sql, params, func(row []any) error {
			e := entryInRow(row)
			if err := e.check(); err != nil {
				return fmt.Errorf("the row for %s/%d offset %d in table %s: %w", e.Topic, e.Partition, e.Offset, d.Name(), err)
			}
			return add(e)
		})
	}

	later := []string{identityColumn, clockColumn, rowsColumn}
	for i, column := range later {
		if layout.Find(present, column) == nil {
			later[i] = "0" // which is taken as the zero value of any type
		}
	}
	columns := labelColumns + ", " + strings.Join(later, ", ")
	narrow(filter.Topic != "", "message_topic =", "topic", filter.Topic)
	if err := query("SELECT " + columns + where + " AND replayed"); err != nil {
		return err
	}
	narrow(filter.ErrorID != "", "error_id =", "error_id", string(filter.ErrorID))
	// The query's bounds are rounded outwards to whole microseconds. The exact filter is applied to the rows that come back.
	narrow(!filter.From.IsZero(), "load_time >=", "since", filter.From)
	narrow(!filter.To.IsZero(), "load_time <", "until", filter.To.Add(time.Microsecond))
	if filter.Bytes {
		columns += byteColumns
	}
	return query("SELECT " + columns + where + " AND NOT replayed")
}

// cells are a row's values that have yet to be taken.
type cells []any

// take returns the next value, or the zero value for NULL and for a column that was not asked for.
func take[T any](c *cells) (value T) {
	if len(*c) > 0 {
		value, _ = (*c)[0].(T)
		*c = (*c)[1:]
	}
	return value
}

func entryInRow(row cells) (e entry) {
	c := &row
	e.Format = int(take[int64](c))
	e.ID = take[string](c)
	e.Replayed = take[bool](c)
	e.Pipeline = take[string](c)
	e.Output = take[string](c)
	e.Topic = take[string](c)
	e.Time = take[time.Time](c)
	e.Partition = int32(take[int64](c))
	e.Offset = take[int64](c)
	e.Timestamp = -1
	if at := take[time.Time](c); !at.IsZero() {
		e.Timestamp = at.UnixMilli()
	}
	e.ErrorID = fault.ID(take[string](c))
	e.Reason = take[string](c)
	e.Size = take[int64](c)
	e.Part = int(take[int64](c))
	e.Parts = int(take[int64](c))
	e.Continues = take[bool](c)
	e.Identity = take[string](c)
	e.Clock = take[int64](c)
	e.Rows = Rows(take[string](c))
	e.key = take[[]byte](c)
	e.value = take[[]byte](c)
	for headers := cells(take[[]any](c)); len(headers) > 0; {
		fields := cells(take[[]any](&headers))
		header := raw.Header{Key: []byte(take[string](&fields)), Value: take[[]byte](&fields)}
		if raw := take[[]byte](&fields); raw != nil {
			header.Key = raw
		}
		e.headers = append(e.headers, header)
	}
	return e
}
