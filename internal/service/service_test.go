package service

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/zap"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

// twoPipelines returns a config in which each has a kafka block of its own.
func twoPipelines(t *testing.T) *config.Config {
	kafka := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "a", "b"))
	t.Cleanup(kafka.Close)
	c, err := config.Parse("weir.yaml", fmt.Appendf(nil, `
pipelines:
  - {name: a, topics: [a], format: json, kafka: {brokers: [%[1]q]}}
  - {name: b, topics: [b], format: json, kafka: {brokers: [%[1]q]}}`, kafka.ListenAddrs()[0]), config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestSettingsThatTheKafkaClientRefusesAreFoundBeforeItStarts(t *testing.T) {
	c := twoPipelines(t)
	c.Pipelines[1].Kafka.SessionTimeout = 45 * time.Millisecond
	_, err := Compile(t.Context(), c)
	if findings, _ := errors.AsType[config.Findings](err); len(findings) != 1 || !strings.Contains(err.Error(), "session timeout") {
		t.Errorf("got %v", err)
	}
}

func TestAPipelineThatCannotStartEndsTheServiceWithItsCause(t *testing.T) {
	c := twoPipelines(t)
	s, err := New(t.Context(), c, Options{Log: zap.NewNop()})
	if err != nil {
		t.Fatal(err)
	}
	c.Pipelines[1].Kafka.Brokers[0] = "[" // the consumer shares the list, and has checked it already
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	err = s.Run(ctx)
	if ctx.Err() != nil || !errors.Is(err, consumer.ErrCannotStart) || !strings.HasPrefix(err.Error(), "pipeline b: ") {
		t.Errorf("got %v, and the context has %v", err, ctx.Err())
	}
}
