package e2e

import (
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

// follow runs the last weir command that a remedy quotes.
func follow(t *testing.T, r *rig.Rig, config, remedy string) {
	t.Helper()
	quoted := regexp.MustCompile("`weir ([^`]+)`").FindAllStringSubmatch(remedy, -1)
	if quoted == nil {
		t.Fatalf("%q names no command", remedy)
	}
	r.Start(append(strings.Fields(quoted[len(quoted)-1][1]), "-c", config)...).ExpectExit(0)
}

func deleteOffsets(t *testing.T, r *rig.Rig) {
	t.Helper()
	deleted, err := r.Admin.DeleteGroup(t.Context(), r.Group)
	must(t, errors.Join(err, deleted.Err))
}

func TestLostOffsetsHoldUntilTheyAreSetFromTheTable(t *testing.T) {
	for name, pipeline := range map[string]rig.Keys{"exactly-once": {"delivery": "exactly-once"}, "latest": {"start": "latest"}} {
		t.Run(name, func(t *testing.T) {
			r := begin(t)
			topic := r.Topic(3)
			config := r.Config(topic, rig.Config{Pipeline: pipeline})
			r.Drain(config)
			sent := topic.Send(1000)
			r.Drain(config)
			deleteOffsets(t, r)
			sent = append(sent, topic.Send(500)...)

			held := r.Start("run", "-c", config)
			remedy := awaitHold(held, "offsets-lost")
			held.Stop()
			expectEqual(t, "the rows while it held", r.Count(rig.Table), 1000)
			follow(t, r, config, remedy)
			r.Drain(config)
			r.ExpectOnce(rig.Table, sent)
		})
	}
}

func TestTheOffsetOfOnePartitionIsMissedToo(t *testing.T) {
	r := begin(t)
	topic := r.Topic(3)
	config := r.Config(topic, rig.Config{})
	sent := topic.Send(90)
	r.Drain(config)
	deleted, err := r.Admin.DeleteOffsets(t.Context(), r.Group, kadm.TopicsSet{topic.Name: {2: {}}})
	must(t, errors.Join(err, deleted.Error()))
	held := r.Start("run", "-c", config)
	remedy := awaitHold(held, "offsets-lost")
	held.Stop()
	follow(t, r, config, remedy)
	r.Drain(config)
	r.ExpectOnce(rig.Table, sent)
}

func TestAPartitionOrTopicThatCameWhileWeirWasDownIsReadFromItsStart(t *testing.T) {
	r := begin(t)
	topic := r.Topic(2)
	topic.Send(10) // before the start
	config := r.Config(nil, rig.Config{Pipeline: rig.Keys{"start": "latest", "topic_pattern": r.Name + "_.*"}})
	r.Drain(config)
	sent := slices.Concat(grow(t, r, topic, 3).Send(300), r.Topic(1).Send(50))
	r.Drain(config)
	expectEqual(t, "the rows", r.Count(rig.Table), len(sent))
}

func TestSettingFromTheTablePassesOverWhatEachOutputHas(t *testing.T) {
	for _, mode := range []string{"at-least-once", "exactly-once"} {
		t.Run(mode, func(t *testing.T) {
			r := begin(t)
			topic := r.Topic(1)
			sent := topic.Send(100)
			// An earlier group leaves holes in one table, and the other short.
			r.Drain(r.Config(topic, rig.Config{Pipeline: rig.Keys{"group": r.Group + "-earlier", "outputs": []rig.Keys{
				{"table": "holed", "filter": "offset < 90 && !(offset in [20, 21, 50])"}, {"table": "short", "filter": "offset < 40"},
			}}}))
			config := r.Config(topic, delivering(mode, "holed", "short"))
			rehearsal := r.Start("offsets", "set", "-c", config, "--from-table", "--dry-run", "--json")
			rehearsal.ExpectExit(0)
			expectText(t, "the rehearsal", rehearsal.Stdout(), `"to":20`)
			expectEqual(t, "the offset after a rehearsal", topic.Committed()[0], -1)

			r.Start("offsets", "set", "-c", config, "--from-table").ExpectExit(0)
			r.Drain(config)
			sent = append(sent, topic.Send(10)...)
			r.Drain(config)
			r.ExpectOnce("holed", sent)
			r.ExpectOnce("short", sent)
		})
	}
}

func TestSettingOffsetsRefusesARunningGroupAndCountsWhatItMoves(t *testing.T) {
	r := begin(t)
	topic := r.Topic(2)
	config := r.Config(topic, rig.Config{})
	topic.Send(100)
	running := r.Start("run", "-c", config)
	topic.AwaitCommitted()
	set := func(code int, args ...string) *rig.Weir {
		t.Helper()
		w := r.Start(append([]string{"offsets", "set", "-c", config}, args...)...)
		w.ExpectExit(code)
		return w
	}
	expectText(t, "the refusal", set(1, "--to-time", "1h").Stderr(), "has members")
	running.Stop()
	topic.Send(20)

	expectText(t, "the refusal", set(2, "--to-offset", topic.Name+"/0@61").Stderr(), "from 0 to 60")
	expectText(t, "the refusal", set(2, "--to-offset", topic.Name+"/2@0").Stderr(), "no partition")
	expectText(t, "the refusal", set(2, "--to-time", "1h", "--from-table").Stderr(), "give one of")
	expectText(t, "the move", set(0, "--to-offset", topic.Name+"/0@45", "--to-offset", topic.Name+"/1@53").Stdout(), "skip 3 records and repeat 5")
	listed := r.Start("offsets", "-c", config, "--json")
	listed.ExpectExit(0)
	expectText(t, "the offsets", listed.Stdout(), `"partition":0,"committed":45,"log_start":0,"log_end":60`, `"partition":1,"committed":53`)
	r.Drain(config)
	expectEqual(t, "the rows", r.Count(rig.Table), 120-3+5)
	expectText(t, "the move", set(0, "--to-time", "1h").Stdout(), "skip 0 records and repeat 120")
}

func TestSettingOffsetsFirstPublishesTheRowsOfAnIntent(t *testing.T) {
	r := begin(t)
	topic := r.Topic(2)
	sent := topic.Send(500)
	r.BigQuery.SetFaults(stallFlushes(""))
	settings := delivering("exactly-once")
	config := r.Config(topic, settings)
	w := r.Start("run", "-c", config)
	awaitIntents(t, r, topic, 2)
	w.Kill()
	r.BigQuery.SetFaults(fakebq.Faults{})
	r.Await(func() error {
		groups, err := r.Admin.DescribeGroups(t.Context(), r.Group)
		return rig.Want(err == nil && len(groups[r.Group].Members) == 0, "the killed member is still in the group: %v", err)
	})
	r.Start("offsets", "set", "-c", config, "--from-table").ExpectExit(0)
	if r.Count(rig.Table) == 0 {
		t.Error("the intent's rows were not published")
	}
	r.Drain(config)
	r.ExpectOnce(rig.Table, sent)
}

func TestAnOffsetThatWasCopiedToAnotherClusterIsTrusted(t *testing.T) {
	t.Parallel()
	r := rig.On(t, rig.OwnBroker(t))
	topic := r.Topic(1)
	value := func(id int64) *kgo.Record { return &kgo.Record{Value: rig.Event{ID: id}.Encode()} }
	topic.SendEach(100, value)
	r.Drain(r.Config(topic, delivering("exactly-once")))
	commits, err := r.Admin.FetchOffsets(t.Context(), r.Group)
	must(t, err)

	// The mirror has dropped the first 40 records, and has 10 new ones.
	other := rig.On(t, rig.OwnBroker(t))
	_, err = other.Admin.CreateTopic(t.Context(), 1, 1, nil, topic.Name)
	must(t, err)
	producer := other.Producer()
	for id := int64(41); id <= 110; id++ {
		record := value(id)
		record.Topic = topic.Name
		must(t, producer.ProduceSync(t.Context(), record).FirstErr())
	}
	var translated kadm.Offsets
	translated.Add(kadm.Offset{Topic: topic.Name, At: 60, LeaderEpoch: -1, Metadata: commits[topic.Name][0].Metadata})
	other.Await(func() error { return other.Admin.CommitAllOffsets(t.Context(), r.Group, translated) })

	moved := delivering("exactly-once")
	moved.Kafka["brokers"] = []string{other.Broker}
	r.Drain(r.Config(topic, moved))
	expectEqual(t, "the rows, and the distinct ones", fmt.Sprint(r.Query("select count(*), count(distinct id) from %s", rig.Table)), "[[110 110]]")
}

func TestAChangedBareAvroSchemaHoldsUntilItsBeginningIsKnown(t *testing.T) {
	const before = `{"type":"record","name":"Order","fields":[{"name":"count","type":"long"},{"name":"cents","type":"long"}]}`
	const after = `{"type":"record","name":"Order","fields":[{"name":"cents","type":"long"},{"name":"count","type":"long"}]}`
	r := begin(t)
	topic := r.Topic(2)
	send := func(partition int32, at time.Time, first, second int64) {
		topic.Produce(&kgo.Record{Partition: partition, Timestamp: at, Value: binary.AppendVarint(binary.AppendVarint(nil, first), second)})
	}
	configWith := func(earlier ...rig.Keys) string {
		schema := rig.Keys{"file": "order.avsc"}
		if len(earlier) > 0 {
			schema["earlier"] = earlier
		}
		return r.Config(topic, rig.Config{Pipeline: rig.Keys{"format": "avro", "schema": schema}})
	}
	changedAt := time.Now().Add(-time.Minute).Truncate(time.Second)
	r.WriteFile("order.avsc", before)
	send(0, changedAt.Add(-time.Hour), 1, 1999)
	r.Drain(configWith())
	for partition := range int32(2) {
		send(partition, changedAt.Add(-time.Second), 2, 1999)
		send(partition, changedAt, 1999, 3)
	}
	r.WriteFile("order.avsc", after)

	held := r.Start("run", "-c", configWith())
	expectText(t, "the remedy", awaitHold(held, "schema-changed"), "earlier: [{file: OLD.avsc, until: TIME}]")
	held.Stop()
	expectEqual(t, "the rows while it held", r.Count(rig.Table), 1)

	r.WriteFile("old.avsc", before)
	r.Drain(configWith(rig.Keys{"file": "old.avsc", "until": changedAt.Format(time.RFC3339), "until_offsets": []string{topic.Name + "/1@1"}}))
	send(0, time.Now(), 1999, 4)
	r.Drain(configWith()) // once the old records are read, the key can go
	expectEqual(t, "the rows", fmt.Sprint(r.Query("select count, cents from %s order by 1", rig.Table)), "[[1 1999] [2 1999] [2 1999] [3 1999] [3 1999] [4 1999]]")
}

func TestAChangeOfAnAvroLogicalTypeAloneHoldsToo(t *testing.T) {
	const schema = `{"type":"record","name":"Order","fields":[{"name":"at","type":{"type":"long","logicalType":"timestamp-%s"}}]}`
	parsed, err := avro.Parse(fmt.Sprintf(schema, "millis"))
	must(t, err)
	hash := avro.NewRabin()
	parsed.Fingerprint(hash)
	for name, header := range map[string][]byte{"bare": nil, "single object": binary.LittleEndian.AppendUint64([]byte{0xC3, 0x01}, hash.Sum64())} {
		t.Run(name, func(t *testing.T) {
			r := begin(t)
			topic := r.Topic(1)
			send := func(at int64) { topic.Produce(&kgo.Record{Value: binary.AppendVarint(slices.Clone(header), at)}) }
			location := rig.Keys{"file": "order.avsc"}
			config := rig.Config{Pipeline: rig.Keys{"format": "avro", "schema": location}}
			r.WriteFile("order.avsc", fmt.Sprintf(schema, "millis"))
			send(1_800_000_000_000)
			r.Drain(r.Config(topic, config))
			send(1_800_000_000_000)
			send(1_800_000_000_000_000)
			r.WriteFile("order.avsc", fmt.Sprintf(schema, "micros"))

			held := r.Start("run", "-c", r.Config(topic, config))
			awaitHold(held, "schema-changed")
			held.Stop()
			r.WriteFile("old.avsc", fmt.Sprintf(schema, "millis"))
			location["earlier"] = []rig.Keys{{"file": "old.avsc", "until_offsets": []string{topic.Name + "/0@2"}}}
			r.Drain(r.Config(topic, config))
			expectEqual(t, "the rows, and their times", fmt.Sprint(r.Query("select count(*), count(distinct `at`) from %s", rig.Table)), "[[3 1]]")
		})
	}
}
