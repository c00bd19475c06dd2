package row

import (
	"time"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/record/timetext"
)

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
