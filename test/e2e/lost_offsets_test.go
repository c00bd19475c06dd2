package e2e

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

// age makes a table look as it would from a release that left no label and no description.
func age(t *testing.T, r *rig.Rig, table string) {
	t.Helper()
	metadata, err := r.Dataset().Table(table).Metadata(t.Context())
	must(t, err)
	update := bigquery.TableMetadataToUpdate{Description: "Orders."}
	for label := range metadata.Labels {
		update.DeleteLabel(label)
	}
	_, err = r.Dataset().Table(table).Update(t.Context(), update, "")
	must(t, err)
}

// followHold runs a config until it holds for lost offsets, checks that nothing was committed, and follows the remedy.
func followHold(t *testing.T, r *rig.Rig, config string, topics ...*rig.Topic) {
	t.Helper()
	held := r.Start("run", "-c", config)
	remedy := awaitHold(held, "offsets-lost")
	held.Stop()
	for _, topic := range topics {
		expectEqual(t, "the highest offset while it held", slices.Max(topic.Committed()), -1)
	}
	follow(t, r, config, remedy)
}

func TestLostOffsetsAreNoticedOnATableFromBeforeTheLabels(t *testing.T) {
	for name, pipeline := range map[string]rig.Keys{"exactly-once": {"delivery": "exactly-once"}, "latest": {"start": "latest"}} {
		t.Run(name, func(t *testing.T) {
			r := begin(t)
			topic := r.Topic(2)
			config := r.Config(topic, rig.Config{Pipeline: pipeline})
			r.Drain(config)
			sent := topic.Send(100)
			r.Drain(config)
			age(t, r, rig.Table)
			deleteOffsets(t, r)
			sent = append(sent, topic.Send(50)...)
			followHold(t, r, config, topic)
			r.Drain(config)
			r.ExpectOnce(rig.Table, sent)
		})
	}
}

func TestLostOffsetsHoldTheTopicsThatHadNoRowYetToo(t *testing.T) {
	for name, output := range map[string]rig.Keys{"one table": nil, "a table for each": {"table": "{topic}"}} {
		t.Run(name, func(t *testing.T) {
			r := begin(t)
			topics := r.Topics(2, 1)
			config := r.Config(nil, rig.Config{Pipeline: rig.Keys{"start": "latest", "topic_pattern": r.Name + "_.*"}, Output: output})
			r.Drain(config)
			topics[0].Send(10)
			r.Drain(config)
			deleteOffsets(t, r)
			topics[1].Send(5)
			followHold(t, r, config, topics...)
			r.Drain(config)
			expectEqual(t, "the rows", r.Count(rig.Table)+r.Count(topics[0].Name)+r.Count(topics[1].Name), 15)
		})
	}
}

func TestAFirstRunDoesNotTakeItsOwnRowsForASignOfLostOffsets(t *testing.T) {
	r := begin(t)
	first := r.Topic(1)
	first.Send(1)
	// The table is made for a group that cannot label it.
	r.Start("apply", "-c", r.Config(first, rig.Config{})).ExpectExit(0)
	later := r.Name + "_later"
	r.Start("run", "-c", r.Config(nil, rig.Config{Pipeline: rig.Keys{"topics": []string{first.Name, later}}, Output: rig.Keys{"evolve": false}}))
	first.AwaitCommitted()
	_, err := r.Admin.CreateTopic(t.Context(), 1, 1, nil, later)
	must(t, err)
	must(t, r.Producer().ProduceSync(t.Context(), &kgo.Record{Topic: later, Value: rig.Event{ID: 2}.Encode()}).FirstErr())
	r.Await(func() error { return rig.Want(r.Count(rig.Table) == 2, "the later topic is not read") })
}

func TestAMirrorWithoutLabelsReadsItsLogAgainAfterLostOffsets(t *testing.T) {
	r := begin(t)
	topic := r.Topic(2)
	settings := mirror(nil, topic)
	settings.Pipeline["start"] = "latest"
	config := r.Config(nil, settings)
	r.Drain(config)
	change(topic, 1, keysBelow(10)...)
	r.Drain(config)
	age(t, r, rig.Table)
	deleteOffsets(t, r)
	change(topic, 2, keysBelow(10)...)
	r.Drain(config)
	expectVersions(t, r, "[[2 10]]")
}

