package beast

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/weir/weir/internal/tool/draft"
)

// topics keeps the meaning of Java's pattern. Both it and weir's must match a name whole.
func (p *process) topics() block {
	const variable = "KAFKA_TOPIC"
	pattern, excluded := splitLookaheads(p.required(variable))
	for _, part := range append([]string{pattern}, excluded...) {
		if _, err := regexp.Compile(part); err != nil || nestsClasses(part) {
			p.refuse(variable, "is not a pattern that RE2 reads as Java does; write it without lookarounds, backreferences, "+
				`possessive repeats, \p{Name} and classes within classes`)
			return nil
		}
	}
	if topic, isLiteral := literal(pattern); isLiteral && excluded == nil {
		return p.key("topics", draft.List([]string{topic}), variable)
	}
	return append(p.key("topic_pattern", draft.Scalar(pattern), variable), p.key("exclude_topics", draft.List(excluded), variable)...)
}

func literal(pattern string) (string, bool) {
	parsed, _ := syntax.Parse(pattern, syntax.Perl)
	return string(parsed.Rune), parsed.Op == syntax.OpLiteral && parsed.Flags&syntax.FoldCase == 0
}

// token is a quotation, an escape, a class up to its first ], or one character.
var token = regexp.MustCompile(`\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|.`)

// splitLookaheads turns each leading (?!x), the usual way to leave topics out, into a pattern for those.
func splitLookaheads(pattern string) (rest string, excluded []string) {
	rest = pattern
	for {
		group := strings.TrimPrefix(rest, "^")
		if !strings.HasPrefix(group, "(?!") {
			return rest, excluded
		}
		depth := 0
		end := 0
		for _, at := range token.FindAllStringIndex(group, -1) {
			switch group[at[0]:at[1]] {
			case "(":
				depth++
			case ")":
				depth--
				if depth == 0 && end == 0 {
					end = at[1]
				}
			case "|":
				if depth == 0 { // the lookahead is only the first choice's
					return pattern, nil
				}
			}
		}
		if end == 0 || end == len(group) {
			return pattern, nil
		}
		rest = group[end:]
		excluded = append(excluded, "(?:"+group[len("(?!"):end]+".*")
	}
}

// nestsClasses spots Java's unions and intersections, which RE2 would take for plain characters.
func nestsClasses(pattern string) bool {
	for _, t := range token.FindAllString(pattern, -1) {
		if class := escape.ReplaceAllString(t, "x"); class[0] == '[' && (strings.Contains(class[1:], "[") || strings.Contains(class, "&&")) {
			return true
		}
	}
	return false
}
