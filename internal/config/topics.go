package config

import (
	"regexp"
	"slices"

	"github.com/weir/weir/internal/client/subscription"
)

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

func (l *loader) checkTopicName(path, topic string) bool {
	valid := topicName.MatchString(topic) && topic != "." && topic != ".."
	if !valid {
		l.report(path, "%q is not a topic name; Kafka allows up to 249 letters, digits, dots, _ and -", topic)
	}
	return valid
}

// Subscription compiles the pipeline's choice of topics.
func (p *Pipeline) Subscription() (subscription.Subscription, error) {
	return subscription.New(p.Topics, p.TopicPattern, p.ExcludeTopics)
}

// Reads reports whether the pipeline takes a topic, should that exist.
func (p *Pipeline) Reads(topic string) bool {
	subscribed, _ := p.Subscription() // checkTopics reports a broken pattern
	return subscribed.Has(topic)
}

// keepPatternOff excludes a topic that weir writes, where the pipeline's pattern would take it.
func (p *Pipeline) keepPatternOff(topic string) {
	if p.TopicPattern != "" && p.Reads(topic) {
		p.ExcludeTopics = append(slices.Clip(p.ExcludeTopics), regexp.QuoteMeta(topic))
	}
}

func sameCluster(a, b *Pipeline) bool {
	return slices.ContainsFunc(a.Kafka.Brokers, func(broker string) bool { return slices.Contains(b.Kafka.Brokers, broker) })
}
