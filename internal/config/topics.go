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

func sameCluster(a, b *Pipeline) bool {
	return slices.ContainsFunc(a.Kafka.Brokers, func(broker string) bool { return slices.Contains(b.Kafka.Brokers, broker) })
}
