package griffin

import (
	"regexp"
	"slices"
	"strings"
)

// tokens are a piece of Spark's SQL, or of Griffin's own language, which is nearly that.
type tokens []string

var (
	token      = regexp.MustCompile(`(?s)'(\\.|[^'\\])*'|"(\\.|[^"\\])*"|` + "`[^`]*`" + `|--[^\n]*|/\*.*?\*/|\d+(\.\d+)?([eE][-+]?\d+)?\b|[\pL\pN_]+|<=>|<>|[<>!=]=|&&|\|\||\S`)
	identifier = regexp.MustCompile("^([\\pL_][\\pL\\pN_]*|`[^`]+`)$")
	number     = regexp.MustCompile(`^-? ?\d+(\.\d+)?([eE][-+]?\d+)?$`)
	escape     = regexp.MustCompile(`(?s)\\.`)
	// keywords may come before a parenthesis, and are no functions.
	keywords = strings.Fields("select from where and or not in on as by when then else case having join exists over filter between distinct union all using like rlike regexp is")
)

func tokensOf(text string) tokens {
	return slices.DeleteFunc(token.FindAllString(text, -1), func(t string) bool { return t == ";" || strings.HasPrefix(t, "--") || strings.HasPrefix(t, "/*") })
}

func (t tokens) is(i int, words ...string) bool {
	return i >= 0 && i < len(t) && slices.Contains(words, strings.ToLower(t[i]))
}

func (t tokens) name(i int) string { return strings.Trim(t[i], "`") }

func (t tokens) isCall(i int) bool {
	return i >= 0 && t.is(i+1, "(") && identifier.MatchString(t[i]) && !t.is(i, keywords...)
}

func isString(token string) bool { return len(token) > 1 && (token[0] == '\'' || token[0] == '"') }

// stringOf gives a string's value. Spark takes either kind of quote, and backslashes.
func stringOf(token string) string {
	return escape.ReplaceAllStringFunc(token[1:len(token)-1], func(escaped string) string {
		if plain, known := map[string]string{`\n`: "\n", `\t`: "\t", `\r`: "\r", `\%`: `\%`, `\_`: `\_`}[escaped]; known {
			return plain
		}
		return escaped[1:]
	})
}

// find returns where one of some words first stands outside all parentheses, or -1.
func (t tokens) find(words ...string) int {
	depth := 0
	for i := range t {
		if depth == 0 && t.is(i, words...) {
			return i
		} else if t[i] == "(" {
			depth++
		} else if t[i] == ")" {
			depth--
		}
	}
	return -1
}

func (t tokens) split(words ...string) (parts []tokens) {
	for at := t.find(words...); at >= 0; at = t.find(words...) {
		parts = append(parts, t[:at])
		t = t[at+1:]
	}
	return append(parts, t)
}

// inside returns what is between the parenthesis at open and its partner, if it has one.
func (t tokens) inside(open int) (inner tokens, ok bool) {
	if !t.is(open, "(") {
		return nil, false
	}
	size := t[open+1:].find(")")
	return t[open+1 : open+1+max(size, 0)], size >= 0
}

// bare takes away the parentheses around the whole.
func (t tokens) bare() tokens {
	if inner, ok := t.inside(0); ok && len(inner) == len(t)-2 {
		return inner.bare()
	}
	return t
}

// column reads a name, which may have its table's before it.
func (t tokens) column() (table, name string) {
	switch {
	case len(t) == 1 && identifier.MatchString(t[0]):
		return "", t.name(0)
	case len(t) == 3 && t[1] == "." && identifier.MatchString(t[2]):
		return t.name(0), t.name(2)
	}
	return "", ""
}

// items returns what a query selects. The query must have a from.
func (t tokens) items() []tokens { return t[1:t.find("from")].split(",") }

// selected names a query's columns, given those of its table. It returns nil if one has no known name.
func (t tokens) selected(before []string) (names []string) {
	for _, item := range t.items() {
		switch last := len(item) - 1; {
		case item.is(last, "*") && before != nil:
			names = append(names, before...)
		case last >= 0 && identifier.MatchString(item[last]):
			names = append(names, item.name(last))
		default:
			return nil
		}
	}
	return names
}

// renamed gives tables other names. The old ones are in lower case.
func (t tokens) renamed(tables map[string]string) tokens {
	t = slices.Clone(t)
	for i := range t {
		if name, known := tables[strings.ToLower(t.name(i))]; known && (t.is(i-1, "from", "join") || t.is(i+1, ".")) {
			t[i] = name
		}
	}
	return t
}

func (t tokens) String() string {
	var text strings.Builder
	for i, token := range t {
		if i > 0 && !t.is(i, ",", ")", ".") && !t.is(i-1, "(", ".") && !t.isCall(i-1) {
			text.WriteByte(' ')
		}
		text.WriteString(token)
	}
	return text.String()
}
