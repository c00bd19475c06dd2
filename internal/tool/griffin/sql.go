package griffin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var (
	aggregates = strings.Fields(`count sum avg mean min max approx_count_distinct variance var_samp var_pop std stddev stddev_samp stddev_pop kurtosis
		percentile percentile_approx approx_percentile`)
	// sameFunctions mean in SQLite what they mean in Spark. Any that is neither here nor in otherFunctions is refused.
	sameFunctions = strings.Fields(`count sum avg min max variance var_samp var_pop stddev stddev_samp stddev_pop kurtosis abs round ceil floor sqrt exp ln
		pow power coalesce ifnull nullif length lower upper trim ltrim rtrim replace instr substr substring row_number rank dense_rank lag lead`)
	// otherFunctions have the arguments in place of %s.
	otherFunctions = map[string]string{
		"mean": "avg(%s)", "std": "stddev(%s)", "nvl": "ifnull(%s)", "if": "iif(%s)", "approx_count_distinct": "count(distinct %s)",
		"percentile": "percentile_cont(%s)", "percentile_approx": "percentile_disc(%s)", "approx_percentile": "percentile_disc(%s)",
		"isnull": "((%s) is null)", "isnotnull": "((%s) is not null)", "lcase": "lower(%s)", "ucase": "upper(%s)", "char_length": "length(%s)",
	}
	// SQLite divides whole numbers without a fraction, so a division gets one.
	otherOperators = map[string]string{"/": "* 1.0 /", "<=>": "is", "rlike": "regexp", "&&": "and", "!": "not"}

	wholeBits = map[string]int{"tinyint": 8, "byte": 8, "smallint": 16, "short": 16, "int": 32, "integer": 32, "bigint": 64, "long": 64}
)

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func quotedName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// sqlite spells Spark's SQL as SQLite's.
func (t tokens) sqlite() (string, error) {
	var out tokens
	for i := 0; i < len(t); i++ {
		switch {
		case t.isCall(i):
			arguments, ok := t.inside(i + 1)
			if !ok {
				return "", errors.New("a parenthesis is not closed")
			}
			call, err := callOf(strings.ToLower(t[i]), arguments)
			if err != nil {
				return "", err
			}
			out = append(out, call)
			i += len(arguments) + 2
		case t.is(i, "like"):
			if i+1 == len(t) || !isString(t[i+1]) {
				return "", errors.New("like is translated only before a string")
			}
			i++
			out = append(out, "glob", quoted(likeAsGlob.Replace(stringOf(t[i]))))
		case t.is(i, "["):
			return "", errors.New("an index in [ ] has no translation")
		case isString(t[i]):
			out = append(out, quoted(stringOf(t[i])))
		default:
			out = append(out, cmp.Or(otherOperators[strings.ToLower(t[i])], t[i]))
		}
	}
	return out.String(), nil
}

// likeAsGlob is needed because SQLite's like ignores case, and Spark's does not.
var likeAsGlob = strings.NewReplacer(`\%`, "%", `\_`, "_", "%", "*", "_", "?", "*", "[*]", "?", "[?]", "[", "[[]")

func callOf(function string, arguments tokens) (string, error) {
	if as := arguments.find("as"); function == "cast" && as > 0 {
		value, err := arguments[:as].sqlite()
		if err != nil {
			return "", err
		} else if as > 1 {
			value = "(" + value + ")"
		}
		return castOf(value, arguments[as+1:].String())
	}
	text, err := arguments.sqlite()
	switch {
	case slices.Contains(sameFunctions, function):
		return function + "(" + text + ")", err
	case otherFunctions[function] != "":
		return fmt.Sprintf(otherFunctions[function], text), err
	}
	return "", fmt.Errorf("the function %s has no translation; write this check by hand, as docs/checks.md#sql says", function)
}

// castOf gives null for text that is not of the type, as Spark does. SQLite's own cast gives 0.
func castOf(value, typ string) (string, error) {
	typ = strings.ToLower(typ)
	switch {
	case wholeBits[typ] == 64:
		return fmt.Sprintf(`iif(cast(%s as text) regexp '^ *[-+]?\d+(\.\d*)? *$', cast(%[1]s as integer), null)`, value), nil
	case wholeBits[typ] > 0:
		most := 1<<(wholeBits[typ]-1) - 1
		return fmt.Sprintf(`iif(cast(%s as text) regexp '^ *[-+]?\d+(\.\d*)? *$' and cast(%[1]s as integer) between %d and %d, cast(%[1]s as integer), null)`, value, -most-1, most), nil
	case typ == "double", typ == "float":
		return fmt.Sprintf(`iif(cast(%s as text) regexp '^ *[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)? *$', cast(%[1]s as real), null)`, value), nil
	case typ == "boolean":
		return fmt.Sprintf(`iif(lower(%s) in ('t', 'true', 'y', 'yes', '1'), 1, iif(lower(%[1]s) in ('f', 'false', 'n', 'no', '0'), 0, null))`, value), nil
	case typ == "string":
		return "cast(" + value + " as text)", nil
	case typ == "timestamp":
		return "strftime('%Y-%m-%dT%H:%M:%f000Z', " + value + " || '', 'auto')", nil
	case typ == "date":
		return "date(" + value + " || '', 'auto')", nil
	}
	return "", fmt.Errorf("a cast to %s has no translation", typ)
}

// withCalls spells the language's own source.age.max() as max(source.age).
func (t tokens) withCalls() (out tokens) {
	for i := 0; i < len(t); i++ {
		if !t.is(i, ".") || !t.is(i+2, "(") || !t.is(i+3, ")") || len(out) == 0 {
			out = append(out, t[i])
			continue
		}
		start := len(out) - 1
		if start > 1 && out[start-1] == "." {
			start -= 2
		}
		argument := slices.Clone(out[start:])
		if argument.is(len(argument)-1, "*") {
			argument = tokens{"*"}
		}
		out = slices.Concat(out[:start], tokens{t[i+1], "("}, argument, tokens{")"})
		i += 3
	}
	return out
}
