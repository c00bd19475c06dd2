package consumer_test

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/raw"
)

func TestNothingIsCommittedBeforeItsTicketIsFinished(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(0, 4)
	m := w.join(consumer.Config{}, keeping(1))
	tickets := m.awaitTickets(4)
	finish(tickets[1], tickets[3])
	w.expectCommitStays(0, 0)
	finish(tickets[0])
	w.awaitCommit(0, 2)
	if status := m.Status().Partitions[0]; status.Lag() != 2 || status.Oldest.IsZero() {
		t.Errorf("got %+v, want a lag of 2 with its age", status)
	}

	w.must(m.stop())
	if tickets[2].Context().Err() == nil {
		t.Error("an open ticket is still wanted after the drain")
	}
	finish(tickets[2])
	next := w.join(consumer.Config{UntilCaughtUp: true}, finishing)
	w.must(next.wait())
	next.expectTaken(0, run(2, 4))
}

func TestWhatIsNotTakenIsOfferedAgain(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(0, 60)
	calls := 0
	m := w.join(consumer.Config{UntilCaughtUp: true}, func(m *member, batch *consumer.Batch) error {
		calls++
		switch calls {
		case 2:
			return nil
		case 4:
			return errors.New("not now")
		}
		m.take(batch, min(calls, len(batch.Records))).Finish()
		if calls == 6 {
			return errors.New("not the rest")
		}
		return nil
	})
	w.must(m.wait())
	m.expectTaken(0, run(0, 60))
	failed := len(m.eventsOf(consumer.Failed))
	buffered := m.Status().BufferedBytes
	if failed < 3 || buffered != 0 {
		t.Errorf("%d failures were told and %d bytes are left, want 3 and 0", failed, buffered)
	}
}

func TestRecordsArriveAsTheyWereSent(t *testing.T) {
	w := newWorld(t, 1)
	at := time.UnixMilli(1_700_000_000_123)
	w.send([]*kgo.Record{
		{Topic: topic, Timestamp: at, Key: []byte{}},
		{Topic: topic, Timestamp: at, Value: []byte{}, Headers: []kgo.RecordHeader{{Key: "a"}, {Key: "a", Value: []byte("1")}}},
	})
	var got []consumer.Record
	w.must(w.join(consumer.Config{UntilCaughtUp: true}, func(m *member, batch *consumer.Batch) error {
		got = append(got, batch.Records...)
		return finishing(m, batch)
	}).wait())
	want := []consumer.Record{
		{Timestamp: at.UnixMilli(), Key: []byte{}},
		{Offset: 1, Timestamp: at.UnixMilli(), Value: []byte{}, Headers: []raw.Header{{Key: []byte("a")}, {Key: []byte("a"), Value: []byte("1")}}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func TestAnAbandonedTicketIsReadAgain(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(0, 3)
	m := w.join(consumer.Config{}, keeping(1))
	tickets := m.awaitTickets(3)
	finish(tickets[0], tickets[2])
	tickets[1].Abandon()
	finish(m.awaitTickets(2)...)
	w.awaitCommit(0, 3)
	m.expectTaken(0, run(0, 3), run(1, 3))
}

func TestARefusedCommitIsAHoldForThatPartitionAlone(t *testing.T) {
	w := newWorld(t, 2)
	w.produce(0, 5)
	w.produce(1, 5)
	refusal := w.kafka.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Partitions: []int32{1}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	m := w.join(consumer.Config{}, finishing)
	w.awaitCommit(0, 5)
	m.awaitHold(fault.PermissionDenied)
	if got := m.Status().Partitions[1].Committed; got != -1 {
		t.Errorf("the refused partition counts as committed at %d", got)
	}
	refusal.Remove()
	w.awaitCommit(1, 5)
	m.awaitNoTrouble()
}

func TestAbortedRecordsAreLeftOutAndMarkersCommittedPast(t *testing.T) {
	w := newWorld(t, 1)
	producer := w.client(kgo.TransactionalID("tx"))
	defer producer.Close()
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		w.must(producer.BeginTransaction())
		w.must(producer.ProduceSync(t.Context(), records(topic, 0, 3, 1)...).FirstErr())
		w.must(producer.EndTransaction(t.Context(), end))
	}
	m := w.join(consumer.Config{}, finishing)
	w.awaitCommit(0, 12)
	m.expectTaken(0, run(4, 7))
}
