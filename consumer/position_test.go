package consumer_test

import (
	"encoding/binary"
	"hash/crc32"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/fault"
)

func TestStartModes(t *testing.T) {
	t.Parallel()
	began := time.Now().Add(-time.Hour)
	for name, c := range map[string]struct {
		config          consumer.Config
		committed, want int64
	}{
		"earliest":             {consumer.Config{}, -1, 2},
		"latest":               {consumer.Config{Start: consumer.Latest}, -1, 10},
		"a time":               {consumer.Config{Start: consumer.AtTime, StartTime: began.Add(5500 * time.Millisecond)}, -1, 6},
		"a time before all":    {consumer.Config{Start: consumer.AtTime, StartTime: began.Add(-time.Hour)}, -1, 2},
		"a time after all":     {consumer.Config{Start: consumer.AtTime, StartTime: began.Add(time.Minute)}, -1, 10},
		"committed":            {consumer.Config{Start: consumer.CommittedOnly}, 4, 4},
		"a commit over latest": {consumer.Config{Start: consumer.Latest}, 4, 4},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			backlog := records(topic, 0, 10, 1)
			for i, record := range backlog {
				record.Timestamp = began.Add(time.Duration(i) * time.Second)
			}
			w.send(backlog[:2])
			w.send(backlog[2:])
			w.must(w.kafka.DeleteRecords(topic, 0, 2))
			if c.committed >= 0 {
				w.commit(c.committed, -1, "")
			}
			m := w.join(c.config, finishing)
			w.awaitCommit(0, 10)
			w.produce(0, 2)
			w.awaitCommit(0, 12)
			m.expectTaken(0, run(c.want, 12))
			if gaps := m.eventsOf(consumer.Gap); len(gaps) > 0 {
				t.Errorf("got %v, want no loss", gaps)
			}
		})
	}
}

func TestCommittedOnlyHoldsAPartitionThatHasNoOffset(t *testing.T) {
	w := newWorld(t, 2)
	w.produce(0, 3)
	w.produce(1, 3)
	w.commit(0, -1, "")
	m := w.join(consumer.Config{Start: consumer.CommittedOnly}, finishing)
	m.awaitHold(fault.NoOffset)
	w.awaitCommit(0, 3)
	w.expectCommitStays(1, -1)
	m.expectTaken(1)
}

func TestLatestReadsLaterTopicsAndPartitionsWhole(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(0, 3)
	m := w.join(consumer.Config{Start: consumer.Latest, Pattern: "t.?", Exclude: []string{"tx"}}, finishing)
	w.awaitCommit(0, 3)
	client := w.client()
	defer client.Close()
	_, err := kadm.NewClient(client).CreatePartitions(t.Context(), 1, topic)
	w.must(err)
	w.produce(1, 2)
	for _, name := range []string{"tx", "at2", "t2"} {
		w.must(w.kafka.CreateTopic(name, 1, nil))
		w.send(records(name, 0, 2, 1))
	}
	w.await("the new topic", func() bool { return len(m.offsets("t2", 0)) == 2 })
	w.awaitCommit(1, 2)
	m.expectTaken(1, run(0, 2))
	if partitions := m.Status().Partitions; len(partitions) != 3 {
		t.Errorf("got %+v, want only the topics that match whole", partitions)
	}
}

func TestAGapIsHeldOrCountedAndPassed(t *testing.T) {
	w := newWorld(t, 2)
	w.produce(0, 10)
	w.produce(1, 10)
	w.commit(3, 0, "")
	w.must(w.kafka.DeleteRecords(topic, 0, 7))

	holding := w.join(consumer.Config{HoldOnGap: true}, finishing)
	holding.awaitHold(fault.Gap)
	w.awaitCommit(1, 10)
	w.expectCommitStays(0, 3)
	w.must(holding.stop())
	holding.expectTaken(0)

	skipping := w.join(consumer.Config{UntilCaughtUp: true}, finishing)
	w.must(skipping.wait())
	skipping.expectTaken(0, run(7, 10))
	if gaps := skipping.eventsOf(consumer.Gap); len(gaps) != 1 || gaps[0].From != 3 || gaps[0].To != 7 {
		t.Errorf("got %v, want one gap from 3 to 7", gaps)
	}
}

func TestACommitPastTheEndOfTheLogMissesNothing(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(0, 5)
	w.commit(50, -1, "")
	m := w.join(consumer.Config{UntilCaughtUp: true}, finishing)
	w.must(m.wait())
	m.expectTaken(0, run(0, 5))
	if cut := m.eventsOf(consumer.Truncated); len(cut) != 1 || cut[0].From != 50 || w.committed(topic, 0) != 5 {
		t.Errorf("got %v and commit %d, want one truncation and 5", cut, w.committed(topic, 0))
	}
}

