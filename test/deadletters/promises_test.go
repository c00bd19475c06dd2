package deadletters

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/testkit/rig"
)

func plainEvent(id int64) *kgo.Record {
	return &kgo.Record{Value: rig.Event{ID: id, Name: "plain"}.Encode()}
}

var longAgo = time.Date(2024, 5, 6, 7, 8, 9, 10e6, time.UTC)

func eventWithAmount(id int64) *kgo.Record {
	return &kgo.Record{Key: []byte(secret), Value: rig.Event{ID: id, Name: secret, Amount: 2.5}.Encode(), Timestamp: longAgo}
}

func TestARecordDeadLetteredTwiceAndReplayedTwiceIsInTheTableOnce(t *testing.T) {
	forEach(t, func(t *testing.T, r *rig.Rig, d *destination) {
		topic := r.Topic(2)
		bad := topic.SendEach(3, eventWithAmount)
		r.Drain(r.Config(topic, strictAndOutdated(r, rig.Keys{"dead_letters": d.keys, "group": r.Name + "-earlier"})))
		good := topic.SendEach(4, plainEvent)
		all := slices.Concat(bad, good)
		outputs := []rig.Keys{{"table": "lenient"}, {"table": rig.Table, "on_unmapped": "dead-letter"}}
		r.Drain(r.Config(topic, strictAndOutdated(r, rig.Keys{"dead_letters": d.keys, "outputs": outputs})))
		r.ExpectOnce(rig.Table, good)

		mended := r.Config(topic, rig.Config{Pipeline: rig.Keys{"dead_letters": d.keys, "outputs": outputs}})
		expectEqual(t, "the first replay", results(linesOf(t, elsewhere(t), 0, "replay", mended)), []string{"written", "written", "written"})
		expectEqual(t, "the second replay", results(linesOf(t, elsewhere(t), 0, "replay", mended)), nil)
		r.ExpectOnce(rig.Table, all)
		r.ExpectOnce("lenient", all)
		expectEqual(t, "the replayed rows", r.Query("select distinct name, message_topic, message_timestamp from events where amount = 2.5"),
			[][]any{{secret, topic.Name, "2024-05-06T07:08:09.010000Z"}})

		listed := linesOf(t, r, 0, "list", mended)
		expectEqual(t, "the states", states(listed), []string{"replayed", "replayed", "replayed"})
		expectEqual(t, "the copies", column(listed, func(l line) int { return l.Copies }), []int{2, 2, 2})
		if d.gate != nil {
			expectEqual(t, "the credentials sent to loopback", d.gate.authorization.Load(), nil)
		}
	})
}

func TestA30MBRecordDoesNotStopItsPartitionAndComesBackWhole(t *testing.T) {
	source := rig.New(t)
	topic := source.Topic(1)
	limitMessages(t, source, topic.Name, 40<<20)
	large := &kgo.Record{Key: []byte{}, Value: make([]byte, 30_000_000), Headers: []kgo.RecordHeader{{Key: "null"}, {Key: "empty", Value: []byte{}}}}
	_, _ = rand.NewChaCha8([32]byte{}).Read(large.Value)
	large.Value[0] = 0xff // no Protobuf begins so
	sent := topic.Send(3)
	topic.Through(source.Producer(kgo.ProducerBatchMaxBytes(40<<20), kgo.ProducerBatchCompression(kgo.NoCompression()))).Produce(large)
	sent = append(sent, topic.Send(3)...)

	// The broker serves one request at a time, and these would keep other tests' waiting past their deadlines.
	forEachAlone(t, func(t *testing.T, r *rig.Rig, d *destination) {
		if d.keys["topic"] != nil { // the sandbox's own limit is far above Kafka's
			r.Await(func() error { return d.store.Prepare(t.Context()) })
			limitMessages(t, r, letterTopic(r), 1<<20)
		}
		config := r.Config(topic, rig.Config{Pipeline: rig.Keys{"dead_letters": d.keys}})
		r.Drain(config)
		r.ExpectOnce(rig.Table, sent)
		listed := linesOf(t, r, 0, "list", config, "--values")
		if len(listed) != 1 || !bytes.Equal(listed[0].Value, large.Value) {
			t.Fatalf("%d letters came back, and not the record", len(listed))
		}
		l := listed[0]
		expectEqual(t, "the rest of the record", []any{l.Offset, l.Key, l.Headers[0].Key, l.Headers[0].Value, l.Headers[1].Value, l.Size},
			[]any{large.Offset, []byte{}, []byte("null"), []byte(nil), []byte{}, 30_000_009})
	})
}

func TestADestinationThatRefusesHoldsAndResumes(t *testing.T) {
	forEach(t, func(t *testing.T, r *rig.Rig, d *destination) {
		expectWait(t, r, d, d.refuse(), "held", d.refusal)
	})
}

func TestAnOutageOfABucketIsWaitedOut(t *testing.T) {
	forEach(t, func(t *testing.T, r *rig.Rig, d *destination) {
		expectWait(t, r, d, d.gate.failWrites(http.StatusServiceUnavailable), "retrying", "unavailable")
	}, "gs", "s3")
}

func expectWait(t *testing.T, r *rig.Rig, d *destination, mend func(), state, errorID string) {
	topic := r.Topic(1)
	bad := &kgo.Record{Value: []byte("\xff" + secret)}
	topic.Produce(bad)
	sent := topic.Send(5)
	w := r.Start("run", "-c", r.Config(topic, rig.Config{Pipeline: rig.Keys{"dead_letters": d.keys}}))
	began := w.AwaitStatus("trouble with the dead letters", func(s rig.Status) bool {
		return s.State == state && s.LagSeconds > 0 && len(s.Troubles) == 1 && s.Troubles[0].Output == "(dead letters)" && s.Troubles[0].Error == errorID
	})
	if trouble := began.Troubles[0]; !strings.Contains(trouble.Cause, "dead") || (trouble.Remedy != "") != (state == "held") {
		t.Errorf("it should name the destination, and a remedy for a hold: %+v", trouble)
	}
	w.AwaitStatus("rounds of commits to pass", func(s rig.Status) bool { return s.LagSeconds > began.LagSeconds+2.5 })
	if committed := topic.Committed()[0]; committed > bad.Offset {
		t.Errorf("committed %d, past a record that is nowhere", committed)
	}

	mend()
	topic.AwaitCommitted()
	w.AwaitState("running")
	w.Stop()
	r.ExpectOnce(rig.Table, sent)
	letters := d.read(t, r, deadletter.Filter{Bytes: true})
	if len(letters) != 1 || !bytes.Equal(letters[0].Record.Value, bad.Value) {
		t.Errorf("the letters are %+v", letters)
	}
	if strings.Contains(w.Stderr(), secret) {
		t.Error("the log quotes the record")
	}
}
