package check

import (
	"regexp"
	"slices"
	"strings"
)

// use is a set of things that a query does with a column.
type use uint8

const (
	// computed is arithmetic, or an order against a number.
	computed use = 1 << iota
	// ordered is min, max, a sort, an order against anything else, or a function of time.
	ordered
)

var (
	sqlToken = regexp.MustCompile("'(?:[^']|'')*'|\"(?:[^\"]|\"\")*\"|`[^`]*`|\\[[^\\]]*\\]|\\.?\\d[\\w.]*|[\\pL_][\\pL\\pN_$]*|->>|->|\\|\\||[<>!=]=|<>|\\S")

	arithmetic  = strings.Fields("+ - * / %")
	comparisons = strings.Fields("< <= > >= between")
	// tighter operators take a value before arithmetic can.
	tighter          = strings.Fields("|| -> ->>")
	numericFunctions = strings.Fields(`sum total avg abs round ceil ceiling floor trunc sign sqrt pow power exp ln log log2 log10 mod
		variance var_samp var_pop stddev stddev_samp stddev_pop kurtosis median percentile percentile_cont percentile_disc`)
	orderFunctions = strings.Fields("min max date time datetime julianday unixepoch strftime timediff")
	// passingFunctions give a value of their argument's type.
	passingFunctions = strings.Fields("min max coalesce ifnull nullif trim ltrim rtrim lower upper lag lead first_value last_value")
	// beforeGroup are the words after which a parenthesis only groups.
	beforeGroup = strings.Fields("select where and or not on when then else by having between distinct")
)

// statement is a query's tokens, in lower case. SQLite takes any text for a number and shows no syntax
// tree, so the tokens around a name are all that can tell what the query does with it.
type statement []string

func tokensOf(query string) statement {
	text, _ := oneStatement(query) // New has refused several
	return sqlToken.FindAllString(strings.ToLower(text), -1)
}

func (s statement) at(i int) string {
	if i < 0 || i >= len(s) {
		return " "
	}
	return s[i]
}

func (s statement) is(i int, words ...string) bool { return slices.Contains(words, s.at(i)) }

func (s statement) nameAt(i int) string {
	token := s.at(i)
	if len(token) > 1 && strings.ContainsAny(token[:1], "\"`[") {
		return strings.ReplaceAll(token[1:len(token)-1], `""`, `"`)
	}
	return token
}

func (s statement) isNumber(i int) bool {
	digits := strings.TrimPrefix(s.at(i), ".")
	return digits != "" && digits[0]-'0' <= 9
}

// enclosing finds the parenthesis around a token: the opening one with a step of -1, and the closing one with 1.
func (s statement) enclosing(i, step int) int { return s.seek(i, step, "(", ")") }

func (s statement) enclosingCase(i, step int) int { return s.seek(i, step, "case", "end") }

func (s statement) seek(i, step int, opening, closing string) int {
	depth := 0
	for i += step; i >= 0 && i < len(s); i += step {
		switch s[i] {
		case opening:
			depth += step
		case closing:
			depth -= step
		}
		if depth < 0 {
			break
		}
	}
	return i
}

// scope returns where the subquery around a token opens, or -1 in the outermost query.
func (s statement) scope(i int) int {
	i = s.enclosing(i, -1)
	for i >= 0 && !s.is(i+1, "select", "with") {
		i = s.enclosing(i, -1)
	}
	return i
}

// isShadowed reports whether the name at i may be one that another subquery gives to a result of its own.
func (s statement) isShadowed(i int) bool {
	for j := range s {
		if s.is(j-1, "as") && s.nameAt(j) == s.nameAt(i) {
			if scope := s.scope(j); scope >= 0 && (i < scope || i > s.enclosing(scope, 1)) {
				return true
			}
		}
	}
	return false
}

// useOf returns what the query does with a column, also under the other names that it gives it.
func (s statement) useOf(column string) (found use) {
	names := []string{strings.ToLower(column)}
	for n := 0; n < len(names); n++ {
		for i := range s {
			if s.nameAt(i) != names[n] || s.is(i+1, "(", ".") || s.is(i-1, "as") || n == 0 && s.isShadowed(i) {
				continue
			}
			if s.is(i-2, "typeof") {
				return 0 // the query tells the types apart itself
			}
			here, alias := s.useAt(i)
			found |= here
			if alias != "" && !slices.Contains(names[1:], alias) {
				names = append(names, alias)
			}
		}
	}
	return found
}

// useAt follows the value at i outwards, for as long as it keeps its type.
func (s statement) useAt(i int) (found use, alias string) {
	before := i - 1
	after := i + 1
	if s.is(before, ".") {
		before -= 2
	}
	for {
		if s.is(before, "then", "else") && s.is(after, "when", "else", "end") {
			before = s.enclosingCase(before+1, -1) - 1
			after = s.enclosingCase(after-1, 1) + 1
			continue
		}
		if !s.is(before, "(", ",", "distinct") || !s.is(after, ")", ",") || s.enclosing(before+1, -1) == s.scope(before+1) {
			break
		}
		open := s.enclosing(before+1, -1)
		if s.is(open-1, orderFunctions...) {
			found |= ordered
		}
		switch {
		case s.is(open-1, numericFunctions...):
			return computed, ""
		case s.is(open-1, passingFunctions...), s.is(open-1, "iif", "if") && s.is(before, ","):
			before = open - 2
		case s.is(open-1, slices.Concat(beforeGroup, arithmetic, comparisons, []string{"(", ","})...):
			before = open - 1
		default:
			return found, ""
		}
		after = s.enclosing(open, 1) + 1
	}
	isLeft := s.is(after, comparisons...) || s.is(after, "not") && s.is(after+1, "between")
	other := after + 1
	for s.is(other, "between", "-") {
		other++
	}
	switch {
	case s.is(before, tighter...), s.is(after, tighter...):
	case s.is(before, arithmetic...), s.is(after, arithmetic...), isLeft && s.isNumber(other), s.is(before, comparisons...) && s.isNumber(before-1):
		found |= computed
	case isLeft, s.is(before, comparisons...), s.is(before, "by", ",") && s.isInOrderBy(before):
		found |= ordered
	case s.is(after, "as") && s.is(before, "select", ",", "distinct"):
		alias = s.nameAt(after + 1)
	case s.is(after+1, "from", ",") && !s.is(after, ",", "from", ")") && s.is(before, "select", ",", "distinct"):
		alias = s.nameAt(after)
	}
	return found, alias
}

// isInOrderBy reports whether the comma or the by at i is one of a sort.
func (s statement) isInOrderBy(i int) bool {
	for open := s.enclosing(i, -1); i > open && !s.is(i, "select", "from"); i-- {
		if s.is(i, ")") {
			i = s.enclosing(i, -1)
		} else if s.is(i, "by") {
			return s.is(i-1, "order")
		}
	}
	return false
}

// joins reports whether the query reads source more than once.
func (s statement) joins() bool {
	first := slices.Index(s, "source")
	return slices.Contains(s, "join") || slices.Contains(s[first+1:], "source")
}
