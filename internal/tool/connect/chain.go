package connect

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/tool/draft"
)

// This file runs the chain of transforms, and follows its predicates.

// mostFlows bounds the kinds of record in one topic, each of which becomes an output.
const mostFlows = 64

// flow is the records that take one way through the chain.
type flow struct {
	// source is their topic in Kafka, or "" under a pattern. topic is what the transforms have made of its name.
	source string
	topic  topicName
	// table is set if the connector's map names one.
	table string
	// conditions has the expressions that tell these records from the topic's others, with whether each holds.
	conditions map[string]bool
	value, key *value
	// rootSetting is the last ExtractField of the value.
	rootSetting string
	// hasTombstones says that null values get this far, and isMasked that a field was masked.
	hasTombstones, isMasked bool
	// unwrap is set once the value is a change event's row.
	unwrap *unwrapping
	// pattern, if set, is the topics' pattern with the groups that the topic's name refers to.
	pattern string
}

// transform returns what becomes of a flow: no flow if its records are dropped, and several if they part ways.
type transform func(flow) []flow

// split parts a flow by a condition. Either part is empty if the flow's earlier conditions rule it out.
func (f flow) split(condition string) (holds, fails []flow) {
	part := func(outcome bool) []flow {
		if earlier, isKnown := f.conditions[condition]; isKnown && earlier != outcome {
			return nil
		}
		narrowed := f
		narrowed.conditions = map[string]bool{condition: outcome}
		maps.Copy(narrowed.conditions, f.conditions)
		return []flow{narrowed}
	}
	return part(true), part(false)
}

func (f flow) splitIf(isKnown, outcome bool, condition string) (holds, fails []flow) {
	switch {
	case !isKnown:
		return f.split(condition)
	case outcome:
		return []flow{f}, nil
	}
	return nil, []flow{f}
}

func (im *importer) runChain() []flow {
	start := flow{topic: topicName{wholeTopic}, value: &value{variable: "record"}, key: &value{variable: "key"}, hasTombstones: true}
	if im.format == "text" || im.format == "bytes" {
		start.value = start.value.get("value")
	}
	var flows []flow
	for _, topic := range im.topics {
		start.source = topic
		start.topic = topicName{{text: topic}}
		flows = append(flows, start)
	}
	if im.pattern != "" && im.compile("topics.regex", im.pattern) != nil {
		flows = append(flows, start)
	}
	most := mostFlows * len(flows)
	step := func(setting string, apply transform) {
		if next := applyTo(flows, apply); len(next) <= most {
			flows = next
		} else {
			im.refuse(setting, "the records would part into more than %d outputs; list the topics, or use fewer predicates", mostFlows)
		}
	}
	for _, alias := range im.list("transforms") {
		prefix := "transforms." + alias
		step(prefix, im.predicated(prefix, im.transform(prefix)))
	}
	step(im.mapSetting, im.mapTables)
	for _, alias := range im.list("predicates") {
		if prefix := "predicates." + alias; !im.used[prefix+".type"] {
			im.claim(prefix)
			im.note(draft.LeftOut, prefix, "no transform uses it")
		}
	}
	return flows
}

func applyTo(flows []flow, apply transform) (next []flow) {
	for _, f := range flows {
		next = append(next, apply(f)...)
	}
	return next
}

// skipAll refuses a transform or a predicate of an unknown class, with all of its settings.
func (im *importer) skipAll(prefix, class string) {
	im.claim(prefix)
	if plainName.MatchString(strings.ReplaceAll(class, "$", ".")) {
		im.refuse(prefix, "weir has nothing that stands for %s", class)
	} else {
		im.refuse(prefix, "its type is not a class that weir knows")
	}
}

// claim counts all the settings of a transform or a predicate as read, for a note that speaks of it as a whole.
func (im *importer) claim(prefix string) {
	for name := range im.settings {
		if strings.HasPrefix(name, prefix+".") {
			im.used[name] = true
		}
	}
}

// predicated returns a transform that applies another only where its predicate says so.
func (im *importer) predicated(prefix string, apply transform) transform {
	alias := im.text(prefix + ".predicate")
	isNegated := im.flag(prefix+".negate", false)
	if alias == "" {
		return apply
	}
	if !slices.Contains(im.list("predicates"), alias) {
		im.reject(prefix+".predicate", "names a predicate that is not listed under predicates")
	}
	own := "predicates." + alias
	var split func(flow) (holds, fails []flow)
	switch class := im.required(own + ".type"); strings.TrimPrefix(class, kafkaPackage+"predicates.") {
	case "TopicNameMatches":
		pattern := im.compile(own+".pattern", im.required(own+".pattern"))
		if pattern == nil {
			return unchanged
		}
		split = pattern.split
	case "HasHeaderKey":
		condition := strconv.Quote(im.required(own+".name")) + " in headers"
		split = func(f flow) (holds, fails []flow) {
			if f.unwrap != nil && f.unwrap.addsHeaders {
				im.refuse(own, "weir sees the headers that a record has in Kafka, and not those of add.headers")
			}
			return f.split(condition)
		}
	case "RecordIsTombstone":
		return im.byTombstone(prefix, apply, isNegated)
	default:
		im.skipAll(own, class)
		return unchanged
	}
	return func(f flow) []flow {
		chosen, others := split(f)
		if isNegated {
			chosen, others = others, chosen
		}
		return append(applyTo(chosen, apply), others...)
	}
}

// byTombstone applies a transform to tombstones alone, or to all other records. A flow stands for both, since weir's outputs do.
func (im *importer) byTombstone(prefix string, apply transform, isNegated bool) transform {
	return func(f flow) []flow {
		trial := f
		trial.hasTombstones = false
		next := apply(trial)
		for i := range next {
			next[i].hasTombstones = next[i].hasTombstones || f.hasTombstones
			isMoved := !slices.Equal(next[i].topic, f.topic) || !isNegated && next[i].key != f.key
			if isMoved && im.deletes && f.hasTombstones {
				im.refuse(prefix, "weir sends a tombstone to the table and the key of its other records")
			}
		}
		if isNegated {
			return next
		}
		f.hasTombstones = f.hasTombstones && len(next) > 0
		return []flow{f}
	}
}

func unchanged(f flow) []flow { return []flow{f} }
