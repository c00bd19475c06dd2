package config

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// The keys that only one kind of output takes.
var (
	topicKeys = []string{"subject", "version", "refresh", "schema"}
	tableKeys = []string{
		"table", "partition_by", "cluster_by", "labels", "evolve", "on_unmapped", "metadata", "values", "mode", "primary_key", "delete_when", "on_truncate",
		"columns.rename", "columns.types", "columns.time_unit", "columns.policy_tags",
		"unnest", "route", "max_tables", "columns.add", "columns.flatten",
	}
)

// OutputNames returns what flags, metrics and dead letters call the outputs: the table or topic as
// the config spells it, with a number if an earlier output has the same.
func (p *Pipeline) OutputNames() (names []string) {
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

// TableOutputs returns the outputs that are not topics.
func (p *Pipeline) TableOutputs() []Output {
	return slices.DeleteFunc(slices.Clone(p.Outputs), func(o Output) bool { return o.Topic != "" })
}

// NeedsBigQuery reports whether the pipeline writes any table.
func (p *Pipeline) NeedsBigQuery() bool {
	return len(p.TableOutputs()) > 0 || len(p.Outputs) > 0 && p.DeadLetters.Table != ""
}

func (l *loader) refuseKeys(path string, keys []string, why string) {
	for _, key := range keys {
		if l.given(join(path, key)) {
			l.report(join(path, key), "%q %s; remove it", key, why)
		}
	}
}

func (l *loader) checkTopicOutput(p *Pipeline, o *Output, path string) {
	at := join(path, "topic")
	l.refuseKeys(path, tableKeys, "is for an output to a table, and this one has a topic")
	switch {
	case !l.require(o.Topic != "", path, "topic", "name the topic that this output writes"):
	case !l.checkTopicName(at, o.Topic):
	case p.Format == "json", IsPlain(p.Format):
		l.report(at, "only avro and protobuf records can be written to a topic")
	case p.Registry == nil && !l.given("registry") && !l.given(join(parent(parent(path)), "registry")):
		l.report(at, "a topic output takes its schema from a registry; add registry: {url: ...}")
	}
	o.Subject = cmp.Or(o.Subject, o.Topic+"-value")
	o.Refresh = cmp.Or(o.Refresh, 10*time.Second)
	if o.Version < 1 && l.given(join(path, "version")) {
		l.report(join(path, "version"), `versions start at 1; leave "version" out to follow the latest`)
	}
	if p.Format == "avro" {
		l.refuseKeys(path, []string{"schema.message", "schema.import_paths"}, "is for Protobuf")
	}
}

// checkOutputTopics keeps records from coming round again, and dead letters out of the teams' topics.
func (l *loader) checkOutputTopics() {
	pipelines := l.config.Pipelines
	byLetterTopic := map[string][]*Pipeline{}
	for i := range pipelines {
		topic := pipelines[i].DeadLetters.Topic
		byLetterTopic[topic] = append(byLetterTopic[topic], &pipelines[i])
	}
	for i := range pipelines {
		p := &pipelines[i]
		for j, o := range p.Outputs {
			at := join(index(join(index("pipelines", i), "outputs"), j), "topic")
			switch {
			case o.Topic == "":
			case slices.ContainsFunc(byLetterTopic[o.Topic], func(other *Pipeline) bool { return sameCluster(p, other) }):
				l.report(at, "%q holds dead letters, which are whole records; choose another topic", o.Topic)
			case !slices.Contains(p.Topics, o.Topic):
				l.readers().keepPatternsOff(o.Topic, func(reader *Pipeline) bool { return reader == p })
			}
		}
	}
	for i := range pipelines {
		for j, o := range pipelines[i].Outputs {
			if o.Topic != "" && l.leadsTo(&pipelines[i], o.Topic, &pipelines[i], map[*Pipeline]bool{}) {
				l.report(join(index(join(index("pipelines", i), "outputs"), j), "topic"),
					"what is written to %q comes back to this pipeline, so each record would make another; choose another topic", o.Topic)
			}
		}
	}
}

func (l *loader) leadsTo(writer *Pipeline, topic string, goal *Pipeline, seen map[*Pipeline]bool) bool {
	for _, i := range l.readers().of(topic) {
		reader := &l.config.Pipelines[i]
		if seen[reader] || !sameCluster(writer, reader) {
			continue
		}
		seen[reader] = true
		if reader == goal || slices.ContainsFunc(reader.Outputs, func(o Output) bool { return o.Topic != "" && l.leadsTo(reader, o.Topic, goal, seen) }) {
			return true
		}
	}
	return false
}
