package results

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/support/budget"
)

type broker struct {
	cluster.Config
	client *kgo.Client
}

func newBroker(t *testing.T) broker {
	t.Parallel()
	fake, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DefaultNumPartitions(3))
	must(t, err)
	t.Cleanup(fake.Close)
	b := broker{Config: cluster.Config{Brokers: fake.ListenAddrs()}}
	b.client, err = cluster.NewClient(b.Config, kgo.DefaultProduceTopic("results"))
	must(t, err)
	t.Cleanup(b.client.Close)
	return b
}

func (b broker) hub(group string) *Hub {
	sources := map[string]Source{"c": {Group: group}}
	h := New(Config{Destinations: []Destination{NewTopic(b.Config, "results", 48*time.Hour)}, Pipelines: sources, Checks: sources})
	h.queues[0].reader.lookEvery = 200 * time.Millisecond
	return h
}

func (b broker) pod(t *testing.T, group string) *Hub {
	h := b.hub(group)
	start(t, h)
	await(t, "the pod to catch up", func() bool { return h.ScopeOf(Lag, "").CaughtUp })
	return h
}

func values(h *Hub) (all []string) {
	for _, d := range h.Page(Check, "c", Query{}).Documents {
		all = append(all, d.ID+string(d.Value))
	}
	return all
}

func TestPodsShareATopicAndHistoryOutlivesThem(t *testing.T) {
	b := newBroker(t)
	one := b.pod(t, "g")
	two := b.pod(t, "g")
	must(t, one.Deliver(t.Context(), result(Check, "a", 0, `{"n":1}`), result(Check, "b", 1, `{"n":1}`)))
	must(t, two.Deliver(t.Context(), result(Check, "a", 0, `{"n":2}`)))
	want := []string{`b{"n":1}`, `a{"n":2}`}
	await(t, "both pods to agree", func() bool { return slices.Equal(values(one), want) && slices.Equal(values(two), want) })
	if later := b.pod(t, "g"); !slices.Equal(values(later), want) || later.ScopeOf(Lag, "").Scope != "group" {
		t.Errorf("a new pod that has caught up has %v", values(later))
	}
	if namesake := b.pod(t, "other"); len(values(namesake)) > 0 || namesake.Status()[0].ReadBack.Skipped[elsewhere] != 3 {
		t.Errorf("another deployment has %v", values(namesake))
	}

	described, err := kadm.NewClient(b.client).DescribeTopicConfigs(t.Context(), "results")
	must(t, err)
	settings := map[string]string{}
	for _, setting := range described[0].Configs {
		settings[setting.Key] = setting.MaybeValue()
	}
	if settings["cleanup.policy"] != "compact,delete" || settings["retention.ms"] != "172800000" {
		t.Errorf("the topic has %v", settings)
	}
}

func TestHistoryNeverOverwritesANewerResultOfThePodsOwn(t *testing.T) {
	b := newBroker(t)
	must(t, b.pod(t, "g").Deliver(t.Context(), result(Check, "a", 0, `{"n":1}`)))
	h := b.hub("g")
	var heard []string
	h.Listen(Check, func(r Result) { heard = append(heard, string(r.Value)) })
	h.Publish(result(Check, "a", 0, `{"n":2}`))
	stop := start(t, h)
	await(t, "both to be read", func() bool { return h.Status()[0].ReadBack.Read >= 2 })
	stop()
	if slices.Contains(heard, `{"n":1}`) {
		t.Errorf("the listener heard %v", heard)
	}
}

func TestAResultLargerThanAMessageGetsThrough(t *testing.T) {
	b := newBroker(t)
	large := result(Profile, "wide", 0, padded(300<<10))
	large.State = make([]byte, 700<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large.State)
	must(t, b.pod(t, "g").Deliver(t.Context(), large))

	h := b.hub("g")
	var heard atomic.Pointer[Result]
	h.Listen(Profile, func(r Result) { heard.Store(&r) })
	start(t, h)
	await(t, "the pod to catch up", func() bool { return h.ScopeOf(Lag, "").CaughtUp })
	if got := heard.Load(); got == nil || !bytes.Equal(got.State, large.State) || !bytes.Equal(got.Value, large.Value) || !got.Time.Equal(large.Time) {
		t.Error("it did not come back whole")
	}
}

