package expr

import (
	"bytes"
	"encoding/base64"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"

	"github.com/weir/weir/internal/record/model"
)

// This file has the functions that give what Kafka Connect's Cast and MaskField give, so that a table keeps its values when weir takes it over.

const (
	castFunction     = "cast"
	maskFunction     = "mask"
	coalesceFunction = "coalesce"

	// MaxCoalesced is how many arguments coalesce() takes.
	MaxCoalesced = 32
)

// castTypes has the kind and the width in bits of each type that cast() gives.
var castTypes = map[string]struct {
	kind model.Kind
	bits int
}{
	"int8": {model.Int, 8}, "int16": {model.Int, 16}, "int32": {model.Int, 32}, "int64": {model.Int, 64},
	"float32": {model.Float, 32}, "float64": {model.Float, 64}, "boolean": {model.Bool, 1}, "string": {model.String, 0},
}

// variadic declares a function of weir's own that takes from least to most arguments.
func variadic(name string, least, most int) cel.EnvOption {
	var overloads []cel.FunctionOpt
	for count := least; count <= most; count++ {
		overloads = append(overloads, cel.Overload(name+strconv.Itoa(count), slices.Repeat([]*cel.Type{cel.DynType}, count), cel.DynType))
	}
	return cel.Function(name, overloads...)
}

// option returns the text that a call spells out as one of its arguments, or "".
func option(e ast.Expr, position int) string {
	args := arguments(e)
	if position >= len(args) {
		return ""
	}
	text, _ := args[position].AsLiteral().(types.String)
	return string(text)
}

// converter compiles a call that converts its first argument as its others say. It gives null for null.
func (c *compiler) converter(e ast.Expr, at *site, convert func(*Evaluator, value) (_ value, ok bool)) operand {
	name := displayName(e.AsCall().FunctionName())
	for _, arg := range arguments(e)[1:] {
		if _, isText := arg.AsLiteral().(types.String); !isText {
			c.refuse(arg, "%s takes text in quotes here", name)
		}
	}
	run := c.operand(arguments(e)[0])
	return func(ev *Evaluator) (value, error) {
		v, err := run(ev)
		if err != nil || v.kind == nullKind {
			return value{}, err
		}
		if !ev.spend(len(v.text) / bytesPerStep) {
			return value{}, errTooCostly
		}
		converted, ok := convert(ev, v)
		if !ok {
			return value{}, at.fail(name+" cannot take this value, which is "+v.kind.String(), v)
		}
		return converted, nil
	}
}

func (c *compiler) coalesce(e ast.Expr) operand {
	choices := c.operands(arguments(e))
	return func(ev *Evaluator) (value, error) {
		for _, choice := range choices {
			if v, err := choice(ev); err != nil || v.kind != nullKind {
				return v, err
			}
		}
		return value{}, nil
	}
}

func (c *compiler) castAsConnect(e ast.Expr, at *site) operand {
	target, isKnown := castTypes[option(e, 1)]
	if !isKnown {
		c.refuse(arguments(e)[1], "cast() gives one of %s", strings.Join(slices.Sorted(maps.Keys(castTypes)), ", "))
	}
	return c.converter(e, at, func(ev *Evaluator, v value) (value, bool) {
		switch {
		case target.kind == model.String:
			return ev.castToString(v)
		case target.kind == model.Float:
			return castToFloat(v, target.bits)
		case target.kind == model.Int:
			return castToInt(v, target.bits)
		case v.kind == stringKind:
			return boolean(strings.EqualFold(v.text, "true")), true
		}
		whole, ok := castToInt(v, 64)
		return boolean(whole.word != 0), ok
	})
}

// asCount turns a bool or a time into the number that Connect keeps for it.
func asCount(v value) value {
	switch {
	case v.kind == boolKind:
		return integer(int64(v.word))
	case v.kind == timestampKind && v.typ != nil && v.typ.Kind == model.Date:
		return integer(millisOf(v) / millisPerDay)
	case v.kind == timestampKind, v.kind == durationKind:
		return integer(millisOf(v))
	}
	return v
}

// isDeclaredDecimal is false of any other number in JSON, which is a double to Connect.
func (v *value) isDeclaredDecimal() bool {
	return v.kind == decimalKind && v.small != 0
}

