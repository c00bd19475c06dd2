package expr

import (
	"maps"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"github.com/weir/weir/internal/record/model"
)

// Types are those of an Input's record and key. Key is nil if there is none.
type Types struct {
	Record, Key *model.Type
	Unboxed     bool
}

var (
	// exactType is that of decimal(), and nullType that of null and of an empty list, which go with any other.
	exactType = model.Scalar(model.Decimal)
	nullType  = model.Scalar(model.Null)

	kindOfChecked = map[types.Kind]model.Kind{
		types.BoolKind: model.Bool, types.IntKind: model.Int, types.UintKind: model.Uint, types.DoubleKind: model.Float,
		types.StringKind: model.String, types.BytesKind: model.Bytes, types.TimestampKind: model.Timestamp, types.MapKind: model.JSON,
	}
)

// Field describes the selector's results as a field of this name. Its kind is Null where only the values can tell.
func (s *Selector) Field(name string, of Types) *model.Field {
	in := inference{tree: s.checked, Types: of}
	return in.infer(s.tree, map[string]schemaType{"record": {typ: of.Record}}).asField(name, model.Null)
}

func (s schemaType) asField(name string, otherwise model.Kind) *model.Field {
	if s.typ == nil || s.typ == nullType {
		return &model.Field{Name: name, Type: model.Scalar(otherwise), Nullable: true}
	}
	return &model.Field{Name: name, Type: s.typ, Repeated: s.repeated, Nullable: true}
}

// inference finds an expression's type from those of the fields that it reads, which CEL's own checker does not know.
type inference struct {
	Types
	tree *ast.AST
	// checker follows selections. Its complaints are ignored.
	checker
}

func scalar(kind model.Kind) schemaType { return schemaType{typ: model.Scalar(kind)} }

func (in *inference) infer(e ast.Expr, scope map[string]schemaType) schemaType {
	checked := in.tree.GetType(e.ID())
	if from, name, isSelection := asSelection(e); isSelection && checked.Kind() != types.BoolKind {
		return in.selected(from, name, scope)
	}
	switch e.Kind() {
	case ast.IdentKind:
		if known, isInScope := scope[globalName(e.AsIdent())]; isInScope {
			return known
		}
		if kind, isKnown := map[string]model.Kind{"key": model.String, "timestamp": model.Timestamp}[globalName(e.AsIdent())]; isKnown {
			return scalar(kind)
		}
	case ast.ListKind:
		return in.list(e.AsList().Elements(), scope)
	case ast.MapKind:
		return in.record(e.AsMap().Entries(), scope)
	case ast.ComprehensionKind:
		macro := e.AsComprehension()
		if checked.Kind() == types.ListKind {
			inner := maps.Clone(scope)
			inner[macro.AccuVar()] = schemaType{typ: nullType}
			inner[macro.IterVar()] = schemaType{}
			if over := in.infer(macro.IterRange(), scope); !over.isMap() {
				inner[macro.IterVar()] = over.element()
			}
			return in.infer(macro.LoopStep(), inner)
		}
	case ast.CallKind:
		if result := in.result(e, scope); result.typ != nil {
			return result
		}
	}
	if checked.Kind() == types.NullTypeKind {
		return schemaType{typ: nullType}
	}
	if checked.Kind() == types.ListKind && checked.Parameters()[0].Kind() == types.StringKind {
		return schemaType{typ: model.Scalar(model.String), repeated: true}
	}
	if kind, isKnown := kindOfChecked[checked.Kind()]; isKnown {
		return scalar(kind)
	}
	return schemaType{}
}

func (in *inference) selected(from ast.Expr, name string, scope map[string]schemaType) schemaType {
	variable := globalName(from.AsIdent())
	_, isLocal := scope[variable]
	switch {
	case isOfChange(from, scope) && changeKinds[name] != model.Null:
		return scalar(changeKinds[name])
	case variable == "headers" && !isLocal:
		return scalar(model.String)
	case variable == "key" && !isLocal:
		return in.selection(schemaType{typ: in.Key}, name)
	case variable == "record" && in.Unboxed && name == boxField && fieldIndex(in.Record, name) < 0:
		return schemaType{typ: in.Record}
	}
	return in.selection(in.infer(from, scope), name)
}

// changeKinds has the members of a change event, and of its source, whose types Debezium's connectors agree on.
var changeKinds = map[string]model.Kind{
	"op": model.String, "ts_ms": model.Int, "ts_us": model.Int, "ts_ns": model.Int,
	"version": model.String, "connector": model.String, "name": model.String, "db": model.String, "schema": model.String, "table": model.String,
	"lsn": model.Int, "file": model.String, "pos": model.Int, "row": model.Int, "gtid": model.String, "scn": model.String,
}

