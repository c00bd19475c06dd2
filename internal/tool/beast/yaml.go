package beast

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// line is a line of the config, and the variable that it comes from.
type line struct {
	text     string
	process  *process
	variable string
}

type block []line

func (p *process) key(name, yaml, variable string) block {
	if yaml == "" {
		return nil
	}
	return block{{name + ": " + yaml, p, variable}}
}

// mapping is nil when it has no keys.
func mapping(name string, keys ...block) block {
	inner := slices.Concat(keys...)
	if len(inner) == 0 {
		return nil
	}
	return append(block{{name + ":", inner[0].process, ""}}, inner.indent("  ")...)
}

func item(keys ...block) block { return slices.Concat(keys...).indent("- ") }

func (b block) indent(first string) block {
	for i := range b {
		b[i].text = first + b[i].text
		first = "  "
	}
	return b
}

func (b block) sameAs(other block) bool {
	return slices.EqualFunc(b, other, func(x, y line) bool { return x.text == y.text })
}

func (b block) render() []byte {
	var text []byte
	for _, l := range b {
		text = append(append(text, l.text...), '\n')
	}
	return text
}

var (
	plainText = regexp.MustCompile(`^[A-Za-z/]([\w./:-]*[\w/])?$`)
	otherType = regexp.MustCompile(`^(?i:true|false|null|yes|no|on|off|y|n)$`)
)

// scalar spells text so that neither YAML nor weir's variables read anything into it. Empty text is no value.
func scalar(text string) string {
	text = strings.ReplaceAll(text, "${", "$${")
	switch {
	case text == "" || plainText.MatchString(text) && !otherType.MatchString(text):
		return text
	case strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }):
		return strconv.Quote(text)
	default:
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
}

func list(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	var items []string
	for _, text := range texts {
		items = append(items, scalar(text))
	}
	return "[" + strings.Join(items, ", ") + "]"
}