// changeAt sends a version of one key to the first partition, with a timestamp.
func changeAt(topic *rig.Topic, version int, at time.Time) {
	topic.Produce(&kgo.Record{Key: []byte("1"), Value: fmt.Appendf(nil, `{"id":1,"version":%d}`, version), Timestamp: at})
}

func TestATopicThatWasMadeAgainOutranksTheOldWhateverItsTimestamps(t *testing.T) {
	for _, meanwhile := range []string{"nothing", "the offsets are deleted", "the offsets are set"} {
		t.Run(meanwhile, func(t *testing.T) {
			r := begin(t)
			topic := r.Topic(1)
			config := r.Config(nil, mirror(nil, topic))
			at := time.Now().Add(-time.Hour)
			for version := range 3 {
				changeAt(topic, version, at)
			}
			r.Drain(config)
			deleted, err := r.Admin.DeleteTopic(t.Context(), topic.Name)
			must(t, errors.Join(err, deleted.Err))
			r.Await(func() error {
				_, err := r.Admin.CreateTopic(t.Context(), 1, 1, nil, topic.Name)
				return err
			})
			changeAt(topic.Through(r.Producer()), 3, at)
			switch meanwhile {
			case "the offsets are deleted":
				_, err = r.Admin.DeleteGroup(t.Context(), r.Group) // which a broker may have done with the topic
				must(t, err)
			case "the offsets are set":
				r.Start("offsets", "set", "-c", config, "--to-offset", topic.Name+"/0@0").ExpectExit(0)
			}
			r.Drain(config)
			expectVersions(t, r, "[[3 1]]")
		})
	}
}

func TestATimestampInTheFutureDoesNotOutrankAPartitionWithoutACommit(t *testing.T) {
	for _, why := range []string{"added", "lost"} {
		t.Run(why, func(t *testing.T) {
			r := begin(t)
			topic := r.Topic(1)
			config := r.Config(nil, mirror(nil, topic))
			changeAt(topic, 0, time.Now().Add(time.Hour))
			change(topic, 1, keysBelow(10)...)
			r.Drain(config)
			if why == "added" {
				topic = grow(t, r, topic, 2)
			} else {
				deleteOffsets(t, r)
				topic.DeleteBefore(0, 1)
			}
			change(topic, 2, keysBelow(10)...)
			change(topic, -1, 0, 1)
			r.Drain(config)
			expectVersions(t, r, "[[2 8]]")
		})
	}
}

func TestSettingLostOffsetsKeepsLaterChangesAboveTheRows(t *testing.T) {
	for _, to := range [][]string{{"--to-time", "1m"}, {"--to-offset", "/0@1"}} {
		t.Run(to[0], func(t *testing.T) {
			r := begin(t)
			topic := r.Topic(1)
			settings := mirror(nil, topic)
			settings.Output = nil
			settings.Pipeline["outputs"] = []rig.Keys{{"table": rig.Table, "mode": "upsert", "primary_key": []string{"id"}}, {"table": "log"}}
			config := r.Config(nil, settings)
			changeAt(topic, 1, time.Now().Add(-time.Hour))
			r.Drain(config)
			deleteOffsets(t, r)
			if to[0] == "--to-offset" {
				to[1] = topic.Name + to[1]
			}
			r.Start("offsets", "set", "-c", config, to[0], to[1]).ExpectExit(0)
			changeAt(topic, 2, time.Now().Add(-2*time.Hour))
			r.Drain(config)
			expectVersions(t, r, "[[2 1]]")
			expectEqual(t, "the log's rows", r.Count("log"), 2)
		})
	}
}

