package timetext

import (
	"errors"
	"time"

	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/model"
)

// ErrOtherSpelling is for a value that is no time as its field spells them, or none that BigQuery can hold.
var ErrOtherSpelling = errors.New("it is no time in the unit or format that columns.types gives")

// Scales has, for each unit below a day, the power of ten that takes it to microseconds.
var Scales = map[string]int{"s": 6, "ms": 3, "us": 0, "ns": -3}

// Spelling says how one field writes its times. Its methods return microseconds, floored: since the epoch for a
// Timestamp, on the zone's wall clock for a DateTime or a Date, and since midnight for a Time. It is immutable.
type Spelling struct {
	// Kind is the one of those four that is wanted.
	Kind model.Kind
	// Unit is what numbers count, since the epoch or since midnight: d, or a key of Scales. It may be empty.
	Unit string
	// Format is nil for the text that Parse reads.
	Format *Format
	// Zone is nil for UTC.
	Zone *time.Location
}

// FromText reads a string, or the digits of a number. scratch is working space.
func (s *Spelling) FromText(text []byte, isNumber bool, scratch *[]byte) (int64, error) {
	if s.Format != nil && (!isNumber || s.Unit == "") {
		return s.FromTime(s.Format.parse(text, isNumber, scratch))
	}
	if count, isCount := decimal.Parse(text); isCount {
		return s.FromCount(count)
	}
	return s.FromTime(Parse(text))
}

// FromCount reads a number of units.
func (s *Spelling) FromCount(count decimal.Value) (int64, error) {
	if s.Unit == "d" {
		days, isWhole := count.Int64()
		if !isWhole || days < model.MinDay || days > model.MaxDay {
			return 0, ErrOtherSpelling
		}
		return s.FromTime(days*model.MicrosPerDay, model.Date)
	}
	micros, ok := count.Scaled(Scales[s.Unit], true)
	switch {
	case !ok || s.Unit == "":
		return 0, ErrOtherSpelling
	case s.Kind == model.Time:
		return s.FromTime(micros, model.Time)
	default:
		return s.FromTime(micros, model.Timestamp)
	}
}

// FromTime takes a time as Parse returns them to or from the zone.
func (s *Spelling) FromTime(micros int64, kind model.Kind) (_ int64, err error) {
	isClock := kind == model.Time
	if kind == model.Null || isClock != (s.Kind == model.Time) || !inRange(micros) || isClock && uint64(micros) >= model.MicrosPerDay {
		return 0, ErrOtherSpelling
	}
	switch {
	case s.Zone == nil, (kind == model.Timestamp) == (s.Kind == model.Timestamp):
	case kind == model.Timestamp:
		micros += offsetAt(s.Zone, micros)
	default:
		micros, err = instantOf(s.Zone, micros)
	}
	if !inRange(micros) {
		return 0, ErrOtherSpelling
	}
	return micros, err
}

func inRange(micros int64) bool { return micros >= model.MinMicros && micros <= model.MaxMicros }
