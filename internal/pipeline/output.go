package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/hide"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

// output is one destination of a pipeline: a topic, or a table, which may be many.
type output struct {
	index int
	// name is the table or topic as the config has it, numbered if another output has the same.
	name     string
	template table.Name
	filter   *expr.Expr  // nil takes every record
	rules    *hide.Rules // nil hides nothing
	forward  *hide.Forward
	policy   layout.Policy
	asBeast  bool
	spec     table.Spec
	slice    *slice  // nil for a table
	upsert   *upsert // nil where rows are appended
	pool     *worker.Pool
}

// OutputNames returns what flags, metrics and dead letters call a pipeline's outputs.
func OutputNames(p *config.Pipeline) (names []string) {
	uses := map[string]int{}
	for _, o := range p.Outputs {
		name := cmp.Or(o.Table, o.Topic)
		uses[name]++
		if uses[name] > 1 {
			name = fmt.Sprintf("%s#%d", name, uses[name])
		}
		names = append(names, name)
	}
	return names
}

// tables returns the outputs that are not topics.
func (p *Pipeline) tables() []*output {
	return slices.DeleteFunc(slices.Clone(p.outputs), func(o *output) bool { return o.slice != nil })
}

// slices returns the outputs that are topics.
func (p *Pipeline) slices() []*output {
	return slices.DeleteFunc(slices.Clone(p.outputs), func(o *output) bool { return o.slice == nil })
}

// narrow leaves a pipeline that is not running with some of its outputs, until restore is called.
func (p *Pipeline) narrow(only []*output) (restore func()) {
	all := p.outputs
	p.outputs = nil
	p.topics = map[string]*topic{}
	for i, o := range only {
		p.outputs = append(p.outputs, new(*o))
		p.outputs[i].index = i
	}
	return func() {
		p.outputs = all
		p.topics = map[string]*topic{}
	}
}

var (
	placeholder = regexp.MustCompile(`\{[^{}.]*\}`)
	notInName   = regexp.MustCompile(`\W`)
)

// tableFor fills in an output's placeholders. A type without a name goes by its topic's.
func (p *Pipeline) tableFor(o *output, topic, typeName string) (table.Name, error) {
	values := map[string]string{}
	if p.pattern != nil {
		for i, text := range p.pattern.FindStringSubmatch(topic) {
			name := p.pattern.SubexpNames()[i]
			if text != "" {
				values[name] = text
			}
		}
	}
	values["topic"] = topic
	values["type"] = cmp.Or(typeName, topic)
	fill := func(text string) string {
		return placeholder.ReplaceAllStringFunc(text, func(match string) string {
			return notInName.ReplaceAllString(values[strings.Trim(match, "{}")], "_")
		})
	}
	name := table.Name{Project: o.template.Project, Dataset: fill(o.template.Dataset), Table: fill(o.template.Table)}
	switch {
	case name.Dataset == "" || name.Table == "":
		return name, fault.Hold(fault.SchemaConflict, fmt.Errorf("topic %s leaves the name %q empty", topic, o.name),
			"make the pattern's group match something, or exclude the topic")
	case p.reserved[name]:
		return name, fault.Hold(fault.SchemaConflict, fmt.Errorf("topic %s would be written to %s, which holds dead letters or results", topic, name),
			"exclude the topic, or name another table")
	}
	return name, nil
}

// outputError is an error that stops one output, and so the partitions that feed it.
type outputError struct {
	output *output
	error
}

func (e outputError) Unwrap() error { return e.error }

// tableError says which of an output's tables an error is about.
type tableError struct {
	name table.Name
	error
}

func (e tableError) Unwrap() error { return e.error }

func tableOf(err error) string {
	if about, ok := errors.AsType[tableError](err); ok {
		return about.name.String()
	}
	return ""
}