func TestWhatIsNotAResultIsSkippedAndCounted(t *testing.T) {
	b := newBroker(t)
	h := b.pod(t, "g")
	const ours = `{"format":1,"kind":"check","name":"c","group":"g"`
	document := fmt.Sprintf(`{"name":"c","tmst":1,"kind":"check","id":"later","emitted":%q,"format":1,"added":true,"value":{}}`, time.Now().Format(time.RFC3339))
	messages := []*kgo.Record{{Value: []byte(document)}, {}}
	for _, m := range [][2]string{
		{`{`, document}, {ours + `}`, `{"name"`}, {ours + `}`, `{}`}, {ours + `,"part":3,"parts":2}`, document},
		{`{"format":2,"kind":7}`, document}, {`{"format":1,"kind":"new","name":"c"}`, document},
		{ours + `,"part":1,"parts":2000000000,"copy":"orphan"}`, "x"}, {ours + `,"added":true}`, document},
	} {
		messages = append(messages, &kgo.Record{Value: []byte(m[1]), Headers: []kgo.RecordHeader{{Key: labelHeader, Value: []byte(m[0])}}})
	}
	must(t, b.client.ProduceSync(t.Context(), messages...).FirstErr())
	await(t, "the counts, and the one good result", func() bool {
		return maps.Equal(h.Status()[0].ReadBack.Skipped, map[string]int64{foreign: 2, broken: 4, newer: 1, elsewhere: 1}) && slices.Equal(values(h), []string{"later{}"})
	})
}

func TestPartsThatNeverJoinAreBounded(t *testing.T) {
	t.Parallel()
	var a assembler
	b := budget.New(budget.DefaultTotal)
	lost := 0
	for i := range mostUnjoined + 10 {
		_, givenUp := a.add(label{Part: 1, Parts: 2, Copy: fmt.Sprint(i)}, []byte("x"), b)
		lost += givenUp
	}
	a.add(label{Part: 2, Parts: 2, Copy: "whole"}, []byte("b"), b)
	a.add(label{Part: 2, Parts: 2, Copy: "whole"}, []byte("b"), b)
	if whole, _ := a.add(label{Part: 1, Parts: 2, Copy: "whole"}, []byte("a"), b); string(whole) != "ab" || lost != 10 {
		t.Errorf("joined %q, and gave up %d", whole, lost)
	}
}

func TestATopicThatIsDeletedIsMadeAgainAndReadFromItsStart(t *testing.T) {
	b := newBroker(t)
	one := b.pod(t, "g")
	two := b.pod(t, "g")
	must(t, one.Deliver(t.Context(), result(Check, "a", 0, `{"n":1}`)))
	await(t, "the first result", func() bool { return len(values(two)) == 1 })
	_, err := kadm.NewClient(b.client).DeleteTopic(t.Context(), "results")
	must(t, err)
	must(t, one.Deliver(t.Context(), result(Check, "a", 0, `{"n":2}`)))
	await(t, "its replacement", func() bool { return slices.Equal(values(two), []string{`a{"n":2}`}) })
}

// cable is a network that can be cut.
type cable struct{ cut atomic.Bool }

type cableEnd struct {
	net.Conn
	*cable
}

func (c *cable) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return cableEnd{conn, c}, nil
}

func (c cableEnd) Write(p []byte) (int, error) {
	if c.cut.Load() {
		return 0, errors.New("the network is down")
	}
	return c.Conn.Write(p)
}

func TestAPodThatIsCutOffSaysSoAndCatchesUpAgain(t *testing.T) {
	b := newBroker(t)
	var network cable
	far := broker{Config: cluster.With(b.Config, kgo.Dialer(network.dial), kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))}
	one := b.pod(t, "g")
	two := far.pod(t, "g")
	network.cut.Store(true)
	two.Publish(result(Check, "a", 0, `{}`))
	await(t, "both troubles", func() bool {
		s := two.Status()[0]
		return s.Trouble != nil && s.ReadBack.Trouble != nil && !two.ScopeOf(Lag, "").CaughtUp
	})
	must(t, one.Deliver(t.Context(), result(Check, "b", 1, `{}`)))
	network.cut.Store(false)
	await(t, "both pods to have both", func() bool {
		s := two.Status()[0]
		return len(values(one)) == 2 && len(values(two)) == 2 && two.ScopeOf(Lag, "").CaughtUp && s.Trouble == nil && s.ReadBack.Trouble == nil
	})
}
