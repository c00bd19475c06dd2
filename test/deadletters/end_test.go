package deadletters

import (
	"maps"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/testkit/rig"
)

func offsets(lines []line) []int64 { return column(lines, func(l line) int64 { return l.Offset }) }

// garbage makes an undecodable record of each text.
func garbage(topic *rig.Topic, texts ...string) {
	for _, text := range texts {
		topic.Produce(&kgo.Record{Value: []byte("\xff" + text), Timestamp: longAgo})
	}
}

func TestADiscardedLetterIsNeverSentAndAnErasedOneIsGone(t *testing.T) {
	forEach(t, func(t *testing.T, r *rig.Rig, d *destination) {
		topic := r.Topic(1)
		garbage(topic, "a", "b "+secret, "c", "d "+secret, "e")
		config := r.Config(topic, rig.Config{Pipeline: rig.Keys{"dead_letters": d.keys}})
		r.Drain(config)
		letters := d.read(t, r, deadletter.Filter{})

		expectText(t, "a dry run", command(r, 0, "discard", config, "--erase", "--dry-run").Stdout(), "5 dead letters would be erased.")
		expectEqual(t, "the discarded", offsets(linesOf(t, r, 0, "discard", config, "--id", letters[0].ID+","+letters[1].ID)), []int64{0, 1})
		expectEqual(t, "the states", states(linesOf(t, r, 0, "list", config)), []string{"discarded", "discarded", "pending", "pending", "pending"})

		expectEqual(t, "the erased", offsets(linesOf(t, r, 0, "discard", config, "--containing", secret, "--erase")), []int64{1, 3})
		left := linesOf(t, r, 0, "list", config, "--values")
		expectEqual(t, "what is left", column(left, func(l line) string { return l.State + " " + string(l.Value[1:]) }), []string{"discarded a", "pending c", "pending e"})
		expectEqual(t, "their copies", column(left, func(l line) int { return l.Copies }), []int{1, 1, 1})
		expectEqual(t, "what a replay tries", offsets(linesOf(t, r, 1, "replay", config)), []int64{2, 4})

		verify := r.Start("verify", "-c", config)
		verify.ExpectExit(0)
		expectText(t, "the comparison", verify.Stdout(), "0 missing", "5 dead-lettered")

		for _, flag := range []string{"--all=false", "--all", "--table=another"} {
			r.Start("backfill", "-c", config, "--from", longAgo.Format(time.RFC3339), "--to", "now", flag).ExpectExit(0)
		}
		expectEqual(t, "the erased letters that came back", len(d.read(t, r, deadletter.Filter{Containing: secret})), 0)
	})
}

func TestErasingAndRetentionSpareAnotherProgramsMessages(t *testing.T) {
	forEach(t, func(t *testing.T, r *rig.Rig, d *destination) {
		topic := r.Topic(1)
		r.Await(func() error { return d.store.Prepare(t.Context()) })
		described, err := r.Admin.ListTopics(t.Context(), letterTopic(r))
		must(t, err)
		for partition := range described[letterTopic(r)].Partitions {
			must(t, r.Producer().ProduceSync(t.Context(), &kgo.Record{Topic: letterTopic(r), Partition: partition, Value: []byte("theirs")}).FirstErr())
		}
		d.seed(t, r, topic, 1)
		config := r.Config(topic, rig.Config{Pipeline: rig.Keys{"dead_letters": d.keys}})
		expectText(t, "the refusal", command(r, 1, "discard", config, "--erase").Stderr(), "not all are erased", "another program's message")
		expectEqual(t, "the states", states(linesOf(t, r, 0, "list", config)), []string{"discarded"})
		keys := maps.Clone(d.keys)
		keys["retention"] = "30d"
		apply := r.Start("apply", "-c", r.Config(topic, rig.Config{Pipeline: rig.Keys{"dead_letters": keys}}))
		apply.Wait()
		expectEqual(t, "the retention", topicSetting(t, r, letterTopic(r), "retention.ms"), "-1")
		expectText(t, "its refusal", apply.Stdout()+apply.Stderr(), "another program's message")
		expectText(t, "an empty flag", command(r, 2, "discard", config, "--containing", "").Stderr(), "--containing is empty")
		expectText(t, "an empty pipeline", command(r, 2, "discard", config, "--pipeline", "").Stderr(), "--pipeline is empty")
	}, "topic")
}

func TestARunningPipelinePutsRetentionInForce(t *testing.T) { expectRetention(t, false) }

func TestAPausedPipelinePutsRetentionInForce(t *testing.T) { expectRetention(t, true) }

func expectRetention(t *testing.T, paused bool) {
	const day = 24 * time.Hour
	forEach(t, func(t *testing.T, r *rig.Rig, d *destination) {
		topic := r.Topic(1)
		for offset, age := range []time.Duration{31 * day, 29 * day} {
			letter := letterOf(r, topic, int64(offset), rig.Event{})
			letter.Time = time.Now().Add(-age)
			d.put(t, r, d.store.Encode(nil, letter))
		}
		keys := maps.Clone(d.keys)
		keys["retention"] = "30d"
		w := r.Start("run", "-c", r.Config(topic, rig.Config{Pipeline: rig.Keys{"dead_letters": keys, "paused": paused}}))
		r.Await(func() error {
			switch {
			case keys["table"] != nil:
				table, err := r.Dataset().Table("dead").Metadata(t.Context())
				must(t, err)
				want := bigquery.TimePartitioning{Type: bigquery.DayPartitioningType, Field: "load_time", Expiration: 30 * day}
				return rig.Want(*table.TimePartitioning == want, "the table has %+v", table.TimePartitioning)
			case keys["topic"] != nil:
				got := topicSetting(t, r, letterTopic(r), "retention.ms") + " " + topicSetting(t, r, letterTopic(r), "segment.ms")
				return rig.Want(got == "2592000000 86400000", "the topic has %s", got)
			}
			var left []int64
			err := d.store.Read(t.Context(), deadletter.Filter{Pipeline: r.Name}, func(l deadletter.Letter) error {
				left = append(left, l.Record.Offset)
				return nil
			})
			return rig.Want(err == nil && len(left) == 1 && left[0] == 1, "the letters are %v, and the error %v", left, err)
		})
		w.Stop()
	})
}

func TestABadRecordWhoseLetterHasExpiredIsNotMissing(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	garbage(topic, "old")
	topic.Produce(&kgo.Record{Value: []byte("\xffnew")})
	config := r.Config(topic, rig.Config{Pipeline: rig.Keys{"dead_letters": rig.Keys{"table": rig.DeadLetters, "retention": "1d"}}})
	r.Drain(config)
	table, err := r.Dataset().Table(rig.DeadLetters).Metadata(t.Context())
	must(t, err)
	expectEqual(t, "the expiry of a new table", table.TimePartitioning.Expiration, 24*time.Hour)
	_, err = r.BigQuery.DeleteRows(rig.DeadLetters, "true")
	must(t, err)
	verify := r.Start("verify", "-c", config)
	verify.ExpectExit(1)
	expectText(t, "the comparison", verify.Stdout(), "missing 1\n", "1 dead-lettered")
}
