package service

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
)

// Announce sets the text by which the other members of this process's groups can find it. Call it before Run.
func (s *Service) Announce(pod string) { s.pod.Store(&pod) }

// Pod returns what was announced.
func (s *Service) Pod() string { return *s.pod.Load() }

// Members asks Kafka who is in the groups of the pipelines and checks. With an error it returns those that it could learn.
func (s *Service) Members(ctx context.Context) (members []cluster.Member, err error) {
	type groupsOn struct {
		kafka  *config.Kafka
		groups []string
	}
	var clusters []groupsOn
	add := func(kafka *config.Kafka, group string) {
		at := slices.IndexFunc(clusters, func(c groupsOn) bool { return reflect.DeepEqual(c.kafka, kafka) })
		if at < 0 {
			at = len(clusters)
			clusters = append(clusters, groupsOn{kafka: kafka})
		}
		clusters[at].groups = append(clusters[at].groups, group)
	}
	now := s.current.Load()
	for _, p := range now.pipelines {
		add(p.Config().Kafka, p.Config().Group)
	}
	for i, one := range now.checks {
		if one.Live() {
			add(&now.config.Kafka, now.config.Checks[i].Group)
		}
	}
	for _, c := range clusters {
		found, failure := membersOn(ctx, c.kafka, c.groups)
		if failure != nil {
			err = cluster.Classify(fmt.Errorf("list the members of the consumer groups: %w", failure))
		}
		for _, group := range c.groups {
			members = append(members, found[group]...)
		}
	}
	return slices.DeleteFunc(members, func(m cluster.Member) bool { return m.ClientID == cluster.RenewerID }), err
}

func membersOn(ctx context.Context, kafka *config.Kafka, groups []string) (map[string][]cluster.Member, error) {
	settings, err := wire.Kafka(kafka)
	if err != nil {
		return nil, err
	}
	client, err := cluster.NewClient(settings, kgo.RequestRetries(2))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return cluster.Members(ctx, client, groups...)
}
