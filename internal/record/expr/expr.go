// Package expr evaluates CEL conditions on decoded records.
//
// cel-go parses and checks an expression, and supplies its functions. The checked
// tree is then compiled into closures that read the tape in place, which is what
// lets an ordinary filter run without allocating. They depart from plain CEL where
// one filter has to serve every format and schema version of a topic:
//
//   - What is unset or absent is null, and so is whatever is selected from null,
//     from a scalar, or from past the end of a list.
//   - Null counts as false where a condition is expected, and as empty to size, in
//     and the macros. Ordering it, or passing it to another function, is an error.
//   - has(x) is false for null, for an empty list and for a map field without entries.
//   - Numbers of all types compare and mix in arithmetic. Decimals compare exactly,
//     except with a double, which they are rounded to. NaN is in no order.
//   - Strings and bytes compare by content, and a time compares with its spelling.
package expr

import (
	"fmt"

	"cel.dev/cel-go/common/ast"
	"github.com/cockroachdb/apd/v3"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
)

// The cost of one evaluation is counted in steps: an operation in a macro's body,
// an element visited, or some bytes of text. That bounds its time and its memory.
const (
	maxCost      = 5_000_000
	bytesPerStep = 8
	// itemCost is for an element of a list that the expression builds.
	itemCost = 16
)

var errTooCostly = &fault.Error{
	Class: fault.BadRecord, ID: fault.FilterFailed,
	Cause:  fmt.Errorf("the expression needs more than %d steps for this record", maxCost),
	Remedy: "avoid nesting macros over long lists",
}

// Expr is a compiled condition. It is immutable, and fits records of any type.
type Expr struct {
	tree   ast.Expr
	run    condition
	locals int
	// decodesKey says that it selects from the key.
	decodesKey bool
	// isProtobuf says that it reads enums and durations as Protobuf has them.
	isProtobuf bool
}

// boxField holds a record that is a list, or a key that is a single value.
const boxField = "value"

// Key is a record's key, decoded onto the record's own tape. Its Type is nil if there is none.
type Key struct {
	Cell tape.Cell
	Type *model.Type
	// Err is why it could not be decoded.
	Err error
}

func isScalarKey(key *model.Type) bool {
	return key != nil && len(key.Fields) == 1 && key.Fields[0].Name == boxField
}

// Input is one record and where it came from.
type Input struct {
	// Tape holds a value of Type. Without them, as for a tombstone, `record` is null.
	Tape *tape.Tape
	Type *model.Type
	// Root is that value's cell. The zero cell stands for the tape's own root.
	Root tape.Cell
	// Unboxed says that the value is an element of a record that is a list, so `record.value` is the value too.
	Unboxed bool
	// Hidden says that Root is a copy without some fields, so data that has no field must not be read.
	Hidden    bool
	Key       Key
	Record    *raw.Record
	Topic     string
	Partition int32
	// Event, if set, describes the change event around the record as a JSON object, or returns nil for any other record.
	Event interface{ Change() []byte }
}

// Evaluator is working memory, for one goroutine at a time. The zero value is ready.
type Evaluator struct {
	in     *Input
	locals []value
	cost   int
	// isProtobuf is that of the running expression.
	isProtobuf bool
	// text holds the strings that an evaluation makes, and decimals the operands and the result of exact arithmetic.
	text     []byte
	decimals [3]apd.Decimal
	// scratch is for reading a time.
	scratch []byte
}

// Bool evaluates an expression. An error is the record's fault, and quotes none of its values.
func (ev *Evaluator) Bool(e *Expr, in *Input) (bool, error) {
	ev.isProtobuf = e.isProtobuf
	result, err := runOn(ev, in, e.locals, e.run)
	ev.isProtobuf = false
	return result && err == nil, err
}

// Cost returns the steps that the last evaluation took.
func (ev *Evaluator) Cost() int { return ev.cost }

// runOn runs a compiled expression that needs so many locals. With an error, the result means nothing.
func runOn[Result any](ev *Evaluator, in *Input, locals int, run func(*Evaluator) (Result, error)) (Result, error) {
	ev.begin(in, locals)
	result, err := run(ev)
	return result, ev.end(locals, err)
}

func (ev *Evaluator) begin(in *Input, locals int) {
	ev.in = in
	ev.text = ev.text[:0]
	if cap(ev.text) > 1<<16 {
		ev.text = nil
	}
	ev.cost = 0
	if len(ev.locals) < locals {
		ev.locals = make([]value, locals)
	}
}

// end returns the evaluation's error, which is err unless it cost too much.
func (ev *Evaluator) end(locals int, err error) error {
	// Values point into the record, which must not be kept alive from here.
	ev.in = nil
	clear(ev.locals[:locals])
	if ev.cost > maxCost {
		return errTooCostly
	}
	return err
}

// spend reports whether the evaluation may go on. Once it may not, no result counts.
func (ev *Evaluator) spend(steps int) bool {
	ev.cost += min(steps, maxCost+1)
	return ev.cost <= maxCost
}

// variables are the names that an expression starts from.
var variables = map[string]func(*Input) value{
	"record": func(in *Input) value {
		if in.Tape == nil || in.Type == nil {
			return value{}
		}
		return value{kind: recordKind, word: in.Root.Word, typ: in.Type}
	},
	"change": func(in *Input) value {
		if in.Event == nil || in.Event.Change() == nil {
			return value{}
		}
		return value{kind: jsonObjectKind, text: view(in.Event.Change())}
	},
	"key":       func(in *Input) value { return opaque(in.Record.Key) },
	"headers":   func(*Input) value { return value{kind: headersKind} },
	"topic":     func(in *Input) value { return value{kind: stringKind, text: in.Topic} },
	"partition": func(in *Input) value { return integer(int64(in.Partition)) },
	"offset":    func(in *Input) value { return integer(in.Record.Offset) },
	"timestamp": func(in *Input) value {
		if !in.Record.HasTimestamp() {
			return value{}
		}
		return instant(in.Record.Timestamp * 1000)
	},
}
