// Package connect knows the logical types of Kafka Connect and Debezium, which
// mean the same in Avro and in Connect's JSON envelope. Avro's own times and
// decimals are the same conversions under other names, so they are made here too.
package connect

import (
	"strconv"
	"time"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// Logical is a meaning given to the values of a plainer type. It is immutable.
type Logical struct {
	// Type describes the converted values.
	Type *model.Type
	// Convert turns a cell of the underlying type, which must not be null, into the
	// logical one, without allocating. Call it before the cell is pushed to a list.
	// A value that the logical type cannot hold becomes a String. The only error is that the record is over a limit.
	//
	// A decimal on bytes also takes a Number cell, which is how Connect's JSON
	// converter writes one under decimal.format=NUMERIC.
	Convert func(t *tape.Tape, cell tape.Cell) (tape.Cell, error)
	// Scaling is set if the conversion only multiplies an integer.
	Scaling *Scaling
}

// Scaling turns an integer from Least to Most into a time, by a factor.
type Scaling struct {
	Kind                model.Kind
	Least, Most, Factor int64
}

// Day is the unit of a date.
const Day = 24 * time.Hour

var byName = map[string]struct {
	on      model.Kind
	logical *Logical
	inAvro  string
}{
	"org.apache.kafka.connect.data.Date":      {model.Int, Count(model.Date, Day), "date"},
	"org.apache.kafka.connect.data.Time":      {model.Int, Count(model.Time, time.Millisecond), "time-millis"},
	"org.apache.kafka.connect.data.Timestamp": {model.Int, Count(model.Timestamp, time.Millisecond), "timestamp-millis"},

	"io.debezium.time.Date":      {model.Int, Count(model.Date, Day), "date"},
	"io.debezium.time.Time":      {model.Int, Count(model.Time, time.Millisecond), "time-millis"},
	"io.debezium.time.MicroTime": {model.Int, Count(model.Time, time.Microsecond), "time-micros"},
	"io.debezium.time.NanoTime":  {model.Int, Count(model.Time, time.Nanosecond), ""},
	// These three have no zone. Debezium counts them as if they were in UTC.
	"io.debezium.time.Timestamp":      {model.Int, wallClock(Count(model.Timestamp, time.Millisecond)), "timestamp-millis"},
	"io.debezium.time.MicroTimestamp": {model.Int, wallClock(Count(model.Timestamp, time.Microsecond)), "timestamp-micros"},
	"io.debezium.time.NanoTimestamp":  {model.Int, wallClock(Count(model.Timestamp, time.Nanosecond)), "timestamp-nanos"},

	"io.debezium.time.ZonedTimestamp": {model.String, iso(model.Timestamp), ""},
	"io.debezium.time.IsoTimestamp":   {model.String, wallClock(iso(model.Timestamp)), ""},
	"io.debezium.time.IsoDate":        {model.String, iso(model.Date), ""},
	"io.debezium.time.IsoTime":        {model.String, iso(model.Time), ""},

	"io.debezium.data.Json": {model.String, &Logical{Type: model.Scalar(model.JSON), Convert: toJSON}, ""},
}

// AvroName returns Avro's name for a time of Connect's or Debezium's, or "" if Avro does not share it.
func AvroName(name string) string { return byName[name].inAvro }

// Lookup returns the logical type of that name. It returns nil, and the values
// keep their underlying type, when the name is unknown or needs no conversion,
// or when the underlying type or the parameters are not what the name calls for.
func Lookup(name string, parameters map[string]string, underlying *model.Type) *Logical {
	switch name {
	case "org.apache.kafka.connect.data.Decimal":
		scale, err := strconv.ParseInt(parameters["scale"], 10, 16)
		if err != nil || underlying.Kind != model.Bytes {
			return nil
		}
		precision, err := strconv.ParseUint(parameters["connect.decimal.precision"], 10, 30)
		if err != nil {
			precision = 0
		}
		return Decimal(int(precision), int(scale))
	case "io.debezium.data.VariableScaleDecimal":
		return variableScaleDecimal(underlying)
	}
	if known, ok := byName[name]; ok && known.on == underlying.Kind {
		return known.logical
	}
	return nil
}