func TestSettingFromTheTableTakesAHoleAmongSkippedRecordsForOne(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	producer := r.Producer(kgo.TransactionalID(r.Name))
	var sent []rig.Sent
	for _, how := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		must(t, producer.BeginTransaction())
		some := topic.Through(producer).Send(600)
		must(t, producer.EndTransaction(t.Context(), how))
		if how == kgo.TryCommit {
			sent = append(sent, some...)
		}
	}
	topic.Produce(&kgo.Record{Value: []byte{0xff}})
	outputs := func(group, filter string) string {
		settings := delivering("exactly-once")
		settings.Pipeline["group"] = group
		settings.Pipeline["outputs"] = []rig.Keys{{"table": "even", "filter": "offset % 2 == 0" + filter}, {"table": "all", "filter": "true" + filter}}
		return r.Config(topic, settings)
	}
	// As after a crash, a dead letter is stored far beyond the rows that are visible.
	r.Drain(outputs(r.Group+"-earlier", " && offset < 100"))
	config := outputs(r.Group, "")
	r.Start("offsets", "set", "-c", config, "--from-table").ExpectExit(0)
	// A move to where the group is must not forget what is stored.
	r.Start("offsets", "set", "-c", config, "--to-offset", topic.Name+"/0@100").ExpectExit(0)
	r.Drain(config)
	r.ExpectOnce("all", sent)
	r.ExpectOnce("even", slices.DeleteFunc(sent, func(s rig.Sent) bool { return s.Offset%2 == 1 }))
	expectEqual(t, "the dead letters", r.Count(rig.DeadLetters), 2)
}

func TestAChangedBareAvroSchemaHoldsAReaderThatHasNoCommitToGoBy(t *testing.T) {
	const before = `{"type":"record","name":"Order","fields":[{"name":"count","type":"long"},{"name":"cents","type":"long"}]}`
	const after = `{"type":"record","name":"Order","fields":[{"name":"cents","type":"long"},{"name":"count","type":"long"}]}`
	for _, reader := range []string{"backfill", "lost", "lost mirror", "moved back"} {
		t.Run(reader, func(t *testing.T) {
			r := begin(t)
			topic := r.Topic(1)
			send := func(first, second int64) {
				topic.Produce(&kgo.Record{Value: binary.AppendVarint(binary.AppendVarint(nil, first), second)})
			}
			settings := rig.Config{Pipeline: rig.Keys{"format": "avro", "schema": rig.Keys{"file": "order.avsc"}}}
			if reader == "lost mirror" {
				settings.Output = rig.Keys{"mode": "upsert", "primary_key": []string{"count"}}
			}
			unaided := r.Config(topic, settings)
			earlier := []rig.Keys{{"file": "old.avsc", "until_offsets": []string{topic.Name + "/0@2"}}}
			settings.Pipeline["schema"] = rig.Keys{"file": "order.avsc", "earlier": earlier}
			told := r.Config(topic, settings)
			r.WriteFile("old.avsc", before)
			r.WriteFile("order.avsc", before)
			send(1, 1999)
			r.Drain(unaided)
			send(2, 1999)
			send(1999, 3)
			r.WriteFile("order.avsc", after)

			command := []string{"run", "--until-caught-up"}
			switch reader {
			case "backfill":
				in := func(wait time.Duration) string { return time.Now().Add(wait).Format(time.RFC3339) }
				command = []string{"backfill", "--all", "--from", in(-time.Hour), "--to", in(time.Hour)}
			case "lost":
				deleteOffsets(t, r)
				r.Start("offsets", "set", "-c", unaided, "--from-table").ExpectExit(0)
			case "lost mirror":
				deleteOffsets(t, r)
			case "moved back":
				r.Drain(told)
				r.Start("offsets", "set", "-c", unaided, "--to-time", "1h").ExpectExit(0)
			}
			held := r.Start(append(command, "-c", unaided)...)
			r.Await(func() error { return rig.Want(strings.Contains(held.Stderr(), "schema-changed"), "it does not hold") })
			held.Signal(syscall.SIGTERM)
			held.Wait()
			r.Start(append(command, "-c", told)...).ExpectExit(0)
			expectEqual(t, "the rows", fmt.Sprint(r.Query("select distinct count, cents from %s order by 1", rig.Table)), "[[1 1999] [2 1999] [3 1999]]")
		})
	}
}
