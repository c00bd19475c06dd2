package config

import (
	"regexp"
	"slices"

	"github.com/weir/weir/internal/client/subscription"
)

// readers finds the pipelines that read a topic, without trying each of them.
type readers struct {
	pipelines []Pipeline
	// subscriptions has one for each pipeline. That of a broken pattern has no topic.
	subscriptions []subscription.Subscription
	// The maps hold indexes of pipelines: by a topic that they list, and by the plain text with which their pattern starts.
	byTopic, byPrefix map[string][]int
	// known has the readers of each topic that was asked for, less those that it has been excluded from since.
	known map[string][]int
}

// readers must not be called before each pipeline has been checked by itself.
func (l *loader) readers() *readers {
	if l.topicReaders != nil {
		return l.topicReaders
	}
	r := &readers{pipelines: l.config.Pipelines, byTopic: map[string][]int{}, byPrefix: map[string][]int{}, known: map[string][]int{}}
	for i := range r.pipelines {
		p := &r.pipelines[i]
		subscribed, _ := p.Subscription() // checkTopics reports a broken pattern
		r.subscriptions = append(r.subscriptions, subscribed)
		for _, topic := range subscribed.Names {
			r.byTopic[topic] = append(r.byTopic[topic], i)
		}
		if subscribed.Pattern == nil {
			continue
		}
		prefix := ""
		if unanchored, err := regexp.Compile(p.TopicPattern); err == nil {
			prefix, _ = unanchored.LiteralPrefix()
		}
		r.byPrefix[prefix] = append(r.byPrefix[prefix], i)
	}
	l.topicReaders = r
	return r
}

// of returns the indexes of the pipelines that take a topic, should that exist, in order. The caller must not change them.
func (r *readers) of(topic string) []int {
	if found, isKnown := r.known[topic]; isKnown {
		return found
	}
	found := slices.Clone(r.byTopic[topic])
	for end := range len(topic) + 1 {
		for _, i := range r.byPrefix[topic[:end]] {
			if r.subscriptions[i].Has(topic) {
				found = append(found, i)
			}
		}
	}
	slices.Sort(found)
	found = slices.Compact(found)
	r.known[topic] = found
	return found
}

// keepPatternsOff excludes a topic that weir writes from the patterns that would take it, in the pipelines that picks chooses.
func (r *readers) keepPatternsOff(topic string, picks func(*Pipeline) bool) {
	var left []int
	for _, i := range r.of(topic) {
		p := &r.pipelines[i]
		excludes := p.TopicPattern != "" && picks(p)
		if excludes {
			p.ExcludeTopics = append(slices.Clip(p.ExcludeTopics), regexp.QuoteMeta(topic))
		}
		if !excludes || slices.Contains(p.Topics, topic) {
			left = append(left, i)
		}
	}
	r.known[topic] = left
}

// everyPipeline is for topics that no pattern may take, on any cluster, since one cluster can go by several addresses.
func everyPipeline(*Pipeline) bool { return true }
