package connect

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/tool/draft"
)

// This file makes an output of each flow. Topics whose outputs would be alike share one.

// outputs is what the flows need of their pipeline.
type outputs struct {
	items []block
	// source has the keys that say what stands for a record, which hold for all outputs.
	source  block
	pattern string
	// hides says that a field is kept out of BigQuery.
	hides bool
}

// output is an item of outputs, apart from its filter.
type output struct {
	table      string
	keys       block
	conditions []string
	topics     []string
}

func (im *importer) outputs(flows []flow) (all outputs) {
	if len(flows) == 0 {
		im.refuse("transforms", "they drop every record, so the pipeline has no outputs")
		im.layout("")
	}
	var merged []*output
	for i, f := range flows {
		s := im.spellerFor(f)
		source := s.source(f)
		if i == 0 {
			all.source = source
		} else if !source.SameAs(all.source) {
			im.refuse("transforms", "a predicate lets only some records through ExtractField or ExtractNewRecordState, and a pipeline reads all of its records alike; "+
				"give the others a pipeline and a group of their own")
			continue
		}
		columns := s.columns(f)
		all.hides = all.hides || columns.hides() || f.isMasked
		all.pattern = cmp.Or(all.pattern, f.pattern)
		o := s.output(f, columns)
		at := slices.IndexFunc(merged, func(other *output) bool {
			return other.table == o.table && other.keys.SameAs(o.keys) && slices.Equal(other.conditions, o.conditions)
		})
		if at < 0 {
			merged = append(merged, o)
		} else {
			merged[at].topics = append(merged[at].topics, f.source)
		}
	}
	for _, o := range merged {
		var order string
		if im.upserts && !strings.Contains(o.table, "{") && len(im.topics) != 1 {
			order = config.OrderByTimestamp
		}
		all.items = append(all.items, draft.Item(draft.Key("table", draft.Scalar(o.table), im.either("transforms", im.mapSetting, "topics", "topics.regex")),
			draft.Key("filter", draft.Scalar(im.filter(o)), "transforms"), o.keys, draft.Key("order_by", order, im.modeSetting)))
	}
	return all
}

func (im *importer) spellerFor(f flow) *speller {
	s := &speller{importer: im, rootSetting: f.rootSetting}
	if base := f.value.base(); base.variable == "record" && im.format != "text" && im.format != "bytes" {
		s.root = base.path
	}
	return s
}

func (s *speller) source(f flow) block {
	var envelope block
	if f.unwrap != nil {
		envelope = draft.Key("envelope", "debezium", f.unwrap.setting)
	}
	if len(s.root) > 0 && s.deletes {
		s.refuse(s.rootSetting, "the connector deletes the row of a record in which this field is null, and weir makes a dead letter of it")
	} else if len(s.root) > 0 {
		s.note(draft.Differs, s.rootSetting, "the connector skips a record in which this field is null, and weir makes a dead letter of it")
	}
	var steps []string
	for _, name := range s.root {
		steps = append(steps, s.path(name, s.rootSetting))
	}
	return slices.Concat(envelope, draft.Key("root", draft.Scalar(strings.Join(steps, ".")), s.rootSetting))
}

func (s *speller) output(f flow, columns *columns) *output {
	o := &output{topics: []string{f.source}}
	for _, condition := range slices.Sorted(maps.Keys(f.conditions)) {
		if !f.conditions[condition] {
			condition = "!(" + condition + ")"
		}
		o.conditions = append(o.conditions, condition)
	}
	if f.unwrap != nil {
		o.conditions = append(o.conditions, s.eventFilter(f))
	}
	table, route := s.tableOf(f)
	o.table = table
	if s.upserts && route != nil {
		s.refuse("topics.regex", "upserts cannot choose their table by an expression; list the topics, or give RegexRouter this same pattern with its groups")
	} else if s.upserts {
		o.keys = s.upsert(f)
	}
	var forward string
	if columns.hides() && (s.readsKey || o.keys != nil) {
		forward = "[key]"
	}
	topic, _ := f.topic.text()
	o.keys = slices.Concat(route, o.keys, s.layout(topic), columns.block(), draft.Key("forward", forward, s.keySetting))
	return o
}

func (s *speller) upsert(f flow) block {
	if f.unwrap == nil && (!s.deletes || !f.hasTombstones) {
		s.refuse(s.modeSetting, "the connector ignores tombstones here, and weir deletes their rows; if the topics have none, nothing differs")
	}
	return slices.Concat(draft.Key("mode", "upsert", s.modeSetting), draft.Key("primary_key", draft.List(s.primaryKey(f.key)), cmp.Or(f.key.by, s.modeSetting)))
}

// primaryKey returns nil for a key that is as Kafka has it, whose fields weir finds itself.
func (s *speller) primaryKey(key *value) (fields []string) {
	if key.isAsRead() && key.variable == "key" && len(key.path) == 0 {
		return nil
	}
	parts := key
	if !key.isClosed {
		parts = emptyRecord("").with("", key, "")
	}
	for _, name := range parts.names {
		switch part := parts.fields[name]; {
		case part == nil:
		case s.topLevel(part) != "":
			fields = append(fields, s.topLevel(part))
		case part.isAsRead() && part.variable == "key" && len(part.path) == 1:
			fields = append(fields, part.path[0])
		case part.isAsRead() && part.variable == "key" && len(part.path) == 0:
			fields = append(fields, name)
		default:
			s.refuse(cmp.Or(part.by, key.by, s.modeSetting), "weir's primary key is made of top-level fields of the key or the value, as Kafka has them")
			return nil
		}
	}
	return fields
}

func (im *importer) filter(o *output) string {
	var quoted []string
	for _, topic := range o.topics {
		quoted = append(quoted, strconv.Quote(topic))
	}
	conditions := o.conditions
	switch {
	case len(o.topics) >= len(im.topics):
	case len(quoted) == 1:
		conditions = slices.Insert(conditions, 0, "topic == "+quoted[0])
	default:
		conditions = slices.Insert(conditions, 0, "topic in ["+strings.Join(quoted, ", ")+"]")
	}
	return strings.Join(conditions, " && ")
}
