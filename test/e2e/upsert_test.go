package e2e

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

func TestAnUpsertTableEqualsAModelAfterKillsAndRedelivery(t *testing.T) {
	r := begin(t)
	const partitions, keys, waves, wave = 4, 5000, 4, 25_000
	topic := r.Topic(partitions)
	random := rand.New(rand.NewPCG(8, 24))
	model := map[int64]string{}
	upsert := rig.Keys{"mode": "upsert", "primary_key": []string{"id"}}
	config := r.Config(topic, rig.Config{Kafka: rig.Keys{"session_timeout": "6s"}, Output: upsert})
	send := func() {
		records := make([]*kgo.Record, wave)
		for i := range records {
			id := random.Int64N(keys)
			records[i] = &kgo.Record{Key: strconv.AppendInt(nil, id, 10), Partition: int32(id % partitions)}
			delete(model, id)
			if random.IntN(5) > 0 {
				model[id] = fmt.Sprint(random.Uint32())
				records[i].Value = rig.Event{ID: id, Name: model[id]}.Encode()
			}
		}
		topic.Produce(records...)
	}

	send()
	w := r.Start("run", "-c", config)
	topic.AwaitCommitted()
	// Changes are stored, and weir dies before it hears of that.
	r.BigQuery.SetFaults(lateAnswers)
	for range waves - 1 {
		send()
	}
	r.Await(func() error {
		return rig.Want(w.Metrics().Sum("weir_rows_written_total") > wave, "no more is written")
	})
	w.Kill()
	r.BigQuery.SetFaults(fakebq.Faults{})
	r.Drain(config)
	// The first half comes again, long after what replaced it.
	upsert["filter"] = fmt.Sprint("offset < ", waves*wave/partitions/2)
	r.Drain(r.Config(topic, rig.Config{Pipeline: rig.Keys{"group": r.Group + "-again"}, Output: upsert}))

	stored := map[int64]string{}
	rows := r.Rows(rig.Table, "id", "name")
	for _, row := range rows {
		stored[row[0].(int64)] = row[1].(string)
	}
	expectEqual(t, "the rows", len(rows), len(model))
	expectEqual(t, "the table", stored, model)
	expectEqual(t, "the dead letters", r.Count(rig.DeadLetters), 0)
	if stale := r.BigQuery.Stats().StaleChanges; stale < wave {
		t.Errorf("only %d changes came after newer ones", stale)
	}
}
