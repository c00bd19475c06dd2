package expr

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"cel.dev/cel-go/common/types/ref"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

type kind uint8

// The kinds. The comments say where a value keeps each.
const (
	nullKind      kind = iota
	boolKind           // word
	intKind            // word
	uintKind           // word
	floatKind          // word
	decimalKind        // text
	stringKind         // text
	bytesKind          // text
	timestampKind      // seconds in word, and nanos
	durationKind       // nanoseconds in word

	tapeListKind  // the first element's cell in word, the length in small, and the elements' typ
	jsonArrayKind // text
	listKind      // built.items

	recordKind     // the word of its cell in word, and typ
	tapeMapKind    // as a tape's list
	jsonObjectKind // text
	headersKind
	mapKind // built.items, keys and values in turn

	foreignKind // built.foreign: what only cel-go knows, such as a type
	failedKind  // built.err: the total of a macro, which a later element may yet decide
)

func (k kind) isNumber() bool { return k >= intKind && k <= decimalKind }
func (k kind) isText() bool   { return k == stringKind || k == bytesKind }
func (k kind) isList() bool   { return k >= tapeListKind && k <= listKind }
func (k kind) isMap() bool    { return k >= recordKind && k <= mapKind }

// isCollection holds for null too: a list that a schema version lacks is as good as empty.
func (k kind) isCollection() bool { return k == nullKind || k.isList() || k.isMap() }

func (k kind) String() string {
	switch {
	case k <= durationKind:
		return [...]string{"null", "a bool", "an int", "a uint", "a double", "a decimal", "a string", "bytes", "a timestamp", "a duration"}[k]
	case k.isList():
		return "a list"
	case k == recordKind:
		return "a record"
	case k.isMap():
		return "a map"
	default:
		return "a type"
	}
}

// value is a view of a value, valid for one evaluation. The zero value is null.
type value struct {
	kind kind
	// small is a timestamp's nanoseconds, the length of a tape's list, or where a decimal came from.
	small uint32
	word  uint64
	text  string
	typ   *model.Type
	built *built
}

// built holds what an expression made itself.
type built struct {
	items   []value
	foreign ref.Val
	err     error
}

func boolean(b bool) value {
	if b {
		return value{kind: boolKind, word: 1}
	}
	return value{kind: boolKind}
}

func integer(n int64) value   { return value{kind: intKind, word: uint64(n)} }
func unsigned(n uint64) value { return value{kind: uintKind, word: n} }
func float(f float64) value   { return value{kind: floatKind, word: math.Float64bits(f)} }

func duration(d time.Duration) value { return value{kind: durationKind, word: uint64(d)} }

func instant(micros int64) value {
	seconds, fraction := model.FloorDiv(micros, model.MicrosPerSecond)
	return value{kind: timestampKind, word: uint64(seconds), small: uint32(fraction * 1000)}
}

// opaque makes a key or a header's value a string whenever it can be one.
func opaque(content []byte) value {
	switch {
	case content == nil:
		return value{}
	case utf8.Valid(content):
		return value{kind: stringKind, text: view(content)}
	default:
		return value{kind: bytesKind, text: view(content)}
	}
}

// view and bytesOf do not copy. Nothing writes to a record while it is evaluated.
func view(content []byte) string { return unsafe.String(unsafe.SliceData(content), len(content)) }
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// jsonNumber goes by the spelling, as the choice between INT64 and FLOAT64 does.
func jsonNumber(text string) value {
	if !strings.ContainsAny(text, ".eE") {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return integer(n)
		}
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			return unsigned(n)
		}
	}
	return value{kind: decimalKind, text: text}
}

func fieldIndex(record *model.Type, name string) int {
	return slices.IndexFunc(record.Fields, func(field *model.Field) bool { return field.Name == name })
}

func (ev *Evaluator) field(record *value, index int) value {
	field := record.typ.Fields[index]
	cell := ev.in.Tape.Field(tape.Cell{Word: record.word}, index)
	if field.Repeated && cell.Kind == model.Null {
		cell = tape.Cell{Kind: model.List}
	}
	return ev.cell(cell, field.Type)
}

func (ev *Evaluator) cell(cell tape.Cell, typ *model.Type) value {
	t := ev.in.Tape
	if ev.isProtobuf {
		if v, differs := protobufCell(t, cell, typ); differs {
			return v
		}
	}
	switch cell.Kind {
	case model.Bool:
		return boolean(cell.Word != 0)
	case model.Int:
		return integer(cell.Int())
	case model.Uint:
		return unsigned(cell.Word)
	case model.Float:
		return value{kind: floatKind, word: math.Float64bits(cell.Float()), typ: typ}
	case model.Timestamp, model.DateTime:
		return instant(cell.Int())
	case model.Date:
		midnight := instant(cell.Int() * model.MicrosPerDay)
		midnight.typ = dateType
		return midnight
	case model.Time:
		return duration(time.Duration(cell.Int()) * time.Microsecond)
	case model.String:
		return value{kind: stringKind, text: view(t.Bytes(cell))}
	case model.Bytes:
		return value{kind: bytesKind, text: view(t.Bytes(cell))}
	case model.Decimal:
		return value{kind: decimalKind, small: fromDecimalCell, text: view(t.Bytes(cell))}
	case model.Number:
		ev.spend(cell.Size() / bytesPerStep)
		return jsonNumber(view(t.Bytes(cell)))
	case model.JSON:
		return ev.fromJSON(strings.TrimSpace(view(t.Bytes(cell))))
	case model.Record:
		return value{kind: recordKind, word: cell.Word, typ: typ}
	case model.List:
		list := value{kind: tapeListKind, word: uint64(cell.First()), small: uint32(cell.Len()), typ: typ}
		if typ.MapEntry {
			list.kind = tapeMapKind
		}
		return list
	default:
		return value{}
	}
}
