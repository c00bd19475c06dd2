package e2e

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

// mirror is a config that upserts schemaless JSON by id, with more keys for the output.
func mirror(output rig.Keys, topics ...*rig.Topic) rig.Config {
	config := rig.Config{Pipeline: rig.Keys{"format": "json", "schema": nil}, Output: rig.Keys{"mode": "upsert", "primary_key": []string{"id"}}}
	maps.Copy(config.Output, output)
	var names []string
	for _, topic := range topics {
		names = append(names, topic.Name)
	}
	config.Pipeline["topics"] = names
	return config
}

// change sends a version of each key to the partition that the key has now. The version -1 is a tombstone.
func change(topic *rig.Topic, version int, keys ...int) {
	var records []*kgo.Record
	for _, key := range keys {
		record := &kgo.Record{Key: []byte(strconv.Itoa(key)), Partition: int32(key % topic.Partitions)}
		if version >= 0 {
			record.Value = fmt.Appendf(nil, `{"id":%d,"version":%d}`, key, version)
		}
		records = append(records, record)
	}
	topic.Produce(records...)
}

func keysBelow(n int) (keys []int) {
	for key := range n {
		keys = append(keys, key)
	}
	return keys
}

// expectVersions takes the versions in the table, each with its number of rows.
func expectVersions(t *testing.T, r *rig.Rig, want string) {
	t.Helper()
	expectEqual(t, "the versions", fmt.Sprint(r.Query("select version, count(*) from %s group by 1 order by 1", rig.Table)), want)
}

func grow(t *testing.T, r *rig.Rig, topic *rig.Topic, partitions int) *rig.Topic {
	t.Helper()
	// A timestamp cannot tell apart the two sides of a move that takes less than a millisecond.
	began := time.Now().UnixMilli()
	r.Await(func() error { return rig.Want(time.Now().UnixMilli() > began, "no time has passed") })
	grown, err := r.Admin.UpdatePartitions(t.Context(), partitions, topic.Name)
	must(t, errors.Join(err, grown.Error()))
	topic.Partitions = partitions
	topic.Ends()
	return topic.Through(r.Producer()) // one that knows the new partitions
}

func TestTheNewestChangeWinsAfterPartitionsAreAdded(t *testing.T) {
	for _, partitions := range []int{5, 6} {
		t.Run(fmt.Sprint(partitions), func(t *testing.T) {
			r := begin(t)
			topic := r.Topic(3)
			config := r.Config(nil, mirror(nil, topic))
			for version := range 3 {
				change(topic, version, keysBelow(100)...)
			}
			r.Drain(config)
			change(topic, 3, keysBelow(100)...)
			topic = grow(t, r, topic, partitions)
			change(topic, 4, keysBelow(100)...)
			change(topic, -1, keysBelow(10)...)
			r.Drain(config)
			expectVersions(t, r, "[[4 90]]")

			r.Start("offsets", "set", "-c", config, "--to-time", "1h").ExpectExit(0)
			r.Drain(config)
			expectVersions(t, r, "[[4 90]]")
		})
	}
}

func TestWithinAPartitionTheLaterOffsetWinsWhateverItsTimestamp(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	config := r.Config(nil, mirror(nil, topic))
	for version, ago := range []time.Duration{0, time.Hour, -time.Minute, 24 * time.Hour} {
		topic.Produce(&kgo.Record{Value: fmt.Appendf(nil, `{"id":1,"version":%d}`, version), Timestamp: time.Now().Add(-ago)})
		r.Drain(config)
		expectVersions(t, r, fmt.Sprintf("[[%d 1]]", version))
	}
}

func TestTwoTopicsFeedOneUpsertTableOnlyInAStatedOrder(t *testing.T) {
	for _, orderBy := range []string{"version", "message_timestamp"} {
		t.Run(orderBy, func(t *testing.T) {
			r := begin(t)
			topics := r.Topics(2, 1)
			refused := r.Start("validate", "-c", r.Config(nil, mirror(nil, topics...)))
			refused.ExpectExit(2)
			expectText(t, "the finding", refused.Stderr(), "several topics feed this table", "order_by")

			for version := range 3 {
				change(topics[0], version, keysBelow(100)...)
			}
			time.Sleep(2 * time.Millisecond) // timestamps count milliseconds
			change(topics[1], 3, keysBelow(100)...)
			r.Drain(r.Config(nil, mirror(rig.Keys{"order_by": orderBy}, topics...)))
			expectVersions(t, r, "[[3 100]]")
		})
	}
}

