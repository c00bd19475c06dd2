package beast

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/tool/draft"
)

// process is one Beast on its way to being a pipeline. It keeps track of the variables that were read.
type process struct {
	Env
	*importer
	// prefix starts the names of the Kafka client's properties.
	prefix string
	used   map[string]bool

	name, project, dataset, table string
}

// secret returns a value that must not be printed.
func (p *process) secret(name string) string {
	p.used[name] = true
	return strings.TrimSpace(p.variables[name].value)
}

// text returns a value that may be printed, or "" after refusing it.
func (p *process) text(name string) string {
	switch value := p.secret(name); {
	case p.variables[name].dangling:
		p.refuse(name, "refers to a variable or command that the file does not define; write the value out, or put a literal $ in single quotes")
	case strings.ContainsFunc(value, unicode.IsControl):
		p.refuse(name, "holds a line break or another control character; check its quotes")
	default:
		return value
	}
	return ""
}

func (p *process) required(name string) string {
	value := p.text(name)
	if p.secret(name) == "" {
		p.refuse(name, "is not set, and Beast does not run without it")
	}
	return value
}

func (p *process) flag(name string, fallback bool) bool {
	word := strings.ToLower(cmp.Or(p.text(name), strconv.FormatBool(fallback)))
	if word != "true" && word != "false" {
		p.refuse(name, "must be true or false")
	}
	return word == "true"
}

// duration spells a count of a unit for the config, or returns "" for one that is not positive.
func (p *process) duration(name string, unitMillis int64) string {
	count, err := strconv.ParseInt(cmp.Or(p.text(name), "0"), 10, 64)
	if err != nil || count > draft.MaxMillis/unitMillis {
		p.refuse(name, "must be a whole number, of no more than 250 years")
		return ""
	}
	return draft.Duration(max(count, 0) * unitMillis)
}

func (p *process) refuse(name, format string, args ...any) {
	p.findings = append(p.findings, config.Finding{
		File: p.file, Line: p.variables[name].line, Column: 1, Message: name + " " + fmt.Sprintf(format, args...),
	})
}

func (p *process) note(kind draft.Kind, names, format string, args ...any) {
	p.notes = append(p.notes, draft.Note{Kind: kind, Pipeline: p.name, Settings: names, Text: fmt.Sprintf(format, args...)})
}

// origin is the variable that a line of the config comes from.
type origin struct {
	process  *process
	variable string
}

type block = draft.Block[origin]

func (p *process) key(name, yaml, variable string) block {
	return draft.Key(name, yaml, origin{p, variable})
}
