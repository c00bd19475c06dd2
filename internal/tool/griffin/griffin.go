// Package griffin turns Apache Griffin's jobs into a config with a check for each measure or rule.
//
// A data source becomes a side (source.go), and its pre.proc the first parts of a query. Accuracy becomes an accuracy
// check (accuracy.go), and every other measure a SQL check (measures.go), with Spark's SQL spelt as SQLite's (sql.go).
//
// No secret is copied: the config names a variable for each, and neither a note nor an error quotes one.
package griffin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/tool/draft"
)

// block is some lines of the config. Each check is loaded by itself, so a line needs no origin.
type block = draft.Block[struct{}]

func key(name, yaml string) block { return draft.Key(name, yaml, struct{}{}) }

type importer struct {
	environments []*File
	kafka        block
	names        map[string]bool
	notes        []draft.Note
}

// job is one job's file while it is translated.
type job struct {
	*importer
	*File
	environment *File
	// window is the interval at which a streaming job measures.
	window  string
	results block
	// frames are the queries of the earlier rules, which a later one may read.
	frames []frame
}

// check is a check's keys, and what sets its name apart from its rule's other checks.
type check struct {
	suffix string
	keys   block
}

// Import returns a valid config, which is empty if nothing could be translated. A note names each thing that was left out.
func Import(ctx context.Context, files []*File) (yaml []byte, notes []draft.Note, err error) {
	im := &importer{names: map[string]bool{}}
	im.environments = slices.DeleteFunc(slices.Clone(files), (*File).isJob)
	if len(im.environments) == len(files) {
		return nil, nil, errors.New("no file is a job; name one that has data.sources, besides the environment")
	}
	var checks block
	for _, f := range files {
		if !f.isJob() {
			continue
		}
		j := &job{importer: im, File: f}
		if err := j.readEnvironment(ctx); err != nil {
			return nil, nil, err
		}
		checks = append(checks, j.translate(ctx)...)
	}
	if len(checks) == 0 {
		return nil, slices.DeleteFunc(im.notes, func(note draft.Note) bool { return note.Kind != draft.NotReproduced }), nil
	}
	return slices.Concat(draft.Mapping("kafka", im.kafka), draft.Mapping("checks", checks)).Render(), im.notes, nil
}

func (j *job) note(kind draft.Kind, about, format string, args ...any) {
	note := draft.Note{Kind: kind, Pipeline: j.path, Settings: about, Text: fmt.Sprintf(format, args...)}
	if !slices.Contains(j.notes, note) {
		j.notes = append(j.notes, note)
	}
}

func (j *job) translate(ctx context.Context) (checks block) {
	rules := slices.Concat(j.Measures, j.Evaluate.Rules)
	if len(rules) == 0 {
		j.note(draft.NotReproduced, "measures", "the job has neither measures nor evaluate.rule, so there is nothing to check")
	}
	for i, r := range rules {
		name := cmp.Or(r.Name, r.Frame, r.Kind, r.Type, fmt.Sprint("rule", i+1))
		notesBefore := len(j.notes)
		made, err := j.checksOf(r)
		var items block
		for _, c := range made {
			item := draft.Item(key("name", draft.Scalar(j.freeName(name+c.suffix))), key("window", j.window), c.keys, draft.Mapping("results", slices.Clone(j.results)))
			err = cmp.Or(err, j.load(ctx, draft.Mapping("checks", slices.Clone(item))))
			items = append(items, item...)
		}
		if err != nil {
			j.notes = j.notes[:notesBefore]
			j.note(draft.NotReproduced, name, "%v", err)
			continue
		}
		checks = append(checks, items...)
	}
	return checks
}

var notInName = regexp.MustCompile(`[^\w.-]+`)

// freeName puts the job's name first, since the results of all jobs now share their destinations.
func (j *job) freeName(rule string) string {
	base := strings.TrimLeft(notInName.ReplaceAllString(j.Name+"."+rule, "_"), "_.-")
	name := base
	for n := 2; j.names[name]; n++ {
		name = fmt.Sprint(base, "-", n)
	}
	j.names[name] = true
	return name
}

// load compiles some checks as weir will, and returns the first finding.
func (j *job) load(ctx context.Context, checks block) error {
	document := slices.Concat(draft.Mapping("kafka", slices.Clone(j.kafka)), checks)
	c, err := config.Parse("weir.yaml", document.Render(), config.Options{LookupEnv: func(string) (string, bool) { return "sample", true }})
	findings, _ := errors.AsType[config.Findings](err)
	if err == nil {
		compiled, found := wire.Checks(ctx, c, nil)
		findings = found
		for _, one := range compiled {
			one.Close()
		}
	}
	if len(findings) > 0 {
		return errors.New(findings[0].Message)
	}
	return err
}
