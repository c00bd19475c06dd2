package config

import (
	"slices"
	"strings"
)

// checkResultTopic keeps results from coming round again, where each would make more without end.
func (l *loader) checkResultTopic(key, topic string) {
	c := l.config
	if !l.checkTopicName(key, topic) {
		return
	}
	inherited := slices.ContainsFunc(c.Pipelines, func(p Pipeline) bool { return p.Kafka == &c.Kafka })
	if l.Sandbox == nil && !l.given("kafka") && !inherited {
		l.report(key, "a results topic is on the top-level cluster; add kafka: {brokers: [host:9092]}")
	}
	for _, check := range c.Checks {
		sides, _ := check.Sides()
		own := slices.ContainsFunc(check.Results, func(r Result) bool { return r.Topic == topic })
		feeds := own || check.Results == nil && parent(parent(key)) == "results"
		if feeds && slices.ContainsFunc(sides, func(s *Side) bool { return s.Topic == topic }) {
			l.report(key, "check %q reads %q, so its results would make more results; name a topic of their own", check.Name, topic)
		}
	}
	l.readers().keepPatternsOff(topic, everyPipeline)
	for i := range c.Pipelines {
		p := &c.Pipelines[i]
		switch {
		case p.Kafka == nil || !slices.ContainsFunc(p.Kafka.Brokers, func(b string) bool { return slices.Contains(c.Kafka.Brokers, b) }):
		case slices.Contains(p.Topics, topic):
			l.report(key, "pipeline %q reads %q, so results would make more results; name a topic of their own", p.Name, topic)
		case slices.ContainsFunc(p.Outputs, func(o Output) bool { return o.Topic == topic }):
			l.report(key, "%q is an output of pipeline %q; choose another topic", topic, p.Name)
		case p.DeadLetters.Topic == topic:
			l.report(key, "%q holds the dead letters of pipeline %q; choose another topic", topic, p.Name)
		}
	}
}

// checkResultTable keeps results out of the tables that pipelines write.
func (l *loader) checkResultTable(key, table string) {
	if placeholder.MatchString(table) {
		l.report(key, "a results table takes no placeholders")
		return
	}
	l.checkTable(key, table, nil)
	c := l.config
	for _, p := range c.Pipelines {
		if len(p.Outputs) > 0 && p.DeadLetters.Table != "" && c.tableID(p.DeadLetters.Table) == c.tableID(table) {
			l.report(key, "%q holds the dead letters of pipeline %q; choose another table", table, p.Name)
			return
		}
		for _, o := range p.Outputs {
			names := []string{o.Table}
			for _, topic := range p.Topics {
				names = append(names, strings.ReplaceAll(o.Table, "{topic}", topic))
			}
			if o.Table != "" && slices.ContainsFunc(names, func(name string) bool { return c.tableID(name) == c.tableID(table) }) {
				l.report(key, "%q is an output of pipeline %q; choose another table", table, p.Name)
				return
			}
		}
	}
}
