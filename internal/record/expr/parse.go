package expr

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"github.com/weir/weir/internal/support/suggest"
)

const (
	maxLength  = 20_000
	maxNesting = 100
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(append(mixedArithmetic(),
		// What can be null is dyn, or the checker would refuse to compare it with null.
		cel.Variable("record", cel.DynType),
		cel.Variable("key", cel.DynType),
		cel.Variable("headers", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("topic", cel.StringType),
		cel.Variable("partition", cel.IntType),
		cel.Variable("offset", cel.IntType),
		cel.Variable("timestamp", cel.DynType),
		cel.Variable("change", cel.DynType),
		function(decimalFunction), function(hexFunction), function(decodedFunction),
		variadic(castFunction, 2, 2), variadic(maskFunction, 1, 2), variadic(timeFunction, 2, 4),
		variadic(captureFunction, 3, 3), variadic(coalesceFunction, 2, MaxCoalesced), variadic(nowFunction, 0, 0),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(maxLength),
		cel.ParserRecursionLimit(maxNesting),
		ext.Strings(ext.StringsVersion(0)),
	)...)
})

// function declares one of weir's own. Each takes and gives any value, since that may be null.
func function(name string) cel.EnvOption {
	return cel.Function(name, cel.Overload(name, []*cel.Type{cel.DynType}, cel.DynType))
}

// mixedArithmetic tells the checker what unify allows. It would else take record.price * 2 for an int.
func mixedArithmetic() []cel.EnvOption {
	var declarations []cel.EnvOption
	numbers := []*cel.Type{cel.IntType, cel.UintType, cel.DoubleType}
	for _, operator := range arithmetic {
		for _, a := range numbers {
			for _, b := range numbers {
				if a != b {
					declarations = append(declarations, cel.Function(operator, cel.Overload(fmt.Sprint(a, operator, b), []*cel.Type{a, b}, cel.DynType)))
				}
			}
		}
	}
	return declarations
}

// parse returns a compiler for an expression's tree, or the expression's first mistake.
func parse(text string) (*compiler, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Parse(text)
	if issues.Err() == nil {
		allowNullBranches(checked.NativeRep())
		checked, issues = env.Check(checked)
	}
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, errorAt(first.Location, explain(env, first.Message))
	}
	return &compiler{env: env, tree: checked.NativeRep()}, nil
}

// allowNullBranches lets a choice be null on one side, whatever its other side is. CEL wants dyn(null) there.
func allowNullBranches(tree *ast.AST) {
	factory := ast.NewExprFactory()
	id := ast.MaxID(tree)
	for _, choice := range ast.MatchDescendants(ast.NavigateAST(tree), ast.FunctionMatcher(operators.Conditional)) {
		for _, branch := range choice.AsCall().Args()[1:] {
			if branch.AsLiteral() == types.NullValue {
				id++
				branch.SetKindCase(factory.NewCall(branch.ID(), overloads.TypeConvertDyn, factory.NewLiteral(id, types.NullValue)))
			}
		}
	}
}

// Compile checks a condition, apart from the fields that it names. Its error is one line, and says where.
func Compile(text string) (*Expr, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New(`the expression is empty; write a condition such as record.region == "EU"`)
	}
	c, err := parse(text)
	if err != nil {
		return nil, err
	}
	if result := c.tree.GetType(c.tree.Expr().ID()); result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return nil, errorAt(c.tree.SourceInfo().GetStartLocation(c.tree.Expr().ID()), fmt.Sprintf("the result is %s, but a condition must be true or false", result))
	}
	run := c.condition(c.tree.Expr())
	if c.err != nil {
		return nil, c.err
	}
	return c.expr(run), nil
}

var undeclared = regexp.MustCompile(`^undeclared reference to '([^']+)'`)

func explain(env *cel.Env, message string) string {
	match := undeclared.FindStringSubmatch(message)
	if match == nil {
		if strings.Contains(message, "at: '=") {
			return "= is no operator; compare with =="
		}
		return message
	}
	names := slices.Sorted(maps.Keys(variables))
	functions := append(slices.Sorted(maps.Keys(env.Functions())), "has", "all", "exists", "exists_one", "filter", "map")
	if hint := suggest.Hint(match[1], slices.Concat(names, functions)); hint != "" && !slices.Contains(functions, match[1]) {
		return fmt.Sprintf("unknown name %q%s", match[1], hint)
	}
	return fmt.Sprintf("unknown name %q; the variables are %s; a field is record.%[1]s, and text goes in quotes", match[1], strings.Join(names, ", "))
}

func errorAt(location common.Location, message string) error {
	return fmt.Errorf("%s: %s", describePlace(location), strings.Join(strings.Fields(message), " "))
}

func describePlace(location common.Location) string {
	column := max(location.Column(), 0) + 1
	if location.Line() > 1 {
		return fmt.Sprintf("line %d, column %d", location.Line(), column)
	}
	return fmt.Sprintf("column %d", column)
}
