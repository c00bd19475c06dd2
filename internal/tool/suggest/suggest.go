// Package suggest finds quality rules that a topic's recent records meet. It writes and commits nothing.
package suggest

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/sink/table"
)

const (
	// A field's values are listed if they are few and short, and each has come often enough to suggest that there are no others.
	maxListed, maxListedBytes, leastEach = 10, 40, 10
	maxDepth, maxFields                  = 5, 1000
)

// Rule is one for quality.rules.
type Rule struct {
	Name   string `json:"name"`
	Expect string `json:"expect"`
}

// Suggestion is the rules for one pipeline, and how many records they are drawn from.
type Suggestion struct {
	Pipeline string `json:"pipeline"`
	Records  int    `json:"records"`
	Rules    []Rule `json:"rules"`
}

// field is what some records had at one path.
type field struct {
	path, selector string
	set            int
	// mayLack says that a record could be without it, so that a rule about that is of use.
	mayLack bool
	kind    model.Kind
	// texts counts the values, until there are too many.
	texts map[string]int
}

type survey struct {
	fields []*field
	byPath map[string]*field
	hidden map[string]bool
}

// Rules reads up to limit of the newest records of each topic. It draws up likely rules, and keeps those that every record meets.
// It suggests nothing about a hidden field, and no rule whose name the pipeline has already.
func Rules(ctx context.Context, d *convert.Definition, topics []string, limit int) (Suggestion, error) {
	suggestion := Suggestion{Pipeline: d.Name(), Rules: []Rule{}}
	samples := map[string][]cluster.PartitionRecord{}
	for _, topic := range topics {
		records, err := cluster.Latest(ctx, d.Kafka, topic, limit)
		if cluster.IsMissingTopic(err) {
			return suggestion, fmt.Errorf("topic %s does not exist, or this user may not see it", topic)
		} else if err != nil {
			return suggestion, err
		}
		samples[topic] = records
	}
	converter := convert.New(d.Source, nil, table.Rehearse(nil), convert.Options{})
	each := func(see func(*expr.Input, func(path string) bool)) error {
		for _, topic := range topics {
			err := converter.ConvertEach(ctx, topic, samples[topic], samples[topic], func(c *convert.Conversion, _ *cluster.PartitionRecord, err error) error {
				if input, hidden := c.Measured(); err == nil && input != nil {
					see(input, hidden)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
	s := survey{byPath: map[string]*field{}, hidden: map[string]bool{}}
	err := each(func(in *expr.Input, hidden func(string) bool) {
		suggestion.Records++
		s.add(in.Tape, tape.Root, in.Type, &field{selector: "record"}, hidden)
	})
	if err != nil {
		return suggestion, err
	}
	candidates := s.candidates(suggestion.Records)
	var evaluator expr.Evaluator
	err = each(func(in *expr.Input, _ func(string) bool) {
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool {
			met, _ := evaluator.Bool(c.compiled, in)
			return !met
		})
	})
	suggestion.Rules = choose(candidates, d.Config.Quality.Rules)
	return suggestion, err
}

// plainName matches the names that CEL can select with a dot.
var plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (s *survey) add(t *tape.Tape, record tape.Cell, typ *model.Type, parent *field, hidden func(string) bool) {
	for i, declared := range typ.Fields {
		path := model.Path(parent.path, declared.Name)
		cell := t.Field(record, i)
		if s.byPath[path] == nil && len(s.fields) < maxFields && plainName.MatchString(declared.Name) {
			s.byPath[path] = &field{path: path, selector: parent.selector + "." + declared.Name, texts: map[string]int{}}
			s.fields = append(s.fields, s.byPath[path])
		}
		f := s.byPath[path]
		if f == nil {
			continue
		}
		s.hidden[path] = s.hidden[path] || hidden(path)
		f.mayLack = f.mayLack || declared.Nullable || declared.Repeated
		if cell.Kind == model.Null {
			continue
		}
		f.set++
		f.kind = cell.Kind
		if cell.Kind == model.String && len(f.texts) <= maxListed {
			f.texts[string(t.Bytes(cell))]++
		}
		if cell.Kind == model.Record && strings.Count(path, ".") < maxDepth {
			s.add(t, cell, declared.Type, f, hidden)
		}
	}
}

type candidate struct {
	Rule
	// about is the field's path, unless the rule only asks for it to be set.
	about    string
	compiled *expr.Expr
}

// candidates lists each field's rules from the strictest to the mildest.
func (s *survey) candidates(records int) (all []candidate) {
	for _, f := range s.fields {
		if s.hidden[f.path] || f.set == 0 {
			continue
		}
		add := func(about, suffix, expect string) {
			name := strings.TrimLeft(f.path, "_") + "_" + suffix
			if compiled, err := expr.Compile(expect); err == nil && len(name) <= 100 && name[0] != '_' {
				all = append(all, candidate{Rule{name, expect}, about, compiled})
			}
		}
		guard := ""
		if f.set < records {
			guard = "!has(" + f.selector + ") || "
		} else if f.mayLack {
			add("", "is_set", "has("+f.selector+")")
		}
		switch f.kind {
		case model.Int, model.Float, model.Number, model.Decimal:
			add(f.path, "is_positive", guard+f.selector+" > 0")
			add(f.path, "is_not_negative", guard+f.selector+" >= 0")
		case model.String:
			if listed := f.listed(); listed != "" {
				add(f.path, "is_known", guard+f.selector+" in ["+listed+"]")
			}
			add(f.path, "is_uuid", guard+f.selector+`.matches("^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$")`)
			add(f.path, "is_email", guard+f.selector+`.matches("^[^@ ]+@[^@ ]+$")`)
			add(f.path, "is_not_empty", guard+f.selector+` != ""`)
		}
	}
	return all
}

// listed spells the field's values if they look like all that it has, and is else empty.
func (f *field) listed() string {
	var quoted []string
	for _, text := range slices.Sorted(maps.Keys(f.texts)) {
		// A config would take ${ for a variable.
		if len(f.texts) > maxListed || f.texts[text] < leastEach || len(text) > maxListedBytes || strings.Contains(text, "$") {
			return ""
		}
		quoted = append(quoted, strconv.Quote(text))
	}
	return strings.Join(quoted, ", ")
}

// choose keeps the strictest rule about each field's values, and as many as the config has room for.
func choose(met []candidate, existing []config.Rule) []Rule {
	rules := []Rule{}
	taken := map[string]bool{}
	for _, rule := range existing {
		taken[rule.Name] = true
	}
	for i, c := range met {
		isMilder := i > 0 && c.about != "" && met[i-1].about == c.about
		if !isMilder && !taken[c.Name] && len(existing)+len(rules) < config.MaxRules {
			taken[c.Name] = true
			rules = append(rules, c.Rule)
		}
	}
	return rules
}
