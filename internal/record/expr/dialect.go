package expr

import (
	"errors"
	"math"
	"strconv"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// Dialect describes the CEL in a schema, which is about one value and not about a Kafka record.
type Dialect struct {
	Env *cel.Env
	// Subject is the variable for the value, which is an Input's Root, with that cell's own kind.
	Subject   string
	Constants map[string]ref.Val
	// Shortcuts are true of texts for which the method of that name is true, if it has no arguments.
	Shortcuts map[string]func(string) bool
	// Presence is set for Protobuf, where enums are numbers and unset fields have their zero values.
	// It says whether a message's field can be set to zero, or else why the field cannot be read.
	Presence func(message, field string) (bool, error)
}

// Check parses and checks a condition in the dialect, for any number of calls of Compile.
func (d *Dialect) Check(text string) (*cel.Ast, error) {
	if len(text) > maxLength {
		return nil, errors.New("the expression is too long")
	}
	checked, issues := d.Env.Compile(text)
	if issues.Err() != nil {
		return nil, errorAt(issues.Errors()[0].Location, issues.Errors()[0].Message)
	}
	return checked, nil
}

// Compile makes a condition that is met where the expression gives true, or an empty message.
func (d *Dialect) Compile(checked *cel.Ast) (*Expr, error) {
	c := &compiler{env: d.Env, tree: checked.NativeRep(), dialect: d}
	e := c.expr(c.verdict(c.tree.Expr()))
	e.isProtobuf = d.Presence != nil
	return e, c.err
}

// verdict passes over the wording of a message, which would quote the value.
func (c *compiler) verdict(e ast.Expr) condition {
	kind := c.tree.GetType(e.ID()).Kind()
	switch name := e.AsCall().FunctionName(); {
	case kind == types.BoolKind:
		return c.condition(e)
	case kind != types.StringKind && kind != types.DynKind:
		c.refuse(e, "the result must be true, false or a message")
	case name == "format":
		return func(*Evaluator) (bool, error) { return false, nil }
	case name == operators.Conditional:
		args := arguments(e)
		test := c.condition(args[0])
		return branch(test, c.verdict(args[1]), c.verdict(args[2]))
	}
	run := c.operand(e)
	return func(ev *Evaluator) (bool, error) {
		v, err := run(ev)
		return v.kind == boolKind && v.word != 0 || v.kind == stringKind && v.text == "", err
	}
}

func branch(test, then, otherwise condition) condition {
	return func(ev *Evaluator) (bool, error) {
		switch result, err := test(ev); {
		case err != nil:
			return false, err
		case result:
			return then(ev)
		default:
			return otherwise(ev)
		}
	}
}

// inDialect compiles the nodes that have a meaning of their own in a dialect, and returns nil for the others.
func (c *compiler) inDialect(e ast.Expr) operand {
	d := c.dialect
	switch name := e.AsCall().FunctionName(); {
	case c.isVariable(e, d.Subject):
		c.reads++
		return func(ev *Evaluator) (value, error) { return ev.cell(ev.in.Root, ev.in.Type), nil }
	case c.isVariable(e, "now"):
		c.reads++
		return func(ev *Evaluator) (value, error) { return instant(Now(ev.in)), nil }
	case d.Constants[e.AsIdent()] != nil && c.isVariable(e, e.AsIdent()):
		return always(fromCEL(d.Constants[e.AsIdent()]))
	case name == "getField":
		return c.binary(e, func(ev *Evaluator, message, field value) (value, error) {
			found, _ := ev.lookUp(&message, &field)
			return found, nil
		})
	case name == operators.Index && d.Presence != nil:
		at := c.site(e)
		return c.binary(e, func(ev *Evaluator, container, key value) (value, error) {
			if found, ok := ev.lookUp(&container, &key); ok {
				return found, nil
			}
			return value{}, at.fail("there is no such element")
		})
	case name == overloads.Matches:
		return c.matchConstant(e)
	case d.Shortcuts[name] != nil && len(arguments(e)) == 1:
		holds := d.Shortcuts[name]
		subject := c.operand(arguments(e)[0])
		general := c.library(e, c.site(e, arguments(e)...))
		return func(ev *Evaluator) (value, error) {
			v, err := subject(ev)
			if err != nil || v.kind == stringKind && ev.spend(len(v.text)) && holds(v.text) {
				return boolean(true), err
			}
			return general(ev, []value{v})
		}
	}
	return nil
}

// matchConstant compiles a pattern once if it follows from the dialect's constants, and else returns nil.
func (c *compiler) matchConstant(e ast.Expr) operand {
	reads := c.reads
	run := c.operand(arguments(e)[1])
	if c.reads > reads || c.err != nil {
		return nil
	}
	source, _ := run(nil) // a constant
	return c.match(e, source.text, c.site(e, arguments(e)...))
}

// Now is when a record was written, in microseconds, so that a backlog changes no verdict. It is the end of Kafka's millisecond.
func Now(in *Input) int64 {
	if in.Record != nil && in.Record.HasTimestamp() {
		return in.Record.Timestamp*1000 + 999
	}
	return time.Now().UnixMicro()
}

// asProtobuf gives a field or the subject the value that Protobuf has for what the tape holds.
func (c *compiler) asProtobuf(e ast.Expr, run operand) operand {
	if c.dialect == nil || c.dialect.Presence == nil || e.Kind() != ast.SelectKind && e.Kind() != ast.IdentKind {
		return run
	}
	c.hasPresence(e)
	declared := c.tree.GetType(e.ID())
	zero := value{kind: zeroKinds[declared.Kind()]}
	if declared.Kind() == types.AnyKind {
		c.refuse(e, "weir does not unpack an Any")
	}
	isWrapper := declared.IsAssignableType(types.NullType)
	return func(ev *Evaluator) (value, error) {
		v, err := run(ev)
		switch {
		case v.kind == nullKind && !isWrapper:
			return zero, err
		case v.kind == intKind && zero.kind == uintKind:
			v.kind = uintKind
		}
		return v, err
	}
}

var zeroKinds = map[types.Kind]kind{
	types.BoolKind: boolKind, types.IntKind: intKind, types.UintKind: uintKind, types.DoubleKind: floatKind, types.StringKind: stringKind,
	types.BytesKind: bytesKind, types.TimestampKind: timestampKind, types.DurationKind: durationKind,
}

// hasPresence is false for a selection of a Protobuf field that counts as unset when it is zero.
func (c *compiler) hasPresence(e ast.Expr) bool {
	if c.dialect == nil || c.dialect.Presence == nil || e.Kind() != ast.SelectKind {
		return true
	}
	has, err := c.dialect.Presence(c.tree.GetType(e.AsSelect().Operand().ID()).TypeName(), e.AsSelect().FieldName())
	if err != nil {
		c.refuse(e, "%v", err)
	}
	return has
}

func (v *value) isZero() bool {
	return v.kind < decimalKind && v.word == 0 || v.kind.isText() && v.text == ""
}

// protobufCell reads the enums and durations, which the tape has as names and as records.
func protobufCell(t *tape.Tape, cell tape.Cell, typ *model.Type) (value, bool) {
	switch {
	case cell.Kind == model.String && typ.Symbols != nil:
		return integer(EnumNumber(t, cell, typ)), true
	case cell.Kind == model.Record && typ.Name == "google.protobuf.Duration" && len(typ.Fields) == 2:
		const most = math.MaxInt64/int64(time.Second) - 3
		seconds := min(max(t.Field(cell, 0).Int(), -most), most)
		return duration(time.Duration(seconds)*time.Second + time.Duration(t.Field(cell, 1).Int())), true
	}
	return value{}, false
}

// EnumNumber returns the number of a Protobuf enum's cell, which has a name, or else the digits.
func EnumNumber(t *tape.Tape, cell tape.Cell, typ *model.Type) int64 {
	if number, isNamed := typ.Symbols[view(t.Bytes(cell))]; isNamed {
		return int64(number)
	}
	number, _ := strconv.ParseInt(view(t.Bytes(cell)), 10, 32)
	return number
}
