package connect

import (
	"bytes"
	"strconv"
	"time"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/record/timetext"
)

// Count is a time of the given kind, held as an integer of units since the epoch
// or since midnight. A Date counts in Day; nanoseconds are floored. One out of range becomes its text.
func Count(kind model.Kind, unit time.Duration) *Logical {
	least := int64(model.MinMicros)
	most := int64(model.MaxMicros)
	factor := max(1, unit.Microseconds())
	switch kind {
	case model.Date:
		least = model.MinDay
		most = model.MaxDay
		factor = 1
	case model.Time:
		least = 0
		most = model.MicrosPerDay - 1
	}
	// The bounds are in units, so that the check comes before a product could overflow.
	least /= factor
	most /= factor
	var scaling *Scaling
	if unit != time.Nanosecond {
		scaling = &Scaling{Kind: kind, Least: least, Most: most, Factor: factor}
	}
	return &Logical{Type: model.Scalar(kind), Scaling: scaling, Convert: func(t *tape.Tape, cell tape.Cell) (tape.Cell, error) {
		count := cell.Int()
		if unit == time.Nanosecond {
			count, _ = model.FloorDiv(count, 1000)
		}
		if count < least || count > most {
			return t.Keep(model.String, appendCount(t.Scratch(), kind, count, factor)), nil
		}
		return tape.Signed(kind, count*factor), nil
	}}
}

// wallClock marks a timestamp that has no zone in its database.
func wallClock(logical *Logical) *Logical {
	logical.Type.IsWallClock = true
	return logical
}

// appendCount spells a time that counts days, or units of factor microseconds. One that is beyond any calendar stays a count.
func appendCount(dst []byte, kind model.Kind, count, factor int64) []byte {
	const secondsPerDay = 86_400
	perSecond := model.MicrosPerSecond / factor
	switch {
	case kind == model.Time:
		seconds := count / perSecond
		micros := count % perSecond * factor
		if count < 0 {
			dst = append(dst, '-')
			seconds = -seconds
			micros = -micros
		}
		return timetext.AppendClock(dst, seconds/3600, seconds/60%60, seconds%60, micros)
	case kind != model.Date:
		seconds, units := model.FloorDiv(count, perSecond)
		return timetext.AppendInstant(dst, kind, seconds, units*factor)
	case count > timetext.MaxSeconds/secondsPerDay || count < -timetext.MaxSeconds/secondsPerDay:
		return strconv.AppendInt(dst, count, 10)
	default:
		return timetext.AppendInstant(dst, kind, count*secondsPerDay, 0)
	}
}

// iso is a time of the given kind, held as ISO 8601 text. Other text, such as PostgreSQL's infinity, stays as it is.
func iso(kind model.Kind) *Logical {
	return &Logical{Type: model.Scalar(kind), Convert: func(t *tape.Tape, cell tape.Cell) (tape.Cell, error) {
		// Debezium ends even dates and times of day with a Z. Text with no zone is in UTC too.
		micros, found := timetext.Parse(bytes.TrimSuffix(t.Bytes(cell), []byte("Z")))
		if found == model.DateTime {
			found = model.Timestamp
		}
		if found != kind {
			return cell, nil
		}
		if kind == model.Date {
			return tape.Signed(kind, micros/model.MicrosPerDay), nil
		}
		return tape.Signed(kind, micros), nil
	}}
}
