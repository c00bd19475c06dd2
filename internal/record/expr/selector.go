package expr

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
)

// Selector is a compiled expression that picks one value out of a record. It is immutable.
type Selector struct {
	*Expr
	checked *ast.AST
	pick    operand
}

// Tree returns the expression as it was parsed. The caller must not change it.
func (e *Expr) Tree() ast.Expr { return e.tree }

// Scalar is what a Selector picked. Its Text is valid until the next evaluation.
type Scalar struct {
	// Kind is Null; Bool, Int, Timestamp or Time (a duration), in Int; or Decimal, String or Bytes, in Text.
	Kind model.Kind
	// Int counts microseconds in a Timestamp and a Time.
	Int  int64
	Text string
}

// CompileSelector is Compile for an expression of any type.
func CompileSelector(text string) (*Selector, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the expression is empty; name a field")
	}
	c, err := parse(text)
	if err != nil {
		return nil, err
	}
	pick := c.operand(c.tree.Expr())
	if c.err != nil {
		return nil, c.err
	}
	return &Selector{c.expr(nil), c.tree, pick}, nil
}

// Scalar evaluates a selector. An error is the record's fault, and quotes none of its values.
func (ev *Evaluator) Scalar(s *Selector, in *Input) (Scalar, error) {
	v, err := runOn(ev, in, s.locals, s.pick)
	if err != nil {
		return Scalar{}, err
	}
	return scalarOf(&v)
}

func scalarOf(v *value) (Scalar, error) {
	switch v.kind {
	case nullKind:
		return Scalar{}, nil
	case boolKind:
		return Scalar{Kind: model.Bool, Int: int64(v.word)}, nil
	case intKind:
		return Scalar{Kind: model.Int, Int: int64(v.word)}, nil
	case uintKind:
		return Scalar{Kind: model.Decimal, Text: strconv.FormatUint(v.word, 10)}, nil
	case floatKind:
		f := math.Float64frombits(v.word)
		kind := model.Decimal
		if math.IsNaN(f) || math.IsInf(f, 0) {
			kind = model.String
		}
		return Scalar{Kind: kind, Text: strconv.FormatFloat(f, 'g', -1, 64)}, nil
	case decimalKind:
		return Scalar{Kind: model.Decimal, Text: v.text}, nil
	case stringKind:
		return Scalar{Kind: model.String, Text: v.text}, nil
	case bytesKind:
		return Scalar{Kind: model.Bytes, Text: v.text}, nil
	case timestampKind:
		return Scalar{Kind: model.Timestamp, Int: int64(v.word)*model.MicrosPerSecond + int64(v.small/1000)}, nil
	case durationKind:
		return Scalar{Kind: model.Time, Int: int64(v.word) / 1000}, nil
	default:
		return Scalar{}, fault.Record(fault.InvalidValue, "it is %s, and not a single value", v.kind)
	}
}
