package config

import (
	"cmp"
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"time"
)

const maxTableColumns = 10_000

var (
	pipelineName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,199}$`)
	headerName   = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
)

func (l *loader) checkPipeline(p *Pipeline, path string) {
	c := l.config
	if l.require(p.Name != "", path, "name", "it names the pipeline's consumer group and metrics") && !pipelineName.MatchString(p.Name) {
		l.report(join(path, "name"), "%q is not a pipeline name; use up to 200 letters, digits, dots, _ and -, starting with a letter or digit", p.Name)
	}
	p.Group = cmp.Or(p.Group, "weir-"+p.Name)
	if p.Kafka == nil {
		p.Kafka = new(c.Kafka)
	}
	if p.Registry == nil && c.Registry.URL != "" {
		p.Registry = new(c.Registry)
	}
	p.nameOutputs()
	l.checkFormat(p, path)
	l.checkOutputs(p, path, l.checkTopics(p, path))
	l.checkChanges(p, path)
	l.checkRoot(p, path)
	l.checkDelivery(p, path)
	l.checkLoad(p, path)
	l.checkQuality(p, path)
}

// checkTopics returns the placeholders that the pipeline's table names may hold,
// or nil when its pattern cannot be read.
func (l *loader) checkTopics(p *Pipeline, path string) []string {
	topics := join(path, "topics")
	pattern := join(path, "topic_pattern")
	switch hasPattern := p.TopicPattern != "" || l.broken[pattern]; {
	case hasPattern && len(p.Topics) > 0:
		l.report(pattern, `a pipeline takes "topics" or "topic_pattern", not both`)
	case !hasPattern:
		l.require(len(p.Topics) > 0, path, "topics", "list them, or set topic_pattern")
		if len(p.ExcludeTopics) > 0 {
			l.report(join(path, "exclude_topics"), `"exclude_topics" needs "topic_pattern"; leave the topics out of the list instead`)
		}
	}
	listed := map[string]bool{}
	for i, topic := range p.Topics {
		switch {
		case strings.ContainsAny(topic, `*+?|([\^`):
			l.report(index(topics, i), `%q is not a topic name; a pattern goes in "topic_pattern"`, topic)
		case !l.checkTopicName(index(topics, i), topic):
		case listed[topic]:
			l.report(index(topics, i), "the topic %q is listed twice", topic)
		}
		listed[topic] = true
	}
	for i, exclude := range p.ExcludeTopics {
		l.compile(index(join(path, "exclude_topics"), i), exclude)
	}

	compiled := l.compile(pattern, p.TopicPattern)
	if compiled == nil || l.broken[pattern] {
		return nil
	}
	placeholders := []string{"topic", "type"}
	for _, group := range compiled.SubexpNames() {
		if group == "topic" || group == "type" {
			l.report(pattern, "a group named %[1]q would hide the built-in {%[1]s}; rename it", group)
		} else if group != "" && !slices.Contains(placeholders, group) {
			placeholders = append(placeholders, group)
		}
	}
	return placeholders
}

func (l *loader) compile(path, pattern string) *regexp.Regexp {
	compiled, err := regexp.Compile(pattern)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		l.report(path, "not a regular expression (RE2): %s: %q", bad.Code, bad.Expr)
	}
	return compiled
}

func (l *loader) checkFormat(p *Pipeline, path string) {
	l.require(p.Format != "", path, "format", "use protobuf, avro, json, text, bytes or csv")
	hasSource := p.Registry != nil || l.given("registry") || l.given(join(path, "registry")) || l.given(join(path, "schema"))
	if (p.Format == "protobuf" || p.Format == "avro") && !hasSource {
		l.report(join(path, "format"), "%s records need a schema; add schema: {file: ...}, or a registry", p.Format)
	}
	mayHoldJSON := p.Format == "json" || p.Format == "" || p.Root != ""
	if !mayHoldJSON && l.given(join(path, "json")) {
		l.report(join(path, "json"), `"json" has no effect on %s records; remove it`, p.Format)
	}
	l.checkPlainFormat(p, path)
	if n := p.JSON.MaxColumns; n < 1 || n > maxTableColumns {
		l.report(join(path, "json.max_columns"), `"max_columns" must be from 1 to %d, which is BigQuery's limit`, maxTableColumns)
	}
	for i, field := range p.JSON.AsJSON {
		l.checkFieldPath(index(join(path, "json.as_json"), i), field)
	}
	if p.Schema != nil {
		l.checkSchema(p.Schema, join(path, "schema"))
		l.checkEarlier(p, join(path, "schema.earlier"))
	}
}

func (l *loader) checkSchema(s *Schema, path string) {
	refresh := 10 * time.Second
	switch {
	case s.File != "" && s.URL != "":
		l.report(join(path, "url"), `a schema takes "file" or "url", not both`)
	case s.URL != "":
		refresh = 5 * time.Minute
		l.checkURL(join(path, "url"), s.URL, "headers")
	case !l.broken[join(path, "url")]:
		if l.require(s.File != "", path, "file", `set it or "url", or remove "schema" to use the registry`) && len(s.Headers) > 0 {
			l.report(join(path, "headers"), `headers are sent only to a "url"; remove them`)
		}
	}
	s.Refresh = cmp.Or(s.Refresh, refresh)
	l.checkHeaders(s.Headers, path)
}

func (l *loader) checkHeaders(headers map[string]Secret, path string) {
	for name := range headers {
		if !headerName.MatchString(name) {
			l.report(join(path, "headers."+name), "a header's name has only letters, digits and - or the like; write Name: value")
		}
	}
}
