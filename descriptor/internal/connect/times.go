package connect

import (
	"bytes"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/record/timetext"
)

// Count is a time of the given kind, held as an integer of units since the epoch
// or since midnight. A Date counts in Day; nanoseconds are floored.
func Count(kind model.Kind, unit time.Duration) *Logical {
	least := int64(model.MinMicros)
	most := int64(model.MaxMicros)
	outOfRange := fault.Record(fault.InvalidValue, "the %s is outside the years 1 to 9999", kind)
	factor := max(1, unit.Microseconds())
	switch kind {
	case model.Date:
		least = model.MinDay
		most = model.MaxDay
		factor = 1
	case model.Time:
		least = 0
		most = model.MicrosPerDay - 1
		outOfRange = fault.Record(fault.InvalidValue, "the time of day is outside 00:00:00 to 23:59:59")
	}
	// The bounds are in units, so that the check comes before a product could overflow.
	least /= factor
	most /= factor
	var scaling *Scaling
	if unit != time.Nanosecond {
		scaling = &Scaling{Kind: kind, Least: least, Most: most, Factor: factor}
	}
	return &Logical{Type: model.Scalar(kind), Scaling: scaling, convert: func(_ *tape.Tape, cell tape.Cell) (tape.Cell, error) {
		count := cell.Int()
		if unit == time.Nanosecond {
			count, _ = model.FloorDiv(count, 1000)
		}
		if count < least || count > most {
			return tape.Cell{}, outOfRange
		}
		return tape.Signed(kind, count*factor), nil
	}}
}

// iso is a time of the given kind, held as ISO 8601 text.
func iso(kind model.Kind) *Logical {
	malformed := fault.Record(fault.InvalidValue, "the text is not an ISO 8601 %s that BigQuery can hold", kind)
	return &Logical{Type: model.Scalar(kind), convert: func(t *tape.Tape, cell tape.Cell) (tape.Cell, error) {
		// Debezium ends even dates and times of day with a Z. Text with no zone is in UTC too.
		micros, found := timetext.Parse(bytes.TrimSuffix(t.Bytes(cell), []byte("Z")))
		if found == model.DateTime {
			found = model.Timestamp
		}
		if found != kind {
			return tape.Cell{}, malformed
		}
		if kind == model.Date {
			return tape.Signed(kind, micros/model.MicrosPerDay), nil
		}
		return tape.Signed(kind, micros), nil
	}}
}
