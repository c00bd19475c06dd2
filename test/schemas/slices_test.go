package schemas

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	avrolib "github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/schema/protosource"
)

var projectable = []format{protobuf, avro}

// sliced is a pipeline from the topic events to the topic team.
func sliced(f format, pipelineKeys, outputKeys string) string {
	return fmt.Sprintf("{name: events, topics: [events], format: %s, %s, outputs: [{topic: team, refresh: 20ms, %s}], %s}", f.setting, ownLetters, outputKeys, pipelineKeys)
}

// messages returns all that a topic holds, each partition in order.
func (w *world) messages(topic string) (all []*kgo.Record) {
	w.Helper()
	ends, err := kadm.NewClient(w.producer).ListEndOffsets(w.Context(), topic)
	w.must(err)
	total := 0
	ends.Each(func(end kadm.ListedOffset) { total += int(max(end.Offset, 0)) })
	client, err := kgo.NewClient(kgo.SeedBrokers(w.box.Endpoints().Kafka), kgo.ConsumeTopics(topic))
	w.must(err)
	defer client.Close()
	for len(all) < total {
		fetches := client.PollFetches(w.Context())
		w.must(fetches.Err())
		all = append(all, fetches.Records()...)
	}
	return all
}

// decode reads a message as a consumer would: by the schema that its frame names.
func (w *world) decode(framed []byte) string {
	w.Helper()
	schema, err := w.registry.SchemaByID(w.Context(), int(binary.BigEndian.Uint32(framed[1:])))
	w.must(err)
	if schema.Type == sr.TypeProtobuf {
		files, err := protosource.Compile(w.Context(), "team.proto", map[string]string{"team.proto": schema.Schema})
		w.must(err)
		first, _ := files.MessageAt([]int{0})
		message := dynamicpb.NewMessage(first)
		w.must(proto.Unmarshal(framed[6:], message))
		text, err := protojson.Marshal(message)
		w.must(err)
		return w.canonical(quotedNumber.ReplaceAllString(string(text), "$1"))
	}
	parsed, err := avrolib.Parse(schema.Schema)
	w.must(err)
	var value any
	rest, err := parsed.Decode(framed[5:], &value)
	w.must(err)
	if len(rest) > 0 {
		w.Errorf("%d bytes are left over", len(rest))
	}
	text, err := json.Marshal(value)
	w.must(err)
	return w.canonical(string(text))
}

// quotedNumber is how Protobuf's JSON has an int64.
var quotedNumber = regexp.MustCompile(`"(\d+)"`)

func (w *world) expectMessages(topic string, want ...string) {
	w.Helper()
	var got []string
	for _, message := range w.messages(topic) {
		got = append(got, w.decode(message.Value))
	}
	w.expectResult(got, want...)
}

func (w *world) awaitTarget(p *pod, version, refused int) (status convert.TargetStatus) {
	w.Helper()
	w.await(fmt.Sprintf("version %d in use and %d refused", version, refused), func() bool {
		status = p.status().Targets[0]
		return status.Version == version && (status.Refused == nil && refused == 0 || status.Refused != nil && status.Refused.Version == refused)
	})
	return status
}

func TestTopicsAndTablesMixEachWithItsFilter(t *testing.T) {
	in(t, projectable, func(w *world, f format) {
		w.registerAs("team-value", f, record("Report", text.called("mail"), text.called("extra"), id))
		w.registerAs("other", f, record("Other", text.called("region")))
		w.produce(f, event(id, text.called("region"), text.called("mail")), `{"id":1,"region":"EU","mail":"a@x"}`, `{"id":2,"region":"US","mail":"b@x"}`)
		w.drain(`{name: events, topics: [events], format: ` + f.setting + `, delivery: exactly-once, ` + ownLetters + `, outputs: [
			{topic: team, filter: 'record.region == "EU"', columns: {hash: [mail], hash_key: pepper}},
			{table: events, filter: record.id > 1, columns: {hash: [mail], hash_key: pepper}},
			{topic: regions, subject: other}]}`)
		w.expectMessages("team", fmt.Sprintf(`{"id":1,"mail":%q}`, hashOf("a@x")))
		w.expectMessages("regions", `{"region":"EU"}`, `{"region":"US"}`)
		w.expectRows("events", fmt.Sprintf(`{"id":2,"region":"US","mail":%q}`, hashOf("b@x")))
		w.catchUp()
	})
}

