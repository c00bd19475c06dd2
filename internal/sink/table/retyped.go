package table

import (
	"context"
	"errors"
	"strings"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"

	"github.com/weir/weir/internal/record/layout"
)

// typesHoldFor is how long a link relies on a table's types. BigQuery changes one only hours after the last append.
const typesHoldFor = 10 * time.Minute

var errRetyped = errors.New("a column has another type than its rows were made for")

// lookalikes are the types that are sent as a bare number or as bytes, so BigQuery would accept
// one's values as another's. A NUMERIC 1 that is read as a BIGNUMERIC is 1e-29.
var lookalikes = map[layout.Type]bool{
	layout.Bool: true, layout.Int64: true, layout.Numeric: true, layout.BigNumeric: true, layout.Bytes: true,
	layout.Timestamp: true, layout.DateTime: true, layout.Date: true, layout.Time: true,
}

// checkTypes asks the Write API for the table's column types, before the link first carries a stream's rows and then
// from time to time. If a type had changed, appends would still succeed, and store wrong values.
func (l *link) checkTypes(ctx context.Context, stream *Stream) error {
	l.mu.Lock()
	last := l.checked[stream.table]
	l.mu.Unlock()
	if last.stream == stream && time.Since(last.at) < l.client.typesHoldFor {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	described, err := l.client.storage.GetWriteStream(ctx, &storagepb.GetWriteStreamRequest{Name: l.pathOf(stream), View: storagepb.WriteStreamView_FULL}, noRetries)
	if err != nil {
		return err
	}
	if misreads(described.GetTableSchema().GetFields(), stream.layout.Columns) {
		return errRetyped
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checked[stream.table] = typeCheck{stream, time.Now()}
	return nil
}

// typeCheck is when a layout was last found to have its table's types.
type typeCheck struct {
	stream *Stream
	at     time.Time
}

func misreads(fields []*storagepb.TableFieldSchema, written []*layout.Column) bool {
	positions := layout.Positions(written)
	for _, field := range fields {
		i, isWritten := positions[strings.ToLower(field.GetName())]
		if !isWritten {
			continue
		}
		column := written[i]
		read := layout.Type(field.GetType().String())
		if (read != column.Type && lookalikes[read] && lookalikes[column.Type]) || misreads(field.GetFields(), column.Fields) {
			return true
		}
	}
	return false
}