func TestTicketsFromBeyondACutCommitNothing(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(0, 10)
	m := w.join(consumer.Config{}, keeping(1))
	old := m.awaitTickets(10)

	// kfake cuts no log, so its new leader only says that it did, and serves the same offsets again.
	w.kafka.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 6}}}}
		return response, nil, true
	})
	w.kafka.ShufflePartitionLeaders()
	if cut := m.awaitEvent(consumer.Truncated); cut.From != 10 || cut.To != 6 {
		t.Errorf("got %+v, want a cut from 10 to 6", cut)
	}
	again := m.awaitTickets(4)
	finish(old...)
	w.expectCommitStays(0, 6)
	finish(again...)
	w.awaitCommit(0, 10)
	m.expectTaken(0, run(0, 10), run(6, 10))
}

func TestARecreatedTopicIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]consumer.Config{"named": {}, "by pattern": {Pattern: topic}, "under latest": {Start: consumer.Latest}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			m := w.join(config, finishing)
			w.awaitCommit(0, 0)
			w.produce(0, 5)
			w.awaitCommit(0, 5)
			w.must(w.kafka.DeleteTopic(topic))
			w.must(w.kafka.CreateTopic(topic, 1, nil))
			w.produce(0, 8)
			m.awaitEvent(consumer.Recreated)
			w.awaitCommit(0, 8)
			m.expectTaken(0, run(0, 5), run(0, 8))
			m.awaitNoTrouble()
		})
	}
}

func TestWhatADeletedTopicTookWithItIsAGap(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]consumer.Config{"named": {}, "by pattern": {Pattern: topic}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.produce(0, 9)
			old := w.kafka.TopicInfo(topic).TopicID
			m := w.join(config, func(m *member, batch *consumer.Batch) error {
				if batch.TopicID == old && batch.Records[0].Offset >= 4 {
					return errHeld
				}
				m.take(batch, 1).Finish()
				return nil
			})
			w.awaitCommit(0, 4)
			w.must(w.kafka.DeleteTopic(topic))
			w.must(w.kafka.CreateTopic(topic, 1, nil))
			w.produce(0, 2)
			m.awaitEvent(consumer.Gap)
			w.awaitCommit(0, 2)
			if gaps := m.eventsOf(consumer.Gap); len(gaps) != 1 || gaps[0].From != 4 || gaps[0].To != 9 {
				t.Errorf("got %v, want one gap from 4 to 9", gaps)
			}
		})
	}
}

func TestWhatIsHandedBackIsNoGap(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(0, 3)
	m := w.join(consumer.Config{}, keeping(3))
	m.awaitTickets(1)[0].Abandon()
	finish(m.awaitTickets(1)...)
	w.awaitCommit(0, 3)
	if gaps := m.eventsOf(consumer.Gap); len(gaps) > 0 {
		t.Errorf("got %v, want no loss", gaps)
	}
}

func TestACommitThatOutlivedItsTopicIsNotAppliedAfterARestart(t *testing.T) {
	t.Parallel()
	for name, offset := range map[string]int64{"within the new log": 5, "past its end": 50} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.produce(0, 8)
			w.commit(offset, 0, committer.Metadata{TopicID: [16]byte{1}, Cluster: "kfake"}.String())
			m := w.join(consumer.Config{UntilCaughtUp: true}, finishing)
			w.must(m.wait())
			m.expectTaken(0, run(0, 8))
			m.awaitEvent(consumer.Recreated)
			if stored := w.kafka.GroupInfo(group).Commits[topic][0]; committer.ParseMetadata(stored.Metadata, 0).TopicID != w.kafka.TopicInfo(topic).TopicID {
				t.Errorf("got %+v, want the new topic's id", stored)
			}
		})
	}
}

func TestAMissingTopicIsAHoldUntilItIsMade(t *testing.T) {
	w := newWorld(t, 1)
	m := w.join(consumer.Config{Topics: []string{"later"}}, finishing)
	m.awaitHold(fault.NotFound)
	w.must(w.kafka.CreateTopic("later", 1, nil))
	w.send(records("later", 0, 3, 1))
	w.await("its records", func() bool { return w.committed("later", 0) == 3 })
	m.awaitNoTrouble()
}

func TestTrailingEmptyBatchesAreCommittedPast(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(0, 10)
	w.commit(5, -1, "")
	// kfake's compaction leaves no empty batch, so one is served in place of offsets 5 to 9.
	empty := (&kmsg.RecordBatch{FirstOffset: 5, Length: 49, Magic: 2, LastOffsetDelta: 4, ProducerID: -1}).AppendTo(nil)
	binary.BigEndian.PutUint32(empty[17:], crc32.Checksum(empty[21:], crc32.MakeTable(crc32.Castagnoli)))
	w.kafka.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		topics := request.(*kmsg.FetchRequest).Topics
		if len(topics) == 0 || topics[0].Partitions[0].FetchOffset != 5 {
			return nil, nil, false
		}
		w.kafka.KeepControl()
		partition := kmsg.NewFetchResponseTopicPartition()
		partition.HighWatermark = 10
		partition.LastStableOffset = 10
		partition.RecordBatches = empty
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: topic, TopicID: topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{partition}}}
		return response, nil, true
	})
	m := w.join(consumer.Config{}, finishing)
	w.awaitCommit(0, 10)
	w.produce(0, 2)
	w.awaitCommit(0, 12)
	m.expectTaken(0, run(10, 12))
}
