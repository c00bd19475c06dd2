// Package beast turns the environment variables of Beast, a Kafka to BigQuery
// sink, into a config that takes over its consumer groups and tables.
//
// No secret is copied: the config names a file or a variable for each, and
// neither a note nor an error quotes a value that may hold one.
package beast

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/schema/protosource"
	"github.com/weir/weir/internal/tool/draft"
)

// Options change what is imported.
type Options struct {
	// MappingSchema has the messages whose fields PROTO_COLUMN_MAPPING numbers. Without it the
	// mapping has no effect, as in Beast.
	MappingSchema *protosource.Set
}

type importer struct {
	Options
	processes []*process
	// passwordFiles has one for each account, by cluster and user.
	passwordFiles map[string]string
	notes         []draft.Note
	findings      config.Findings
}

// Import returns a valid config with a pipeline for each Env. The error is a config.Findings.
func Import(envs []Env, options Options) (yaml []byte, notes []draft.Note, err error) {
	im := &importer{Options: options, passwordFiles: map[string]string{}}
	for _, env := range envs {
		im.add(env)
	}
	var clusters, pipelines []block
	for _, p := range im.processes {
		clusters = append(clusters, p.kafka())
		var own block
		if last := clusters[len(clusters)-1]; !last.SameAs(clusters[0]) {
			own = last
		}
		pipelines = append(pipelines, p.pipeline(own))
	}
	first := im.processes[0]
	document := slices.Concat(
		clusters[0],
		draft.Mapping("bigquery",
			first.key("project", draft.Scalar(first.project), "BQ_PROJECT_NAME"), first.key("dataset", draft.Scalar(first.dataset), "BQ_DATASET_NAME"),
			im.shared((*process).location), im.shared((*process).datasetLabels), im.shared((*process).credentials)),
		draft.Mapping("log", im.shared((*process).logLevel)),
		draft.Mapping("pipelines", pipelines...),
	)
	for _, p := range im.processes {
		p.reportUnused()
	}
	if len(im.findings) == 0 {
		im.check(document)
	}
	if len(im.findings) > 0 {
		return nil, nil, im.findings
	}
	return document.Render(), im.notes, nil
}

var notInName = regexp.MustCompile(`[^\w.-]+`)

func (im *importer) add(env Env) {
	const maxName = 100
	p := &process{Env: env, importer: im, used: map[string]bool{}}
	p.prefix = cmp.Or(p.text(prefixVariable), defaultPrefix) + "_"
	p.project = p.required("BQ_PROJECT_NAME")
	p.dataset = p.required("BQ_DATASET_NAME")
	p.table = p.required("BQ_TABLE_NAME")
	if strings.ContainsAny(p.table, ".{}") {
		p.refuse("BQ_TABLE_NAME", "must be a table's own name, without dots or braces")
	}
	name := cmp.Or(strings.Trim(notInName.ReplaceAllString(p.table, "-"), "_.-"), "beast")
	name = name[:min(len(name), maxName)]
	p.name = name
	for n := 2; slices.ContainsFunc(im.processes, func(other *process) bool { return other.name == p.name }); n++ {
		p.name = fmt.Sprintf("%s-%d", name, n)
	}
	im.processes = append(im.processes, p)
}

// shared settles a setting of which a config has only one. The first to have it wins.
func (im *importer) shared(setting func(*process) block) (chosen block) {
	for _, p := range im.processes {
		own := setting(p)
		if chosen == nil {
			chosen = own
		} else if own != nil && !own.SameAs(chosen) {
			p.note(draft.Differs, own[len(own)-1].Origin.variable, "a config has one for all pipelines, and this has that of %s; "+
				"if that will not do, import this file alone and run it as another weir", chosen[0].Origin.process.name)
		}
	}
	return chosen
}

// check loads the config as weir will, and blames each mistake on its variable.
func (im *importer) check(document block) {
	anyURL := func(string) (string, bool) { return "https://stencil.invalid", true }
	_, err := config.Parse("weir.yaml", document.Render(), config.Options{LookupEnv: anyURL})
	findings, _ := errors.AsType[config.Findings](err)
	for _, finding := range findings {
		l := document.OriginOf(finding.Line)
		if strings.Contains(finding.Message, "also uses the group") {
			finding.Message = "another file has the same group, and one weir cannot join it twice; import each alone, and run it as a weir of its own"
		}
		l.process.refuse(cmp.Or(l.variable, "A variable"), "cannot be carried over: %s", finding.Message)
	}
}

var startsByReset = map[string]string{"earliest": "earliest", "latest": "latest", "none": "committed"}

func (p *process) pipeline(kafka block) block {
	group := p.prefix + "GROUP_ID"
	reset := p.prefix + "AUTO_OFFSET_RESET"
	start, known := startsByReset[strings.ToLower(cmp.Or(p.text(reset), "latest"))]
	if !known {
		p.refuse(reset, "must be earliest, latest or none")
	}
	output, hides := p.output()
	return draft.Item(
		p.key("name", draft.Scalar(p.name), "BQ_TABLE_NAME"),
		p.key("group", draft.Scalar(p.required(group)), group),
		kafka, p.topics(),
		p.key("start", start, reset),
		p.key("format", "protobuf", ""),
		p.schema(), draft.Mapping("outputs", output), p.deadLetters(hides),
	)
}

var logLevels = map[string]string{
	"ALL": "debug", "TRACE": "debug", "DEBUG": "debug", "INFO": "info", "WARN": "warn", "ERROR": "error", "OFF": "error",
}

func (p *process) logLevel() block {
	word := strings.ToUpper(p.text("LOG_LEVEL"))
	if word != "" && logLevels[word] == "" {
		p.note(draft.LeftOut, "LOG_LEVEL", "not one of Logback's levels")
	}
	return p.key("level", logLevels[word], "LOG_LEVEL")
}
