package row

import (
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/value"
)

// A partition is named by a prefix of its rows' ISO times, so names compare as times do.
var partitionNameLength = map[string]int{
	"YEAR": len("2006"), "MONTH": len("2006-01"), "DAY": len("2006-01-02"), "HOUR": len("2006-01-02T15"),
}

// ErrTooManyPartitions is the fault of a row that needs a partition past the cap.
var ErrTooManyPartitions error = undocumented{fmt.Errorf("the table already has %d partitions", schema.MaxPartitions)}

var errWindow = undocumented{errors.New("the value is outside the allowed bounds: you can only stream to a date range within 10 years in the past and 1 year in the future")}

// Partitioner places rows in the partitions of a table's time column, at one moment.
type Partitioner struct {
	column            int
	name              string
	nameLength        int
	firstDay, lastDay string
	oldestAlive       string
}

// NewPartitioner returns nil for a table that no time column partitions. With
// narrow set, the window is the 1,825 and 366 days that older errors report.
func NewPartitioner(t *schema.Table, now time.Time, narrow bool) *Partitioner {
	spec := t.TimePartitioning
	if spec == nil || spec.Field == "" {
		return nil
	}
	now = now.UTC()
	first := now.AddDate(-10, 0, 0)
	last := now.AddDate(1, 0, 0)
	if narrow {
		first = now.AddDate(0, 0, -1825)
		last = now.AddDate(0, 0, 366)
	}
	p := &Partitioner{
		column: schema.Find(t.Schema.Fields, spec.Field), name: spec.Field, nameLength: partitionNameLength[spec.Type],
		firstDay: first.Format(value.DateLayout), lastDay: last.Format(value.DateLayout),
	}
	if horizon := now.UnixMilli() - int64(spec.ExpirationMs); spec.ExpirationMs > 0 && horizon > 0 {
		p.oldestAlive = time.UnixMilli(horizon).UTC().Format(value.DateTimeLayout)[:p.nameLength]
	}
	return p
}

// OpenWindow makes p take a row of any date.
func (p *Partitioner) OpenWindow() {
	p.firstDay = "0001-01-01"
	p.lastDay = "9999-12-31"
}

// Place returns the row's partition ("" for NULL), and whether that has expired.
func (p *Partitioner) Place(values []any) (partition string, expired bool, err error) {
	text, ok := values[p.column].(string)
	if !ok {
		return "", false, nil
	}
	if day := text[:len(value.DateLayout)]; day < p.firstDay || day > p.lastDay {
		return "", false, &Error{Path: p.name, Cause: errWindow}
	}
	partition = text[:p.nameLength]
	return partition, partition < p.oldestAlive, nil
}
