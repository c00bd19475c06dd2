package connect

import (
	"fmt"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/tool/draft"
)

// This file follows a topic's name through RegexRouter to its table.

// topicName is a name in parts. It is all text if the connector lists its topics.
type topicName []namePart

// namePart is text, or else an expression that depends on the topic.
type namePart struct {
	text, expression string
	// placeholder is set if a table's name can have the part without route.
	placeholder string
}

var wholeTopic = namePart{expression: "topic", placeholder: "topic"}

func (n topicName) text() (_ string, isKnown bool) {
	var text strings.Builder
	for _, part := range n {
		if part.expression != "" {
			return "", false
		}
		text.WriteString(part.text)
	}
	return text.String(), true
}

func (f flow) topicExpression() string {
	if text, isKnown := f.topic.text(); isKnown && text == f.source {
		return "topic"
	} else if isKnown {
		return strconv.Quote(text)
	}
	var terms []string
	for _, part := range f.topic {
		if part.expression != "" {
			terms = append(terms, part.expression)
		} else {
			terms = append(terms, strconv.Quote(part.text))
		}
	}
	return strings.Join(terms, " + ")
}

// javaPattern is a regular expression that must match a whole name.
type javaPattern struct {
	*regexp.Regexp
	whole *regexp.Regexp
	// shape is the same for expressions that differ only in their groups and anchors.
	shape string
	// topics is the shape of the connector's own pattern.
	topics string
}

// compile returns nil for an expression that weir cannot read as Java does.
func (im *importer) compile(name, text string) *javaPattern {
	pattern, err := regexp.Compile(text)
	whole, wholeErr := regexp.Compile("^(?:" + text + ")$")
	if err == nil && wholeErr == nil && !strings.Contains(text, "&&") {
		return &javaPattern{pattern, whole, shapeOf(text), shapeOf(im.pattern)}
	}
	const message = "is not a regular expression that weir reads; RE2 has no look-around, back-references, possessive repeats or &&"
	if name == "topics.regex" {
		im.reject(name, "%s, so list the topics, or use exclude_topics afterwards", message)
	} else {
		im.refuse(name, "it %s", message)
	}
	return nil
}

func shapeOf(text string) string {
	tree, err := syntax.Parse(strings.TrimSuffix(strings.TrimPrefix(text, "^"), "$"), syntax.Perl)
	if err != nil {
		return text
	}
	// Parsing it again joins the literals that the groups held apart.
	bare, err := syntax.Parse(withoutGroups(tree).String(), syntax.Perl)
	if err != nil {
		return text
	}
	return bare.String()
}

func withoutGroups(tree *syntax.Regexp) *syntax.Regexp {
	if tree.Op == syntax.OpCapture {
		return withoutGroups(tree.Sub[0])
	}
	for i, sub := range tree.Sub {
		tree.Sub[i] = withoutGroups(sub)
	}
	return tree
}

func (p *javaPattern) matchesAll() bool { return p.shape == shapeOf(".*") || p.shape == shapeOf(".+") }

// isSubscription reports that the expression is the connector's own pattern, and that no transform has changed the name.
func (p *javaPattern) isSubscription(f flow) bool {
	return p.shape == p.topics && slices.Equal(f.topic, topicName{wholeTopic})
}

func (p *javaPattern) split(f flow) (holds, fails []flow) {
	if text, isKnown := f.topic.text(); isKnown {
		return f.splitIf(true, p.whole.MatchString(text), "")
	}
	subject := f.topicExpression()
	if len(f.topic) > 1 {
		subject = "(" + subject + ")"
	}
	return f.splitIf(p.matchesAll() || p.isSubscription(f), true, subject+".matches("+strconv.Quote(p.whole.String())+")")
}

// replacementPart finds a group's number or name, an escaped character, or plain text in what replaces a match.
var replacementPart = regexp.MustCompile(`(?s)\$(\d)|\$\{(\w+)\}|\\(.)|([^$\\]+)|.`)

func (im *importer) regexRouter(prefix string) transform {
	pattern := im.compile(prefix+".regex", im.required(prefix+".regex"))
	replacement := im.text(prefix + ".replacement")
	if pattern == nil {
		return unchanged
	}
	// replace returns the replacement, with each group as a function gives it.
	replace := func(group func(int) topicName) (name topicName) {
		for _, part := range replacementPart.FindAllStringSubmatch(replacement, -1) {
			number, err := strconv.Atoi(part[1])
			if err != nil {
				number = pattern.SubexpIndex(part[2])
			}
			switch {
			case part[3]+part[4] != "":
				name = append(name, namePart{text: part[3] + part[4]})
			case number < 0 || number > pattern.NumSubexp():
				im.reject(prefix+".replacement", "refers to a group that the regex does not have")
			default:
				name = append(name, group(number)...)
			}
		}
		return name
	}
	if pattern.NumSubexp() > 9 {
		im.refuse(prefix+".regex", "weir follows up to nine groups")
	}
	return func(f flow) []flow {
		matched, others := pattern.split(f)
		for i := range matched {
			im.reroute(&matched[i], prefix, pattern, replace)
		}
		return append(matched, others...)
	}
}

// reachesEnd finds the expressions whose first match is all of a name that they match as a whole, even if a repeat in them is lazy.
var reachesEnd = regexp.MustCompile(`(\$|\.[*+]\)*)$`)