func TestUnderDebeziumTheSourcesPositionOrdersTopics(t *testing.T) {
	for name, source := range map[string]string{
		"PostgreSQL": `"lsn":%d`, "MySQL": `"file":"bin.%06d","pos":4,"row":0`, "SQL Server": `"commit_lsn":"%08x:00000758:0005"`,
	} {
		t.Run(name, func(t *testing.T) {
			r := begin(t)
			topics := r.Topics(2, 1)
			send := func(topic, position int, event string) {
				topics[topic].Produce(&kgo.Record{Value: fmt.Appendf(nil, `{%s,"source":{`+source+`}}`, event, position)})
			}
			send(0, 8, `"op":"c","after":{"id":2,"version":1}`)
			send(0, 11, `"op":"u","after":{"id":1,"version":2}`)
			send(0, 12, `"op":"d","before":{"id":2}`)
			send(1, 9, `"op":"c","after":{"id":1,"version":1}`)
			send(1, 10, `"op":"u","after":{"id":2,"version":3}`)
			config := mirror(rig.Keys{"order_by": "change_position"}, topics...)
			config.Pipeline["envelope"] = "debezium"
			r.Drain(r.Config(nil, config))
			expectVersions(t, r, "[[2 1]]")
		})
	}
}

func TestAPlaceholderInAFlattenedEventOverwritesNothing(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	topic.Produce(kgo.StringRecord(`{"id":1,"body":"long"}`), kgo.StringRecord(`{"id":1,"body":"__debezium_unavailable_value"}`))
	r.Drain(r.Config(nil, mirror(nil, topic)))
	expectEqual(t, "the rows", fmt.Sprint(r.Rows(rig.Table, "id", "body")), "[[1 long]]")
	expectEqual(t, "the letters", fmt.Sprint(r.Rows(rig.DeadLetters, "error_id")), "[[unsent-value]]")
}

func TestTheRemedyForAnUnsentValueFitsTheDatabase(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	for _, connector := range []string{"oracle", "postgresql"} {
		topic.Produce(kgo.StringRecord(`{"op":"u","after":{"id":1,"body":"__debezium_unavailable_value"},"source":{"connector":"` + connector + `"}}`))
	}
	config := mirror(nil, topic)
	config.Pipeline["envelope"] = "debezium"
	r.Drain(r.Config(nil, config))
	told := r.Query("select instr(reason, 'REPLICA IDENTITY') > 0, instr(reason, 'ReselectColumns') > 0 from %s order by message_offset", rig.DeadLetters)
	expectEqual(t, "who is told what", fmt.Sprint(told), "[[0 1] [1 0]]")
}

// awaitHold returns the remedy of a hold with an id.
func awaitHold(w *rig.Weir, id string) (remedy string) {
	w.AwaitStatus("the hold "+id, func(status rig.Status) bool {
		for _, trouble := range status.Troubles {
			if trouble.Held && trouble.Error == id {
				remedy = trouble.Remedy
			}
		}
		return remedy != ""
	})
	return remedy
}

func TestAReplayNeitherOverwritesNorRevivesARow(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	refusing := mirror(nil, topic)
	refusing.Pipeline["quality"] = rig.Keys{"rules": []rig.Keys{{"name": "early", "expect": "record.version < 2", "on_fail": "dead-letter"}}}
	send := func(key, version int, ago time.Duration) {
		topic.Produce(&kgo.Record{Key: []byte(strconv.Itoa(key)), Value: fmt.Appendf(nil, `{"id":%d,"version":%d}`, key, version), Timestamp: time.Now().Add(-ago)})
	}
	send(1, 2, 0)
	change(topic, -1, 1) // before there is a table
	send(2, 1, 0)
	send(2, 3, time.Hour) // a letter that is later by its offset alone
	send(3, 4, -time.Minute)
	send(3, 0, 0)
	r.Drain(r.Config(nil, refusing))
	expectVersions(t, r, "[[0 1] [1 1]]")

	r.Start("dead-letters", "replay", "-c", r.Config(nil, mirror(nil, topic))).ExpectExit(0)
	expectVersions(t, r, "[[0 1] [3 1]]")
}

func TestADeleteThatIsReadBeforeTheTableIsMadeStillDeletes(t *testing.T) {
	r := begin(t)
	topics := r.Topics(2, 1)
	change(topics[0], 1, 1)
	time.Sleep(2 * time.Millisecond) // timestamps count milliseconds
	change(topics[1], -1, 1)
	change(topics[1], 2, 2)
	// The later topic happens to be read first.
	order := rig.Keys{"order_by": "message_timestamp"}
	r.Drain(r.Config(nil, mirror(order, topics[1])))
	r.Drain(r.Config(nil, mirror(order, topics...)))
	expectVersions(t, r, "[[2 1]]")
}
