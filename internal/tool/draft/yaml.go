package draft

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Line is a line of a config, and the setting that it comes from.
type Line[Origin any] struct {
	Text   string
	Origin Origin
}

// Block is some lines of YAML.
type Block[Origin any] []Line[Origin]

// Key is nil when it has no value.
func Key[Origin any](name, yaml string, origin Origin) Block[Origin] {
	if yaml == "" {
		return nil
	}
	return Block[Origin]{{name + ": " + yaml, origin}}
}

// Text is a key whose value keeps its lines. The first must not start with a space.
func Text[Origin any](name, text string, origin Origin) Block[Origin] {
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }) {
		return Key(name, Scalar(text), origin)
	}
	lines := Key(name, "|-", origin)
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "${", "$${"), "\n") {
		lines = append(lines, Line[Origin]{"  " + line, origin})
	}
	return lines
}

// Mapping is nil when it has no keys.
func Mapping[Origin any](name string, keys ...Block[Origin]) Block[Origin] {
	inner := slices.Concat(keys...)
	if len(inner) == 0 {
		return nil
	}
	return append(Block[Origin]{{name + ":", inner[0].Origin}}, inner.indent("  ")...)
}

// Item makes some keys an element of a list.
func Item[Origin any](keys ...Block[Origin]) Block[Origin] {
	return slices.Concat(keys...).indent("- ")
}

func (b Block[Origin]) indent(first string) Block[Origin] {
	for i := range b {
		b[i].Text = first + b[i].Text
		first = "  "
	}
	return b
}

// SameAs compares the text alone.
func (b Block[Origin]) SameAs(other Block[Origin]) bool {
	return slices.EqualFunc(b, other, func(x, y Line[Origin]) bool { return x.Text == y.Text })
}

// OriginOf returns the origin of a line, which counts from 1, or of the nearest that there is.
func (b Block[Origin]) OriginOf(line int) Origin { return b[min(max(line, 1), len(b))-1].Origin }

// Render returns the text.
func (b Block[Origin]) Render() []byte {
	var text []byte
	for _, l := range b {
		text = append(append(text, l.Text...), '\n')
	}
	return text
}

var (
	plainText = regexp.MustCompile(`^[A-Za-z/]([\w./:-]*[\w/])?$`)
	otherType = regexp.MustCompile(`^(?i:true|false|null|yes|no|on|off|y|n)$`)
)

// Scalar spells text so that neither YAML nor weir's variables read anything into it. Empty text is no value.
func Scalar(text string) string {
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

// List spells texts as a list. An empty one is no value.
func List(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	var items []string
	for _, text := range texts {
		items = append(items, Scalar(text))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// MaxMillis is the longest duration that is imported: 250 years.
const MaxMillis = 250 * 365 * 86_400_000

// Duration spells milliseconds in the largest unit that fits. One that is not positive is no value.
func Duration(millis int64) string {
	for _, unit := range []struct {
		name   string
		millis int64
	}{{"d", 86_400_000}, {"h", 3_600_000}, {"m", 60_000}, {"s", 1000}, {"ms", 1}} {
		if millis > 0 && millis%unit.millis == 0 {
			return fmt.Sprint(millis/unit.millis, unit.name)
		}
	}
	return ""
}
