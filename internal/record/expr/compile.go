package expr

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/weir/weir/internal/record/model"
)

// The two forms of a compiled node.
type (
	operand   func(*Evaluator) (value, error)
	condition func(*Evaluator) (bool, error)
)

type compiler struct {
	env  *cel.Env
	tree *ast.AST
	// dialect is nil for the expressions in a config.
	dialect *Dialect
	// scope names the locals by slot, innermost last.
	scope      []string
	mostLocals int
	// nodes and reads count what has been compiled, and how much of it depends on the input.
	nodes, reads int
	decodesKey   bool
	// err is the first mistake. Compiling goes on after it, but nothing runs.
	err error
}

func (c *compiler) refuse(e ast.Expr, format string, args ...any) {
	if c.err == nil {
		c.err = errorAt(c.tree.SourceInfo().GetStartLocation(e.ID()), fmt.Sprintf(format, args...))
	}
}

// operand works out constants once, which also finds the mistakes in them.
func (c *compiler) operand(e ast.Expr) operand {
	reads := c.reads
	run := c.asProtobuf(e, c.node(e))
	c.nodes++
	if c.reads > reads || c.err != nil {
		return run
	}
	ev := Evaluator{in: new(Input)}
	constant, err := run(&ev)
	if ev.cost > maxCost {
		c.refuse(e, "this needs more than %d steps", maxCost)
	} else if err != nil {
		c.refuse(e, "%v", reasonOf(err))
	}
	return always(constant)
}

func always(constant value) operand { return func(*Evaluator) (value, error) { return constant, nil } }

