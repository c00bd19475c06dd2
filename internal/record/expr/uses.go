package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
)

// Variables lists the variables that the expression reads, such as record and topic.
func (e *Expr) Variables() (names []string) {
	ast.PostOrderVisit(e.tree, ast.NewExprVisitor(func(node ast.Expr) {
		if name := node.AsIdent(); variables[name] != nil && !slices.Contains(names, name) {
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
