package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

func TestRowsBeforeAnUnnamedRefusalArePublishedAndAnotherPartitionSettlesIt(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.BigQuery.SetFaults(fakebq.Faults{Outcomes: fakebq.Outcomes{UnlistedRowErrors: true}})
	topic := r.Topic(2)
	event := func(id int64, partition int32, at time.Time) *kgo.Record {
		return &kgo.Record{Partition: partition, Value: rig.Event{ID: id, CreatedAt: at}.Encode()}
	}
	// BigQuery refuses two rows as too old. Later rows of its own partition settle the first.
	tooOld := []int64{3, 11}
	var records []*kgo.Record
	var all []rig.Sent
	for id := range int64(12) {
		at := time.Now()
		if slices.Contains(tooOld, id) {
			at = time.Unix(1, 0)
		}
		records = append(records, event(id, 0, at))
		all = append(all, rig.Sent{ID: id, Offset: id})
	}
	topic.Produce(records...)
	good := slices.DeleteFunc(slices.Clone(all), func(s rig.Sent) bool { return slices.Contains(tooOld, s.ID) })
	keys := delivering("exactly-once")
	keys.Pipeline["outputs"] = []rig.Keys{{"table": rig.Table, "partition_by": rig.Keys{"column": "created_at"}}, {"table": "log"}}
	config := r.Config(topic, keys)

	w := r.Start("run", "-c", config)
	r.Await(func() error {
		committed := topic.Committed()
		return rig.Want(committed[0] == 11, "the commits are %v", committed)
	})
	r.ExpectOnce(rig.Table, good)
	r.ExpectOnce("log", all[:11])
	if letters := r.Count(rig.DeadLetters); letters != 1 {
		t.Errorf("%d dead letters, not 1", letters)
	}

	w.Kill()
	w = r.Start("run", "-c", config)
	w.AwaitLog("held until")
	topic.Produce(event(12, 1, time.Now()))
	topic.AwaitCommitted()
	other := rig.Sent{ID: 12, Partition: 1}
	r.ExpectOnce(rig.Table, append(good, other))
	r.ExpectOnce("log", append(all, other))
	if letters := r.Count(rig.DeadLetters); letters != 2 {
		t.Errorf("%d dead letters, not 2", letters)
	}
}

func TestRowsBeforeAnUnnamedRefusalArePublishedWhenSomeTakeADefault(t *testing.T) {
	for name, tier := range map[string]string{"it has the key": `,"tier":"gold"`, "it lacks the key": ""} {
		t.Run(name, func(t *testing.T) {
			r := begin(t)
			must(t, r.Dataset().Create(t.Context(), nil))
			must(t, r.Dataset().Table(rig.Table).Create(t.Context(), &bigquery.TableMetadata{
				TimePartitioning: &bigquery.TimePartitioning{Field: "at"},
				Schema: bigquery.Schema{
					{Name: "id", Type: bigquery.IntegerFieldType}, {Name: "at", Type: bigquery.TimestampFieldType},
					{Name: "tier", Type: bigquery.StringFieldType, DefaultValueExpression: "'basic'"},
				},
			}))
			r.BigQuery.SetFaults(fakebq.Faults{Outcomes: fakebq.Outcomes{UnlistedRowErrors: true}})
			topic := r.Topic(2)
			event := func(id int, at time.Time, more string) *kgo.Record {
				return &kgo.Record{Value: fmt.Appendf(nil, `{"id":%d,"at":%q%s}`, id, at.UTC().Format(time.RFC3339), more)}
			}
			var records []*kgo.Record
			for id := range 10 {
				records = append(records, event(id, time.Now(), []string{"", `,"tier":"gold"`}[id%2]))
			}
			topic.Produce(append(records, event(10, time.Unix(1, 0), tier))...)
			settings := delivering("exactly-once")
			maps.Copy(settings.Pipeline, rig.Keys{"format": "json", "schema": nil})
			config := r.Config(topic, settings)

			w := r.Start("run", "-c", config)
			r.Await(func() error { return rig.Want(topic.Committed()[0] == 10, "the commits are %v", topic.Committed()) })
			w.Kill()
			r.Start("run", "-c", config).AwaitLog("held until")
			other := event(11, time.Now(), "")
			other.Partition = 1
			topic.Produce(other)
			topic.AwaitCommitted()
			rows := r.Query("select tier, count(*), count(distinct id) from %s group by 1 order by 1", rig.Table)
			expectEqual(t, "the rows", fmt.Sprint(rows), "[[basic 6 6] [gold 5 5]]")
			expectEqual(t, "the dead letters", r.Count(rig.DeadLetters), 1)
		})
	}
}
