package store

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// A token is a comment, a run of spaces, something quoted, a word, or one other character.
var (
	tokenPattern = regexp.MustCompile("(?s)--[^\n]*|/\\*.*?\\*/|\\s+|(?:'[^']*')+|(?:\"[^\"]*\")+|(?:`[^`]*`)+|\\[[^\\]]*\\]|[\\pL\\pM\\pN_$]+|.")
	namePattern  = regexp.MustCompile("^[\\pL\\pM\\pN_\"`\\[]")

	clausesAfterFrom = strings.Fields("WHERE GROUP HAVING WINDOW ORDER LIMIT UNION INTERSECT EXCEPT")
	joinWords        = strings.Fields("JOIN INNER LEFT RIGHT FULL CROSS NATURAL ON USING")

	errNotSelect = errors.New("the sandbox's tables are read-only here: give one SELECT statement")
)

func tokenize(text string) []string { return tokenPattern.FindAllString(text, -1) }

func isBlank(token string) bool {
	return strings.TrimSpace(token) == "" || strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*")
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func unquote(token string) string {
	if len(token) > 1 && strings.ContainsRune("\"`[", rune(token[0])) {
		return token[1 : len(token)-1]
	}
	return token
}

// words returns the tokens that are not blank, in upper case.
func words(tokens []string) []string {
	var out []string
	for _, token := range tokens {
		if !isBlank(token) {
			out = append(out, strings.ToUpper(token))
		}
	}
	return out
}

func firstWord(tokens []string) string {
	for _, token := range tokens {
		if !isBlank(token) {
			return strings.ToUpper(token)
		}
	}
	return ""
}

func selectsStar(tokens []string) bool {
	w := words(tokens)
	for i := 1; i < len(w); i++ {
		if w[i] == "*" && slices.Contains([]string{"SELECT", "DISTINCT", "ALL", ",", "."}, w[i-1]) {
			return true
		}
	}
	return false
}

// commonTables returns, in upper case, the names that WITH defines: name [(columns)] AS (.
func commonTables(tokens []string) []string {
	var names []string
	w := words(tokens)
	for i := 1; i+1 < len(w); i++ {
		if w[i] != "AS" || !slices.Contains([]string{"(", "MATERIALIZED", "NOT"}, w[i+1]) {
			continue
		}
		at := i - 1
		if w[at] == ")" {
			for at > 1 && w[at] != "(" {
				at--
			}
			at = max(0, at-1)
		}
		names = append(names, unquote(w[at]))
	}
	return names
}

// rewrite replaces each table name in a SELECT with the subquery that resolve gives.
func rewrite(tokens []string, resolve func(name string) (source, alias string, err error)) (string, error) {
	if !slices.Contains([]string{"SELECT", "WITH", "VALUES"}, firstWord(tokens)) {
		return "", errNotSelect
	}
	var out strings.Builder
	common := commonTables(tokens)
	inFrom := []bool{false} // for each open parenthesis
	wantTable := false
	previous := ""
	for len(tokens) > 0 {
		token := tokens[0]
		top := len(inFrom) - 1
		word := strings.ToUpper(token)
		taken := 1
		atTable := wantTable
		wantTable = false
		switch {
		case isBlank(token):
			wantTable = atTable
			word = previous
		case word == ";":
			if slices.ContainsFunc(words(tokens), func(w string) bool { return w != ";" }) {
				return "", errNotSelect
			}
			return out.String(), nil
		case word == "(":
			inFrom = append(inFrom, atTable)
			wantTable = atTable
		case word == ")":
			inFrom = inFrom[:max(1, top)]
		case word == "FROM" && previous != "DISTINCT", word == "JOIN":
			inFrom[top] = true
			wantTable = true
		case word == ",":
			wantTable = inFrom[top]
		case word == "SELECT", word == "WITH", word == "VALUES", slices.Contains(clausesAfterFrom, word):
			inFrom[top] = false
		case atTable && namePattern.MatchString(token):
			name, length := tableName(tokens)
			next := firstWord(tokens[length:])
			if next == "(" || slices.Contains(common, strings.ToUpper(name)) {
				break // a function such as json_each, or a name from WITH
			}
			source, alias, err := resolve(name)
			if err != nil {
				return "", err
			}
			token = source
			taken = length
			if !namePattern.MatchString(next) || slices.Contains(clausesAfterFrom, next) || slices.Contains(joinWords, next) {
				token += " AS " + quote(alias)
			}
		}
		out.WriteString(token)
		tokens = tokens[taken:]
		previous = word
	}
	return out.String(), nil
}

// tableName reads a name such as my-project.events.`order lines`, and says how many tokens it takes.
func tableName(tokens []string) (name string, length int) {
	name = unquote(tokens[0])
	length = 1
	for length+1 < len(tokens) && (tokens[length] == "." || tokens[length] == "-") && namePattern.MatchString(tokens[length+1]) {
		name += tokens[length] + unquote(tokens[length+1])
		length += 2
	}
	return name, length
}
