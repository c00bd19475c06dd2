package config

import (
	"slices"
	"time"
)

const defaultLettersTable = "weir_dead_letters"

// checkDeadLetters leaves exactly one of Table, Topic and Bucket set.
func (l *loader) checkDeadLetters(p *Pipeline, path string) {
	d := &p.DeadLetters
	path = join(path, "dead_letters")
	if len(p.Outputs) == 0 {
		if l.given(path) && !l.broken[join(parent(path), "outputs")] {
			l.report(path, `a pipeline with no outputs only counts its bad records; remove "dead_letters"`)
		}
		return
	}
	if d.Retention > 0 && d.Retention < 24*time.Hour {
		l.report(join(path, "retention"), "dead letters expire a day at a time; give at least 1d")
	}
	given := slices.DeleteFunc([]string{"table", "topic", "url"}, func(key string) bool { return !l.given(join(path, key)) })
	switch {
	case len(given) == 0 && p.Hides():
		d.Table = ""
		l.require(false, parent(path), "dead_letters", whyLettersAreNamed(p))
	case len(given) == 0 && len(p.TableOutputs()) == 0:
		d.Table = ""
		l.require(false, parent(path), "dead_letters", "a pipeline with only topic outputs has no default; name a topic, table or url")
	case len(given) == 0 && d.Retention > 0:
		l.report(join(path, "retention"), "it would apply to all of %s, which every config that writes to the dataset shares; name a table for these letters", defaultLettersTable)
	case len(given) > 1:
		l.report(join(path, given[1]), `dead letters go to one place; keep one of "table", "topic" and "url"`)
	case slices.Contains(given, "topic"):
		d.Table = ""
		if l.require(d.Topic != "", path, "topic", "name a topic, or remove the key") {
			l.checkTopicName(join(path, "topic"), d.Topic)
		}
	case slices.Contains(given, "url"):
		d.Table = ""
		if l.require(d.URL != "", path, "url", "give one, or remove the key") {
			d.Bucket = l.checkBucket(join(path, "url"), d.URL)
		}
		// A sandbox's letters must not reach a real bucket, from which they could be replayed.
		if l.Sandbox != nil && d.Bucket != nil && d.Bucket.Scheme != "file" && !d.Bucket.Local {
			*d = DeadLetters{Table: defaultLettersTable, Retention: d.Retention}
		}
	case placeholder.MatchString(d.Table):
		l.report(join(path, "table"), "the dead-letter table takes no placeholders")
	case l.require(d.Table != "", path, "table", "name a table, or remove the key"):
		l.checkTable(join(path, "table"), d.Table, nil)
	}
}

// whyLettersAreNamed says why a pipeline that hides fields has no default place for its dead letters, and what to write.
func whyLettersAreNamed(p *Pipeline) string {
	protects := func(o Output) bool { return len(o.Columns.Hash)+len(o.Columns.PolicyTags) > 0 }
	if len(p.Sensitive.Fields)+len(p.Sensitive.Tags) > 0 || slices.ContainsFunc(p.Outputs, protects) {
		return "they keep whole records, hidden fields too, so name a table, topic or url that only the right people can read"
	}
	return "a dead letter keeps its whole record, with the fields that columns.drop or columns.keep leaves out, and weir cannot tell whether those are secret. " +
		"If they are not, add dead_letters: {table: " + defaultLettersTable + "} to the pipeline; if they are, name a table, topic or url that only the right people can read"
}

// checkLetterRetention keeps one pipeline's retention from deleting the letters of another.
func (l *loader) checkLetterRetention() {
	c := l.config
	for i := range c.Pipelines {
		p := &c.Pipelines[i]
		own := p.DeadLetters
		if own.Retention == 0 {
			continue
		}
		for j := range c.Pipelines {
			other := &c.Pipelines[j]
			theirs := other.DeadLetters
			if len(other.Outputs) == 0 || theirs.Retention == own.Retention {
				continue
			}
			sameTable := own.Table != "" && theirs.Table != "" && c.tableID(own.Table) == c.tableID(theirs.Table)
			if sameTable || own.Topic != "" && own.Topic == theirs.Topic && sameCluster(p, other) {
				l.report(join(index("pipelines", i), "dead_letters.retention"),
					"it would apply to the dead letters of pipeline %q too, which are in the same place; give both the same retention, or each a place of its own", other.Name)
				break
			}
		}
	}
}

// checkLetterTopics keeps letters from coming round again, where each would make another without end.
// No pattern matches a dead-letter topic, and one that is listed must not lead back to itself.
func (l *loader) checkLetterTopics() {
	pipelines := l.config.Pipelines
	for i := range pipelines {
		p := &pipelines[i]
		if p.DeadLetters.Topic == "" {
			continue
		}
		l.readers().keepPatternsOff(p.DeadLetters.Topic, everyPipeline)
		key := join(index("pipelines", i), "dead_letters.topic")
		if slices.Contains(p.Topics, p.DeadLetters.Topic) {
			l.report(key, "the pipeline reads %q, so each dead letter would make another; name a topic of their own", p.DeadLetters.Topic)
		} else if l.lettersReach(p, p, map[*Pipeline]bool{}) {
			l.report(key, "the dead letters of what reads %q come back to this pipeline, so each would make another; name a topic of their own", p.DeadLetters.Topic)
		}
	}
}

func (l *loader) lettersReach(from, to *Pipeline, seen map[*Pipeline]bool) bool {
	for _, i := range l.readers().of(from.DeadLetters.Topic) {
		reader := &l.config.Pipelines[i]
		if seen[reader] || !sameCluster(from, reader) || !slices.Contains(reader.Topics, from.DeadLetters.Topic) {
			continue
		}
		seen[reader] = true
		if reader == to || l.lettersReach(reader, to, seen) {
			return true
		}
	}
	return false
}