func TestAMessageKeepsItsPartitionAndTimeAndWhatIsForwarded(t *testing.T) {
	w := newWorld(t)
	w.must(w.box.Kafka().CreateTopic("events", 5, nil))
	root := event(id, text.called("ip"))
	at := time.UnixMilli(1_700_000_000_123)
	w.registerAs("ids", avro, event(id))
	headers := []kgo.RecordHeader{{Key: "trace", Value: []byte("t")}, {Key: "user"}, {Key: "__value_schema_id", Value: byID(w.register(avro, root).ID)}}
	w.sendRecords("events",
		&kgo.Record{Partition: 4, Timestamp: at, Key: []byte("k"), Headers: headers, Value: w.bare(avro, root, `{"id":1}`)[0]},
		&kgo.Record{Partition: 4, Timestamp: at, Key: []byte("gone")})
	w.drain(`{name: events, topics: [events], format: avro, ` + ownLetters + `, outputs: [{topic: plain, subject: ids},
		{topic: hiding, subject: ids, columns: {drop: [ip]}}, {topic: some, subject: ids, columns: {drop: [ip]}, forward: [headers.trace]}]}`)

	for topic, want := range map[string][]string{"plain": {"k [{trace [116]} {user []}] false", "gone [] true"}, "hiding": {" [] false"}, "some": {" [{trace [116]}] false"}} {
		var got []string
		for _, m := range w.messages(topic) {
			got = append(got, fmt.Sprintf("%s %v %t", m.Key, m.Headers, m.Value == nil))
			if m.Partition != 4 || !m.Timestamp.Equal(at) {
				t.Errorf("%s has a message in partition %d, of %s", topic, m.Partition, m.Timestamp)
			}
		}
		w.expectSame(topic, got, want)
	}
}

func TestAnOutputFollowsItsSubjectAndRefusesWhatItMayNotHave(t *testing.T) {
	in(t, projectable, func(w *world, f format) {
		root := event(id, text.called("city"), text.called("ip"))
		send := func(n int) {
			w.produce(f, root, fmt.Sprintf(`{"id":%d,"city":"Oslo","ip":"10.0.0.1"}`, n))
			w.catchUp()
		}
		config := sliced(f, "sensitive: {fields: [ip]}", "")
		w.registerAs("team-value", f, event(id))
		w.createTopic("events")
		p := w.start(config)
		send(1)
		w.registerAs("team-value", f, event(id, text.called("city")))
		w.awaitTarget(p, 2, 0)
		send(2)

		w.registerAs("team-value", f, event(id, text.called("ip")))
		w.expectMentions(fmt.Sprint(w.awaitTarget(p, 2, 3).Refused), "forbidden-field", "ip")
		send(3)
		w.registerAs("team-value", f, event(id, boolean.called("city")))
		w.expectMentions(fmt.Sprint(w.awaitTarget(p, 2, 4).Refused), "schema-conflict", "city")
		p.stop()
		p = w.start(config)
		send(4)
		w.awaitTarget(p, 2, 4)

		w.registerAs("team-value", f, event(text.called("city")))
		w.awaitTarget(p, 5, 0)
		send(5)
		w.expectMessages("team", `{"id":1}`, `{"id":2,"city":"Oslo"}`, `{"id":3,"city":"Oslo"}`, `{"id":4,"city":"Oslo"}`, `{"city":"Oslo"}`)
	})
}

func TestAPinnedOutputStaysOnItsVersion(t *testing.T) {
	w := newWorld(t)
	w.registerAs("team-value", avro, event(id))
	w.registerAs("team-value", avro, event(id, text.called("city")))
	w.produce(avro, event(id, text.called("city")), `{"id":1,"city":"Oslo"}`)
	w.drain(sliced(avro, "", "version: 1"))
	w.expectMessages("team", `{"id":1}`)
}

func TestAnOutputIsHeldWhileItCannotReadTheSourceAndResumesByItself(t *testing.T) {
	w := newWorld(t)
	w.produce(avro, event(id, required(text.called("city"))), `{"id":1,"city":"Oslo"}`)
	p := w.start(sliced(avro, "", "on_conflict: hold"))
	w.expectMentions(w.awaitTrouble(p).Error(), "the registry has no subject team-value")
	w.registerAs("team-value", avro, event(id, required(text.called("city"))))
	w.catchUp()

	w.await("the hold to end", func() bool { return len(p.status().Troubles) == 0 })
	w.produce(avro, event(id), `{"id":2}`)
	trouble := w.awaitTrouble(p)
	w.expectMentions(fmt.Sprint(trouble.Held, trouble.Output, trouble), "true", "team", "version 1 of subject team-value", "city")
	if committed := w.committed("events", "events"); committed != 1 {
		t.Errorf("%d records are committed", committed)
	}
	w.registerAs("team-value", avro, event(id, text.called("city")))
	w.catchUp()
	w.expectMessages("team", `{"id":1,"city":"Oslo"}`, `{"id":2}`)
}

