package expr

import (
	"maps"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/weir/weir/internal/record/model"
)

// Variables lists the variables that the expression reads, such as record and topic.
func (e *Expr) Variables() (names []string) {
	ast.PostOrderVisit(e.tree, ast.NewExprVisitor(func(node ast.Expr) {
		if name := globalName(node.AsIdent()); variables[name] != nil && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}))
	return names
}

// Reads reports whether the expression names one of the record's own fields.
func (e *Expr) Reads(field string) (reads bool) {
	ast.PostOrderVisit(e.tree, ast.NewExprVisitor(func(node ast.Expr) {
		from, name, ok := asSelection(node)
		reads = reads || ok && name == field && globalName(from.AsIdent()) == "record"
	}))
	return reads
}

// DecodesKey reports whether the expression needs an Input's Key. A nil one does not.
func (e *Expr) DecodesKey() bool { return e != nil && e.decodesKey }

// Paths lists the dotted paths within a variable whose values can reach the result, with all that is below them.
// The empty path is the whole variable. A list's elements have the list's own path.
func (e *Expr) Paths(variable string) []string {
	var r reading
	r.use(e.tree, map[string]string{variable: "", "." + variable: ""})
	slices.Sort(r.paths)
	return slices.Compact(r.paths)
}

type reading struct{ paths []string }

func (r *reading) use(e ast.Expr, scope map[string]string) {
	if path, isPath := r.follow(e, scope); isPath {
		r.paths = append(r.paths, path)
	}
}

// follow returns the path that an expression stands for, if any, and notes those that it uses up. scope has the names that stand for paths.
func (r *reading) follow(e ast.Expr, scope map[string]string) (path string, isPath bool) {
	if from, name, isSelection := asSelection(e); isSelection {
		path, isPath = r.follow(from, scope)
		return model.Path(path, name), isPath
	}
	var parts []ast.Expr
	switch e.Kind() {
	case ast.IdentKind:
		path, isPath = scope[e.AsIdent()]
		return path, isPath
	case ast.ComprehensionKind:
		return r.followMacro(e.AsComprehension(), scope)
	case ast.CallKind:
		parts = arguments(e)
		if e.AsCall().FunctionName() == operators.Index && parts[1].Kind() == ast.LiteralKind {
			return r.follow(parts[0], scope)
		}
	case ast.ListKind:
		parts = e.AsList().Elements()
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			parts = append(parts, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	}
	for _, part := range parts {
		r.use(part, scope)
	}
	return "", false
}

func (r *reading) followMacro(macro ast.ComprehensionExpr, scope map[string]string) (path string, isPath bool) {
	inner := maps.Clone(scope)
	delete(inner, macro.IterVar())
	path, isPath = r.follow(macro.IterRange(), scope)
	if isPath {
		inner[macro.IterVar()] = path
	}
	before := len(r.paths)
	r.use(macro.LoopStep(), inner)
	// A body that reads nothing of the elements still tells how many there are.
	if isPath && !slices.ContainsFunc(r.paths[before:], func(read string) bool { return model.IsWithin(read, path) }) {
		r.paths = append(r.paths, path)
	}
	return "", false
}