// isOfChange reports an expression that is change or change.source.
func isOfChange(e ast.Expr, scope map[string]schemaType) bool {
	if from, name, isSelection := asSelection(e); isSelection && name == "source" {
		e = from
	}
	_, isLocal := scope["change"]
	return globalName(e.AsIdent()) == "change" && !isLocal
}

func (in *inference) list(elements []ast.Expr, scope map[string]schemaType) schemaType {
	common := schemaType{typ: nullType}
	for _, element := range elements {
		common = either(common, in.infer(element, scope))
	}
	if common.typ == nil || common.repeated {
		return scalar(model.JSON)
	}
	return schemaType{typ: common.typ, repeated: true}
}

// record takes a map whose keys are all written out for a record.
func (in *inference) record(entries []ast.EntryExpr, scope map[string]schemaType) schemaType {
	record := &model.Type{Kind: model.Record}
	for _, entry := range entries {
		name, isName := entry.AsMapEntry().Key().AsLiteral().(types.String)
		if !isName || fieldIndex(record, string(name)) >= 0 {
			return scalar(model.JSON)
		}
		record.Fields = append(record.Fields, in.infer(entry.AsMapEntry().Value(), scope).asField(string(name), model.JSON))
	}
	if len(entries) == 0 {
		return scalar(model.JSON)
	}
	return schemaType{typ: record}
}

func (in *inference) result(e ast.Expr, scope map[string]schemaType) schemaType {
	args := arguments(e)
	typeOf := func(i int) schemaType { return in.infer(args[i], scope) }
	switch function := e.AsCall().FunctionName(); function {
	case decimalFunction:
		return schemaType{typ: exactType}
	case hexFunction, captureFunction:
		return scalar(model.String)
	case castFunction:
		return scalar(castTypes[option(e, 1)].kind)
	case timeFunction:
		return scalar(timeTargets[option(e, 1)])
	case nowFunction:
		return scalar(model.Timestamp)
	case coalesceFunction:
		// The arguments that the schema lacks say nothing.
		common := schemaType{typ: nullType}
		for i := range args {
			if known := typeOf(i); known.typ != nil {
				common = either(common, known)
			}
		}
		return common
	case decodedFunction:
		if isScalarKey(in.Key) {
			return schemaType{typ: in.Key}.field(0, "")
		}
		return schemaType{typ: in.Key}
	case overloads.TypeConvertDyn, maskFunction:
		return typeOf(0)
	case operators.Conditional:
		return either(typeOf(1), typeOf(2))
	case operators.Index:
		return typeOf(0).element()
	case operators.Negate:
		return calculated(typeOf(0), scalar(model.Int))
	case operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo:
		return calculated(typeOf(0), typeOf(1))
	}
	return schemaType{}
}

// either is the type of a value that may be of one type or the other.
func either(a, b schemaType) schemaType {
	switch {
	case a.typ == nullType:
		return b
	case b.typ == nullType, a.typ == b.typ && a.repeated == b.repeated:
		return a
	case a.typ == nil, b.typ == nil, a.repeated != b.repeated:
		return schemaType{}
	case a.typ.Kind == b.typ.Kind && a.typ.Kind != model.Record:
		return schemaType{typ: model.Scalar(a.typ.Kind), repeated: a.repeated}
	case a.typ.Kind == model.Decimal && b.isNumber(), b.typ.Kind == model.Decimal && a.isNumber():
		return schemaType{typ: exactType}
	case a.isNumber() && b.isNumber():
		return calculated(a, b)
	}
	return schemaType{}
}

func (s schemaType) isNumber() bool { return typedAs(s).family == aNumber }

// calculated is the type that arithmetic gives, as unify has it.
func calculated(a, b schemaType) schemaType {
	isWhole := func(s schemaType) bool { return s.typ.Kind == model.Int || s.typ.Kind == model.Uint }
	switch {
	case a.typ == exactType, b.typ == exactType:
		return schemaType{typ: exactType}
	case a.typ == nil, b.typ == nil:
		return schemaType{}
	case a.repeated || b.repeated, a.typ.Kind == model.String:
		return either(a, b)
	case !a.isNumber(), !b.isNumber():
		return schemaType{}
	case isWhole(a) && isWhole(b):
		return scalar(max(a.typ.Kind, b.typ.Kind))
	}
	return scalar(model.Float)
}
