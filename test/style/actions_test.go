package style

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"
)

// packedLines returns the places in a file where one line does two things.
func packedLines(t *testing.T, name string, text []byte) (findings []string) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, name, text, parser.SkipObjectResolution)
	check(t, err)
	report := func(at ast.Node, advice string) {
		findings = append(findings, fmt.Sprintf("%s: %s", positions.Position(at.Pos()), advice))
	}
	const hidden = "the first clause does more than fetch what the condition tests; give it a line of its own"
	loopClauses := map[ast.Stmt]bool{}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ForStmt:
			loopClauses[node.Init] = true
			loopClauses[node.Post] = true
		case *ast.AssignStmt:
			if len(node.Rhs) > 1 && !isSwap(node) && !loopClauses[node] {
				report(node, "several assignments share a line; give each its own")
			}
		case *ast.IfStmt:
			if node.Init != nil && !feeds(node.Init, node.Cond) {
				report(node, hidden)
			}
		case *ast.SwitchStmt:
			if node.Init != nil && !feeds(node.Init, testedBy(node)...) {
				report(node, hidden)
			}
		}
		return true
	})
	return findings
}

func isSwap(assignment *ast.AssignStmt) bool {
	same := func(a, b ast.Expr) bool { return types.ExprString(a) == types.ExprString(b) }
	return len(assignment.Lhs) == 2 && same(assignment.Lhs[0], assignment.Rhs[1]) && same(assignment.Lhs[1], assignment.Rhs[0])
}

func testedBy(statement *ast.SwitchStmt) (conditions []ast.Expr) {
	if statement.Tag != nil {
		return []ast.Expr{statement.Tag}
	}
	for _, clause := range statement.Body.List {
		conditions = append(conditions, clause.(*ast.CaseClause).List...)
	}
	return conditions
}

// feeds reports whether a first clause is there for the conditions' sake. It is if it declares
// a name that they test, or if they test the error or the ok that it ends with.
func feeds(clause ast.Stmt, conditions ...ast.Expr) bool {
	assignment, isAssignment := clause.(*ast.AssignStmt)
	if !isAssignment {
		return false
	}
	isTested := func(assigned ast.Expr) bool {
		name, isName := assigned.(*ast.Ident)
		return isName && slices.ContainsFunc(conditions, func(condition ast.Expr) bool { return mentions(condition, name.Name) })
	}
	if assignment.Tok == token.DEFINE {
		return slices.ContainsFunc(assignment.Lhs, isTested)
	}
	last := assignment.Lhs[len(assignment.Lhs)-1]
	isOutcome := len(assignment.Lhs) > 1 || strings.HasSuffix(strings.ToLower(types.ExprString(last)), "err")
	return isOutcome && isTested(last)
}

func mentions(expression ast.Expr, name string) bool {
	for node := range ast.Preorder(expression) {
		if identifier, ok := node.(*ast.Ident); ok && identifier.Name == name {
			return true
		}
	}
	return false
}

func TestEachLineHasOneAction(t *testing.T) {
	t.Parallel()
	eachGoFile(t, func(name string, text []byte) {
		for _, finding := range packedLines(t, name, text) {
			t.Error(finding)
		}
	})
}

func TestPackedLinesAreToldFromPlainOnes(t *testing.T) {
	t.Parallel()
	for statement, packed := range map[string]bool{
		"if ticket.Finish(); !disturbed {}":           true,
		"if count++; count > 3 {}":                    true,
		"if list = append(list, x); len(list) > 1 {}": true,
		"if err := wait(); ctx.Err() == nil {}":       true,
		"if a {} else if b = 0; c {}":                 true,
		"switch p.next = first; { case done: }":       true,
		"a, b = 1, 2":                                 true,
		"a, b := f(), g()":                            true,
		"if err := f(); err != nil {}":                false,
		"if s.value, err = f(); err != nil {}":        false,
		"if _, ok := m[key]; ok {}":                   false,
		"switch n := len(list); { case n > 1: }":      false,
		"a, b = b, a":                                 false,
		"a, err := f()":                               false,
		"for i, j := 0, 9; i < j; i, j = i+1, j-1 {}": false,
	} {
		findings := packedLines(t, "planted.go", []byte("package p; func _() { "+statement+" }"))
		expect(t, statement, len(findings) > 0, packed)
	}
}