func (im *importer) reroute(f *flow, prefix string, pattern *javaPattern, replace func(func(int) topicName) topicName) {
	if text, isKnown := f.topic.text(); isKnown {
		// Java replaces the first match that it finds, which need not be the whole name.
		groups := pattern.FindStringSubmatch(text)
		span := pattern.FindStringIndex(text)
		replaced, _ := replace(func(number int) topicName { return topicName{{text: groups[number]}} }).text()
		f.topic = topicName{{text: text[:span[0]] + replaced + text[span[1]:]}}
		return
	}
	source := pattern.String()
	if (strings.Contains(source, "*?") || strings.Contains(source, "+?")) && !reachesEnd.MatchString(source) {
		im.refuse(prefix+".regex", "Java may replace only a part of the name with it; end it with $, or list the topics")
	}
	before := *f
	f.topic = replace(func(number int) topicName {
		if number == 0 || strings.Trim(source, "^$") == "(.*)" {
			return before.topic
		}
		part := namePart{expression: fmt.Sprintf("capture(%s, %q, \"$%d\")", before.topicExpression(), pattern.whole, number)}
		if pattern.isSubscription(before) && len(before.conditions) == 0 {
			f.pattern = withNamedGroups(source)
			part.placeholder = groupName(number)
		}
		return topicName{part}
	})
}

func groupName(number int) string { return "group" + strconv.Itoa(number) }

// groupStart finds where a capturing group opens, and takes escapes and classes whole so that nothing in them passes for that.
var groupStart = regexp.MustCompile(`\\.|\[(?:\\.|[^\]\\])*\]|\(\?P?<\w+>|\(\??`)

func withNamedGroups(pattern string) string {
	number := 0
	return groupStart.ReplaceAllStringFunc(pattern, func(match string) string {
		if match[0] != '(' || match == "(?" {
			return match
		}
		number++
		return "(?P<" + groupName(number) + ">"
	})
}

// mapTables applies the connector's own map from topics to tables, which comes after all transforms.
func (im *importer) mapTables(f flow) (flows []flow) {
	for _, pair := range slices.Backward(im.tables) {
		text, isKnown := f.topic.text()
		matched, others := f.splitIf(isKnown, text == pair[0], f.topicExpression()+" == "+strconv.Quote(pair[0]))
		for _, mapped := range matched {
			mapped.table = pair[1]
			// The name rules the map's other entries out.
			mapped.conditions = maps.Clone(mapped.conditions)
			maps.DeleteFunc(mapped.conditions, func(condition string, holds bool) bool {
				return !holds && strings.HasPrefix(condition, f.topicExpression()+" == ")
			})
			flows = append(flows, mapped)
		}
		if len(others) == 0 {
			return flows
		}
		f = others[0]
	}
	return append(flows, f)
}

var notInWord = regexp.MustCompile(`\W`)

// tableOf returns the name of a flow's table, and the keys that fill its placeholders.
func (im *importer) tableOf(f flow) (table string, route block) {
	if f.table != "" {
		return im.checkedTable(f.table), nil
	}
	// With a map, the connector neither mends a name nor looks for a dataset in it.
	isMapped := len(im.tables) > 0
	sanitizes := im.sanitizesTopics && !isMapped
	var template strings.Builder
	for _, part := range f.topic {
		switch {
		case part.expression == "":
			template.WriteString(part.text)
			continue
		case part.placeholder == "":
			part.placeholder = "part" + strconv.Itoa(len(route)+1)
			route = append(route, draft.Key(part.placeholder, draft.Scalar(part.expression), "transforms")...)
		}
		template.WriteString("{" + part.placeholder + "}")
	}
	table = template.String()
	var dataset string
	if before, after, hasDataset := strings.Cut(table, ":"); hasDataset && !isMapped {
		dataset = before + "."
		table = after
	}
	if sanitizes {
		table = sanitize(table)
	}
	if _, isKnown := f.topic.text(); !isKnown {
		im.noteMending(sanitizes)
	} else if dataset == "" && table == notInWord.ReplaceAllString(f.source, "_") && len(im.topics) > 1 {
		return "{topic}", nil
	}
	if len(route) > 0 {
		route = slices.Concat(draft.Mapping("route", route), draft.Key("max_tables", "10000", "transforms"))
	}
	return dataset + im.checkedTable(table), route
}

var unsanitary = regexp.MustCompile(`[^\w{}]`)

// sanitize is the connector's rule for a name. It leaves placeholders as they are.
func sanitize(name string) string {
	if name != "" && name[0] >= '0' && name[0] <= '9' {
		name = "_" + name
	}
	return unsanitary.ReplaceAllString(name, "_")
}

func (im *importer) noteMending(sanitizes bool) {
	if sanitizes {
		im.note(draft.Differs, "topics.regex", "if a table's name would start with a digit, the connector puts _ before it and weir does not; list such a topic")
	} else {
		im.note(draft.Differs, "topics.regex", "the connector keeps a topic's - in its table's name, and weir writes _; list the topics if any has one")
	}
}

// checkedTable keeps a dot in a table's name from passing for the end of a dataset's.
func (im *importer) checkedTable(name string) string {
	if strings.ContainsAny(name, ".:") {
		im.refuse(im.either(im.mapSetting, "sanitizeTopics"), "BigQuery allows no table named %s, so the connector cannot have filled it; this config writes _ there", name)
	}
	return strings.NewReplacer(".", "_", ":", "_").Replace(name)
}