func (c *compiler) node(e ast.Expr) operand {
	if c.dialect != nil {
		if run := c.inDialect(e); run != nil {
			return run
		}
	}
	if test := c.test(e); test != nil {
		return func(ev *Evaluator) (value, error) {
			result, err := test(ev)
			return boolean(result), err
		}
	}
	switch e.Kind() {
	case ast.LiteralKind:
		return always(fromCEL(e.AsLiteral()))
	case ast.IdentKind:
		return c.identifier(e)
	case ast.SelectKind:
		return c.selection(e, e.AsSelect().Operand(), e.AsSelect().FieldName())
	case ast.ListKind:
		return c.literal(listKind, e.AsList().Elements())
	case ast.MapKind:
		var pairs []ast.Expr
		for _, entry := range e.AsMap().Entries() {
			pairs = append(pairs, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
		return c.literal(mapKind, pairs)
	case ast.ComprehensionKind:
		return c.loop(e)
	case ast.CallKind:
		return c.call(e)
	default:
		c.refuse(e, "an expression cannot build a message")
		return nil
	}
}

func (c *compiler) identifier(e ast.Expr) operand {
	name := e.AsIdent()
	for slot, local := range slices.Backward(c.scope) {
		if local == name {
			c.reads++
			return func(ev *Evaluator) (value, error) {
				if v := &ev.locals[slot]; v.kind == failedKind {
					return value{}, v.built.err
				}
				return ev.locals[slot], nil
			}
		}
	}
	if read := variables[globalName(name)]; read != nil {
		c.reads++
		return func(ev *Evaluator) (value, error) { return read(ev.in), nil }
	}
	typeName, ok := c.env.CELTypeProvider().FindIdent(name)
	if !ok {
		c.refuse(e, "unknown name %q", name)
		return nil
	}
	return always(fromCEL(typeName))
}

// globalName drops the dot with which CEL reaches past a local of the same name.
func globalName(name string) string { return strings.TrimPrefix(name, ".") }

func (c *compiler) selection(e, from ast.Expr, name string) operand {
	parent := c.operand(from)
	if c.isVariable(from, "key") {
		parent = c.decodedKey(false)
	}
	mayBeUnboxed := c.isVariable(from, "record") && name == boxField
	key := value{kind: stringKind, text: name}
	path := c.fieldPath(e)
	field := &link{name: name}
	stepwise := func(ev *Evaluator) (value, error) {
		v, err := parent(ev)
		if err != nil {
			return value{}, err
		}
		if v.kind != recordKind {
			v, _ = ev.lookUp(&v, &key)
		} else if at := field.find(v.typ); at >= 0 {
			v = ev.field(&v, at)
		} else if !mayBeUnboxed || !ev.in.Unboxed {
			v = value{}
		}
		if v.kind == nullKind && path != "" {
			v = ev.unmapped(path)
		}
		return v, nil
	}
	if path == "" {
		return stepwise
	}
	return c.chain(e, stepwise)
}

func (c *compiler) isVariable(e ast.Expr, name string) bool {
	return globalName(e.AsIdent()) == name && !slices.Contains(c.scope, e.AsIdent())
}

// decodedKey reads the key as a record. With unwraps, a key that is a single value is read as that value.
func (c *compiler) decodedKey(unwraps bool) operand {
	c.reads++
	c.decodesKey = true
	return func(ev *Evaluator) (value, error) {
		key := &ev.in.Key
		if key.Type == nil {
			return value{}, key.Err
		}
		record := ev.cell(key.Cell, key.Type)
		if unwraps && isScalarKey(key.Type) {
			return ev.field(&record, 0), nil
		}
		return record, nil
	}
}

// expr returns what has been compiled, with the condition if it is one.
func (c *compiler) expr(run condition) *Expr {
	return &Expr{tree: c.tree.Expr(), run: run, locals: c.mostLocals, decodesKey: c.decodesKey}
}

func (c *compiler) index(e ast.Expr) operand {
	if from, name, ok := asSelection(e); ok {
		return c.selection(e, from, name)
	}
	return c.binary(e, func(ev *Evaluator, container, key value) (value, error) {
		found, _ := ev.lookUp(&container, &key)
		return found, nil
	})
}

// asSelection recognizes a.b and a["b"].
func asSelection(e ast.Expr) (from ast.Expr, name string, ok bool) {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().Operand(), e.AsSelect().FieldName(), true
	}
	if e.Kind() != ast.CallKind || e.AsCall().FunctionName() != operators.Index {
		return nil, "", false
	}
	literal, ok := e.AsCall().Args()[1].AsLiteral().(types.String)
	return e.AsCall().Args()[0], string(literal), ok
}

// fieldPath gives "a.b" for record.a.b, and "" for whatever is not such a chain.
func (c *compiler) fieldPath(e ast.Expr) string {
	from, name, ok := asSelection(e)
	if !ok {
		return ""
	}
	name = string(model.AppendPathName(nil, name))
	if c.isVariable(from, "record") {
		return name
	}
	if parent := c.fieldPath(from); parent != "" {
		return parent + "." + name
	}
	return ""
}

func (c *compiler) literal(kind kind, elements []ast.Expr) operand {
	operands := c.operands(elements)
	return func(ev *Evaluator) (value, error) {
		ev.spend(len(operands) * itemCost)
		items, err := evaluate(ev, operands, make([]value, 0, len(operands)))
		return value{kind: kind, built: &built{items: items}}, err
	}
}

func (c *compiler) operands(elements []ast.Expr) []operand {
	operands := make([]operand, len(elements))
	for i, element := range elements {
		operands[i] = c.operand(element)
	}
	return operands
}

func evaluate(ev *Evaluator, operands []operand, into []value) ([]value, error) {
	for _, run := range operands {
		v, err := run(ev)
		if err != nil {
			return nil, err
		}
		into = append(into, v)
	}
	return into, nil
}

// binary compiles a call with two arguments. They go by value, so that they stay off the heap.
func (c *compiler) binary(e ast.Expr, apply func(ev *Evaluator, a, b value) (value, error)) operand {
	args := c.operands(arguments(e))
	left := args[0]
	right := args[1]
	return func(ev *Evaluator) (value, error) {
		a, err := left(ev)
		if err != nil {
			return value{}, err
		}
		b, err := right(ev)
		if err != nil {
			return value{}, err
		}
		return apply(ev, a, b)
	}
}

// arguments puts a method's receiver first.
func arguments(e ast.Expr) []ast.Expr {
	call := e.AsCall()
	if call.IsMemberFunction() {
		return append([]ast.Expr{call.Target()}, call.Args()...)
	}
	return call.Args()
}
