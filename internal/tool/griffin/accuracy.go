package griffin

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/tool/draft"
)

func (j *job) accuracy(r rule) ([]check, error) {
	names := [2]string{r.Source, r.Config.text("ref.source")}
	if r.Type == "" && len(j.Sources) > 1 {
		names[0] = cmp.Or(r.Details.text("source"), j.Sources[max(slices.IndexFunc(j.Sources, func(d dataSource) bool { return d.Baseline }), 0)].Name)
		other := slices.IndexFunc(j.Sources, func(d dataSource) bool { return d.Name != names[0] })
		names[1] = cmp.Or(r.Details.text("target"), j.Sources[max(other, 0)].Name)
	}
	parts, err := keyParts(r, names)
	if err != nil {
		return nil, err
	}
	var sides block
	var reach int64
	for i, role := range []string{"source", "target"} {
		s, err := j.source(names[i])
		if err != nil {
			return nil, err
		}
		keys, err := s.side(parts[i], r.Type != "" && i == 0)
		if err != nil {
			return nil, err
		}
		sides = append(sides, draft.Mapping(role, keys)...)
		reach = max(reach, s.reach)
	}
	j.note(draft.Differs, "accuracy", "the figures are named total, matched, miss and matched_ratio; set min_matched to make misses fail the check")
	if r.Type == "" {
		j.note(draft.Differs, "accuracy", "null equals only null and not the empty string, and a key that is null in every part needs a match like any other")
	}
	return []check{{"", draft.Mapping("accuracy", sides, key("within", draft.Duration(reach)))}}, nil
}

// part is a column of a key, and the methods of CEL that are called on it.
type part struct{ column, methods string }

var textMethods = map[string]string{"upper": ".upperAscii()", "lower": ".lowerAscii()", "trim": ".trim()"}

func partOf(t tokens) (table string, p part) {
	t = t.bare()
	if inner, ok := t.inside(1); ok && len(inner) == len(t)-3 && textMethods[strings.ToLower(t[0])] != "" {
		table, p = partOf(inner)
		p.methods += textMethods[strings.ToLower(t[0])]
		return table, p
	}
	table, p.column = t.column()
	return table, p
}

// keyParts returns the source's key and the target's.
func keyParts(r rule, names [2]string) (parts [2][]part, err error) {
	if names[1] == "" {
		return parts, errors.New("accuracy needs a second data source, to compare with")
	}
	if r.Type != "" {
		for _, pair := range r.Config.list("expr") {
			parts[0] = append(parts[0], part{column: settingsOf(pair).text("source.col")})
			parts[1] = append(parts[1], part{column: settingsOf(pair).text("ref.col")})
		}
		return parts, nil
	}
	for _, condition := range tokensOf(r.Rule).bare().split("and", "&&") {
		operands := condition.bare().split("=", "==")
		var found [2]bool
		for _, operand := range operands {
			table, p := partOf(operand)
			if side := slices.IndexFunc(names[:], func(name string) bool { return strings.EqualFold(name, table) }); side >= 0 {
				parts[side] = append(parts[side], p)
				found[side] = true
			}
		}
		if len(operands) != 2 || found != [2]bool{true, true} {
			return parts, fmt.Errorf("%s is not a column of each side that are equal, with at most upper, lower or trim; a key in CEL may say it", condition)
		}
	}
	return parts, nil
}

var celName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func fieldOf(column string) string {
	if celName.MatchString(column) && !slices.Contains([]string{"in", "true", "false", "null"}, column) {
		return "record." + column
	}
	return "record[" + strconv.Quote(column) + "]"
}

// side spells a side of an accuracy check, whose steps become a filter. With missesNull, a null matches nothing.
func (s *source) side(parts []part, missesNull bool) (block, error) {
	var spelt, filters []string
	for _, p := range parts {
		column, err := origin(s.steps, p.column)
		if err != nil {
			return nil, err
		}
		switch {
		case p.methods != "":
			column = `string(coalesce(` + fieldOf(column) + `, ""))` + p.methods
		case missesNull:
			column = `coalesce(` + fieldOf(column) + `, "(null in the source)")`
		case !celName.MatchString(column):
			column = fieldOf(column)
		}
		spelt = append(spelt, column)
	}
	for i, step := range s.steps {
		rest := step[step.find("from")+2:]
		if len(rest) > 0 && !rest.is(0, "where") || step.is(1, "distinct") {
			return nil, fmt.Errorf("the pre.proc of %s does more than pick rows and columns, which an accuracy check cannot", s.name)
		} else if len(rest) > 0 {
			filter, err := filterOf(s.steps[:i], rest[1:])
			if err != nil {
				return nil, err
			}
			filters = append(filters, filter)
		}
	}
	return slices.Concat(s.keys(), key("key", draft.List(spelt)), key("filter", draft.Scalar(strings.Join(filters, " && ")))), nil
}

// origin follows a column back through some steps, to its name in the records.
func origin(steps []tokens, column string) (string, error) {
	for _, step := range slices.Backward(steps) {
		for _, item := range step.items() {
			if last := len(item) - 1; last > 0 && strings.EqualFold(item.name(last), column) {
				_, plain := item.split("as")[0].column()
				if plain == "" {
					return "", fmt.Errorf("pre.proc computes %s, and an accuracy check compares the records' own fields; a key in CEL may say it", column)
				}
				column = plain
				break
			}
		}
	}
	return column, nil
}

var comparisons = map[string]string{"=": "==", "==": "==", "<>": "!=", "!=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}

// filterOf spells in CEL a condition that compares columns with constants. A null meets no comparison, as in SQL.
func filterOf(steps []tokens, t tokens) (string, error) {
	t = t.bare()
	for _, joint := range [][2]string{{"or", " || "}, {"and", " && "}} {
		if at := t.find(joint[0]); at >= 0 {
			left, leftErr := filterOf(steps, t[:at])
			right, rightErr := filterOf(steps, t[at+1:])
			return "(" + left + joint[1] + right + ")", cmp.Or(leftErr, rightErr)
		}
	}
	if len(t) > 2 && identifier.MatchString(t[0]) {
		column, err := origin(steps, t.name(0))
		field := fieldOf(column)
		operator := comparisons[t[1]]
		switch rest := t[2:].String(); {
		case t.is(1, "is") && strings.EqualFold(rest, "null"):
			return field + " == null", err
		case t.is(1, "is") && strings.EqualFold(rest, "not null"):
			return field + " != null", err
		case operator != "" && number.MatchString(rest):
			return fmt.Sprintf("%s != null && %[1]s %s %s", field, operator, rest), err
		case operator != "" && len(t) == 3 && isString(rest):
			return fmt.Sprintf("%s != null && %[1]s %s %q", field, operator, stringOf(rest)), err
		}
	}
	return "", fmt.Errorf("the condition %s of pre.proc has no translation; take it out, and give the side a filter in CEL", t)
}
