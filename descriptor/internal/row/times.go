package row

import (
	"errors"
	"time"

	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/record/timetext"
)

var errNoOneInstant error = unstorable{timetext.ErrNoOneInstant}

// readTime reads a value by its field's own unit, format and zone. It returns a Timestamp, a DateTime or a Time.
func (w *Writer) readTime(s *step, cell tape.Cell) (_ tape.Cell, err error) {
	var micros int64
	switch kind := cell.Kind; {
	case kind == model.Timestamp && (s.field.Type.IsWallClock || cell.HadNoZone()):
		micros, err = s.time.FromTime(cell.Int(), model.DateTime)
	case kind == model.Date:
		micros, err = s.time.FromTime(cell.Int()*model.MicrosPerDay, kind)
	case kind >= model.Timestamp && kind <= model.Time:
		micros, err = s.time.FromTime(cell.Int(), kind)
	case kind == model.String && s.time.Format == nil && s.field.Type.Kind.HasRange() && !w.plan.policy.Schemaless:
		micros, err = s.time.FromTime(timetext.Parse(w.tape.Bytes(cell))) // its schema has given it a unit, which no other replaces
	case kind == model.String, kind == model.Number, kind == model.Decimal:
		micros, err = s.time.FromText(w.tape.Bytes(cell), kind != model.String, &w.spare)
	case kind == model.Int && s.time.Unit != "":
		micros, err = s.time.FromCount(decimal.FromInt(cell.Int()))
	case kind == model.Uint && s.time.Unit != "":
		micros, err = s.time.FromCount(decimal.FromUint(cell.Word))
	case kind == model.Int, kind == model.Uint, kind == model.Float:
		w.text = w.tape.AppendTextOf(w.text[:0], cell, s.field.Type)
		micros, err = s.time.FromText(w.text, true, &w.spare)
	default:
		return cell, errMisfit
	}
	switch {
	case errors.Is(err, timetext.ErrNoOneInstant):
		return cell, errNoOneInstant
	case err != nil:
		return cell, errMisfit
	case s.time.Kind == model.Date:
		return tape.Signed(model.DateTime, micros), nil // toDay requires midnight
	default:
		return tape.Signed(s.time.Kind, micros), nil
	}
}

// toMicros converts for TIMESTAMP and DATETIME columns. Between an instant and a
// wall clock the zone is UTC, as it is in BigQuery's own casts.
func (w *Writer) toMicros(cell tape.Cell, typ *model.Type) (int64, bool) {
	switch cell.Kind {
	case model.Timestamp, model.DateTime:
		return cell.Int(), true
	case model.Date:
		return cell.Int() * model.MicrosPerDay, true
	case model.String:
		if micros, kind := timetext.Parse(w.tape.Bytes(cell)); kind != model.Null {
			return micros, kind != model.Time
		}
		if typ.Kind.HasRange() && !w.plan.policy.Schemaless {
			return 0, false // its schema has given it a unit, which time_unit does not replace
		}
	}
	value, ok := w.toDecimal(cell, typ)
	if !ok || w.plan.policy.TimeUnit == "" {
		return 0, false
	}
	micros, ok := value.Scaled(w.plan.timeScale, true)
	if !ok || micros < model.MinMicros || micros > model.MaxMicros {
		return 0, false
	}
	return micros, true
}

func (w *Writer) toDay(cell tape.Cell) (int64, bool) {
	micros := cell.Int()
	kind := cell.Kind
	switch kind {
	case model.Date:
		return cell.Int(), true
	case model.String:
		micros, kind = timetext.Parse(w.tape.Bytes(cell))
	}
	day, sinceMidnight := model.FloorDiv(micros, model.MicrosPerDay)
	return day, sinceMidnight == 0 && (kind == model.Date || kind == model.DateTime || kind == model.Timestamp)
}

func (w *Writer) toClock(cell tape.Cell) (int64, bool) {
	micros := cell.Int()
	kind := cell.Kind
	if kind == model.String {
		micros, kind = timetext.Parse(w.tape.Bytes(cell))
	}
	return micros, kind == model.Time
}

// packTime gives BigQuery's bit fields for a time of day.
func packTime(sinceMidnight int64) int64 {
	seconds := sinceMidnight / model.MicrosPerSecond
	micros := sinceMidnight % model.MicrosPerSecond
	return (seconds/3600<<12+seconds/60%60<<6+seconds%60)<<20 + micros
}

// packDateTime gives BigQuery's bit fields for a wall-clock time.
func packDateTime(micros int64) int64 {
	days, sinceMidnight := model.FloorDiv(micros, model.MicrosPerDay)
	year, month, day := time.Unix(days*86_400, 0).UTC().Date()
	return (int64(year)<<26+int64(month)<<22+int64(day)<<17)<<20 + packTime(sinceMidnight)
}