// castToInt narrows as Java does: a fraction is cut off, a float stops at the ends of the range, and a whole number wraps round.
func castToInt(v value, bits int) (value, bool) {
	v = asCount(v)
	if v.isDeclaredDecimal() {
		v = narrow(v)
	}
	whole := int64(v.word)
	switch v.kind {
	case intKind, uintKind:
	case stringKind:
		parsed, err := strconv.ParseInt(v.text, 10, bits)
		return integer(parsed), err == nil
	case floatKind, decimalKind:
		greatest := int64(math.MaxInt64) >> (64 - max(bits, 32))
		switch f := v.float(); {
		case math.IsNaN(f):
			whole = 0
		case f >= float64(greatest):
			whole = greatest
		case f < -float64(greatest):
			whole = -greatest - 1
		default:
			whole = int64(f)
		}
	default:
		return value{}, false
	}
	return integer(whole << (64 - bits) >> (64 - bits)), true
}

// singleType marks a float of 32 bits.
var singleType = &model.Type{Kind: model.Float, Is32Bit: true}

func castToFloat(v value, bits int) (value, bool) {
	v = asCount(v)
	var f float64
	var err error
	switch {
	case v.kind == stringKind:
		f, err = strconv.ParseFloat(strings.TrimSpace(v.text), bits)
	case v.kind.isNumber():
		f = v.float()
	default:
		return value{}, false
	}
	if bits == 64 {
		return float(f), err == nil
	}
	single := float(float64(float32(f)))
	single.typ = singleType
	return single, err == nil
}

func (ev *Evaluator) castToString(v value) (value, bool) {
	text := ev.text
	switch v.kind {
	case stringKind:
		return v, true
	case boolKind:
		text = strconv.AppendBool(text, v.word != 0)
	case intKind:
		text = strconv.AppendInt(text, int64(v.word), 10)
	case uintKind:
		text = strconv.AppendUint(text, v.word, 10)
	case bytesKind:
		text = base64.StdEncoding.AppendEncode(text, bytesOf(v.text))
	case floatKind, decimalKind:
		text = appendAsJava(text, v)
	case timestampKind, durationKind:
		millis := millisOf(v)
		layout := "2006-01-02T15:04:05.000Z"
		if millis < millisPerDay {
			layout = "15:04:05.000Z"
		} else if millis%millisPerDay == 0 {
			layout = time.DateOnly
		}
		text = time.UnixMilli(millis).UTC().AppendFormat(text, layout)
	default:
		return value{}, false
	}
	return value{kind: stringKind, text: ev.keep(text)}, true
}

// appendAsJava spells a number as Java prints it, as in 2.0 and 1.5E10. Only a declared decimal keeps its own digits.
func appendAsJava(dst []byte, v value) []byte {
	if v.isDeclaredDecimal() {
		return append(dst, v.text...)
	}
	f := v.float()
	bits := 64
	if v.typ != nil && v.typ.Is32Bit {
		bits = 32
	}
	style := byte('E')
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size == 0, size >= 1e-3 && size < 1e7:
		style = 'f'
	}
	var space [32]byte
	digits, exponent, hasExponent := bytes.Cut(strconv.AppendFloat(space[:0], f, style, -1, bits), []byte("E"))
	dst = append(dst, digits...)
	if !slices.Contains(digits, '.') {
		dst = append(dst, ".0"...)
	}
	if hasExponent {
		power, _ := strconv.ParseInt(view(exponent), 10, 64)
		dst = strconv.AppendInt(append(dst, 'E'), power, 10)
	}
	return dst
}

// mask gives the zero of its argument's type, or else its second argument in that type.
func (c *compiler) mask(e ast.Expr, at *site) operand {
	replacement := value{kind: stringKind, text: option(e, 1)}
	isReplaced := len(arguments(e)) > 1
	number := value{kind: stringKind, text: "0"}
	if isReplaced {
		number = replacement
	}
	return c.converter(e, at, func(_ *Evaluator, v value) (value, bool) {
		switch {
		case v.kind == stringKind:
			return replacement, true
		case v.kind == intKind, v.kind == uintKind:
			return castToInt(number, 64)
		case v.kind == floatKind:
			return castToFloat(number, 64)
		case v.kind == decimalKind:
			masked := value{kind: decimalKind, text: number.text, small: v.small}
			_, isNumber := masked.decimal()
			return masked, isNumber
		case v.kind > durationKind:
			return value{}, !isReplaced
		}
		return value{kind: v.kind, typ: v.typ}, !isReplaced
	})
}