func TestOrderHoldsAndNothingIsCommittedWhileTheTopicRefusesWrites(t *testing.T) {
	w := newWorld(t)
	const count = 3000
	w.must(w.box.Kafka().CreateTopic("team", 2, map[string]string{"max.message.bytes": "2000"}))
	w.registerAs("team-value", avro, event(id))
	w.produce(avro, event(id), numbered(`{"id":%d}`, 0, count)...)
	var requests atomic.Int64
	var mended atomic.Bool
	w.box.Kafka().ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		w.box.Kafka().KeepControl()
		// Once mended, it still fails a few times in the middle of a write.
		if n := requests.Add(1); mended.Load() && (n%4 != 0 || n > 16) {
			return nil, nil, false
		}
		return refuseAll(request.(*kmsg.ProduceRequest), kerr.TopicAuthorizationFailed), nil, true
	})
	p := w.start(sliced(avro, "", ""))
	w.expectMentions(w.awaitTrouble(p).Error(), "grant weir's user Write on the topic")
	if committed := w.committed("events", "events"); committed != 0 {
		t.Errorf("%d records are committed", committed)
	}
	mended.Store(true)
	w.catchUp()

	// Repeats aside, each source partition's ids come in order.
	next := []int64{0, 1, 2}
	for _, m := range w.messages("team") {
		n, _ := binary.Varint(m.Value[6:])
		if n > next[n%partitions] || int64(m.Partition) != n%partitions%2 {
			t.Fatalf("id %d is in partition %d, before id %d", n, m.Partition, next[n%partitions])
		}
		next[n%partitions] = max(next[n%partitions], n+partitions)
	}
	if !slices.Equal(next, []int64{count, count + 1, count + 2}) {
		t.Errorf("the ids end before %v", next)
	}
}

func refuseAll(request *kmsg.ProduceRequest, why *kerr.Error) kmsg.Response {
	response := request.ResponseKind().(*kmsg.ProduceResponse)
	for _, topic := range request.Topics {
		answer := kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, partition := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.ProduceResponseTopicPartition{Partition: partition.Partition, ErrorCode: why.Code})
		}
		response.Topics = append(response.Topics, answer)
	}
	return response
}

func TestAMessageTooLargeForItsTopicIsADeadLetterThatCanBeReplayed(t *testing.T) {
	w := newWorld(t)
	w.must(w.box.Kafka().CreateTopic("team", 1, map[string]string{"max.message.bytes": "2000"}))
	root := event(id, text.called("note"))
	long := fmt.Sprintf(`{"id":2,"note":%q}`, strings.Repeat("x", 3000))
	w.registerAs("team-value", avro, root)
	w.produce(avro, root, `{"id":1}`, long, `{"id":3}`)
	w.drain(sliced(avro, "", ""))
	w.expectMessages("team", `{"id":1}`, `{"id":3}`)
	w.expectLetters("raise its max.message.bytes")

	_, err := kadm.NewClient(w.producer).AlterTopicConfigs(w.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("9000")}}, "team")
	w.must(err)
	w.replayAll()
	w.expectMessages("team", `{"id":1}`, long, `{"id":3}`)
}

func TestAnOutputFollowsASubjectThatWasDeletedAndMadeAgain(t *testing.T) {
	w := newWorld(t)
	root := event(id, text.called("city"))
	w.registerAs("team-value", avro, event(id, required(text.called("town"))))
	w.produce(avro, root, `{"id":1,"city":"Oslo"}`)
	p := w.start(sliced(avro, "", ""))
	w.expectMentions(w.awaitTrouble(p).Error(), "version 1 of subject team-value", "town")
	for _, how := range []sr.DeleteHow{sr.SoftDelete, sr.HardDelete} {
		_, err := w.registry.DeleteSubject(w.Context(), "team-value", how)
		w.must(err)
	}
	if again := w.registerAs("team-value", avro, root); again.Version != 1 {
		t.Fatalf("it is version %d", again.Version)
	}
	w.catchUp()
	w.expectMessages("team", `{"id":1,"city":"Oslo"}`)
}
