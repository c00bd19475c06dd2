package cluster

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestASlowBrokerDoesNotPassForAnEmptyTopic(t *testing.T) {
	t.Parallel()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "slow"))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	c := Config{Brokers: broker.ListenAddrs()}
	producer, err := NewClient(c)
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	if err := producer.ProduceSync(t.Context(), &kgo.Record{Topic: "slow", Value: []byte("x")}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	broker.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		broker.DropControl()
		broker.SleepControl(func() { time.Sleep(quietFor + quietFor/4) })
		return nil, nil, false
	})
	if records, err := Latest(t.Context(), c, "slow", 10); len(records) != 1 {
		t.Errorf("got %d records: %v", len(records), err)
	}
}
