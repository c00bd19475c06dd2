package expr

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
)

// The notation for records in these tests. Other values are Go's own.
type (
	// fields alternates names and values.
	fields []any
	// list's elements all have one type.
	list []any
	// entries alternates the keys and values of a map.
	entries []any
	// text is a cell of any kind that holds text.
	text struct {
		kind model.Kind
		text string
	}
)

func dec(s string) text     { return text{model.Decimal, s} }
func number(s string) text  { return text{model.Number, s} }
func rawJSON(s string) text { return text{model.JSON, s} }

func inputOf(record fields) *Input {
	t := &tape.Tape{}
	_, typ := put(t, record)
	return &Input{Tape: t, Type: typ, Topic: "orders", Partition: 3, Record: &raw.Record{Offset: 42, Timestamp: 1_700_000_000_123}}
}

func put(t *tape.Tape, v any) (tape.Cell, *model.Type) {
	var cell tape.Cell
	switch v := v.(type) {
	case nil:
		return cell, model.Scalar(model.String)
	case fields:
		return putRecord(t, v)
	case tape.Cell:
		cell = v
	case bool:
		cell = tape.Cell{Kind: model.Bool, Word: boolean(v).word}
	case int:
		cell = tape.Signed(model.Int, int64(v))
	case uint64:
		cell = tape.Cell{Kind: model.Uint, Word: v}
	case float64:
		cell = tape.Cell{Kind: model.Float, Word: math.Float64bits(v)}
	case time.Time:
		cell = tape.Signed(model.Timestamp, v.UnixMicro())
	case string:
		cell = t.Keep(model.String, append(t.Scratch(), v...))
	case []byte:
		cell = t.Keep(model.Bytes, append(t.Scratch(), v...))
	case text:
		cell = t.Keep(v.kind, append(t.Scratch(), v.text...))
	default:
		panic(fmt.Sprintf("no cell for %T", v))
	}
	return cell, model.Scalar(cell.Kind)
}

func putRecord(t *tape.Tape, record fields) (tape.Cell, *model.Type) {
	typ := &model.Type{Kind: model.Record}
	frame := t.NewFrame(make([]tape.Cell, len(record)/2))
	for i := range len(record) / 2 {
		field := &model.Field{Name: record[2*i].(string), Type: model.Scalar(model.String), Repeated: true}
		var cell tape.Cell
		switch v := record[2*i+1].(type) {
		case list:
			for _, element := range v {
				cell, field.Type = put(t, element)
				t.Push(frame+i, cell)
			}
		case entries:
			for ; len(v) > 0; v = v[2:] {
				cell, field.Type = put(t, fields{"key", v[0], "value", v[1]})
				t.Push(frame+i, cell)
			}
			field.Type.MapEntry = true
		default:
			cell, field.Type = put(t, v)
			t.Cells[frame+i] = cell
			field.Repeated = false
		}
		typ.Fields = append(typ.Fields, field)
	}
	return tape.Signed(model.Record, int64(frame)), typ
}

func mustCompile(tb testing.TB, source string) *Expr {
	tb.Helper()
	e, err := Compile(source)
	if err != nil {
		tb.Fatalf("%s: %v", source, err)
	}
	return e
}

// holds requires each condition to be true, and its negation false.
func holds(t *testing.T, in *Input, conditions ...string) {
	t.Helper()
	var ev Evaluator
	for _, source := range conditions {
		for source, want := range map[string]bool{source: true, "!(" + source + ")": false} {
			if got, err := ev.Bool(mustCompile(t, source), in); got != want || err != nil {
				t.Errorf("%s gave %v, %v", source, got, err)
			}
		}
	}
}
