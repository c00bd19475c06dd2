package schemas

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/config/wire"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/tool/backfill"
	"github.com/weir/weir/internal/tool/replay"
)

const (
	markedDeletes = upsertByID + `, delete_when: 'record.gone == "true"'`
	statusRule    = `quality: {rules: [{name: has_status, expect: record.status > 0, on_fail: dead-letter}]}`
)

var marked = event(id, integer.called("status"), text.called("gone"))

// replayAll replays the letters of the first pipeline in the config that was last loaded.
func (w *world) replayAll() {
	w.Helper()
	c, err := config.Load(filepath.Join(w.dir, "weir.yaml"), config.Options{})
	w.must(err)
	pipelines, err := service.Compile(w.Context(), c)
	w.must(err)
	bigQuery, err := wire.OpenBigQuery(c)
	w.must(err)
	defer bigQuery.Close()
	w.must(replay.Run(w.Context(), c, pipelines[0], bigQuery, replay.Options{
		Report: func(r *replay.Replayed) error { return r.Reason }, Waiting: func(err error) { w.Log(err) },
	}))
}

func TestAMarkedRecordDeletesItsRowWhateverTheFilterAndRulesSay(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		for _, change := range [][2]string{
			{"1", `{"id":1,"status":1}`}, {"1", `{"id":2,"status":1,"gone":"false"}`}, {"3", `{"id":3,"status":1}`},
			{"1", `{"id":2,"status":0,"gone":"true"}`}, // the key is that of another row
			{"3", `{"status":0,"gone":"true"}`},
		} {
			w.sendRecords("events", &kgo.Record{Key: []byte(change[0]), Value: w.encode(f, marked, change[1])[0]})
		}
		w.drain(`{name: events, topics: [events], format: ` + f.setting + `, ` + statusRule +
			`, outputs: [{table: events, filter: record.status == 1, ` + markedDeletes + `}, {table: log}]}`)
		w.expectRows("events", `{"id":1,"status":1}`)
		w.expectResult(w.query("select output, count(*) as n from weir_dead_letters group by 1"), `{"output":"log","n":2}`)
	})
}

func TestAMarkedDeleteIsOrderedOrHolds(t *testing.T) {
	w := newWorld(t)
	for _, line := range []string{
		`{"id":1,"status":5}`, `{"id":1,"status":4,"gone":"true"}`, `{"id":2,"status":5}`, `{"id":2,"status":5,"gone":"true"}`, `{"id":2,"status":4}`,
	} {
		w.change(schemaless, "", line)
	}
	p := w.start(events(schemaless, "", markedDeletes+", order_by: status"))
	w.catchUp()
	w.expectRows("events", `{"id":1,"status":5}`)
	w.change(schemaless, "", `{"id":1,"gone":"true"}`)
	trouble := w.awaitTrouble(p)
	w.expectMentions(fmt.Sprint(trouble.Held, trouble.ID), "true", "unordered-change")
}

func TestADeleteWhenThatFitsNoSchemaHolds(t *testing.T) {
	for condition, problem := range map[string]string{`record.gonne == "true"`: `did you mean "gone"`, `record.gone == true`: "delete_when"} {
		t.Run(condition, func(t *testing.T) {
			w := newWorld(t)
			w.produce(avro, marked, `{"id":1,"gone":"true"}`)
			trouble := w.awaitTrouble(w.start(events(avro, "", upsertByID+", delete_when: '"+condition+"'")))
			w.expectMentions(trouble.Error(), problem, "correct delete_when")
		})
	}
}

func TestNeitherAReplayNorABackfillUndoesAMarkedDelete(t *testing.T) {
	w := newWorld(t)
	w.box.BigQuery().SetFaults(fakebq.Faults{DeleteRetention: fakebq.Duration(time.Nanosecond)})
	began := time.Now().Add(-time.Hour)
	// All records have one key, which so says nothing about their rows.
	for i, line := range []string{`{"id":1,"status":1}`, `{"id":2,"status":0}`, `{"id":3,"status":0}`, `{"id":2,"gone":"true"}`, `{"id":1,"gone":"true"}`} {
		w.sendRecords("events", &kgo.Record{Key: []byte("shop"), Value: []byte(line), Timestamp: began.Add(time.Duration(i) * time.Minute)})
	}
	w.drain(events(schemaless, statusRule, markedDeletes))
	w.expectRows("events")

	c := w.load(events(schemaless, "", markedDeletes))
	w.replayAll()
	w.expectRows("events", `{"id":3,"status":0}`)

	w.backfill(c, backfill.Backfill{From: began, To: began.Add(150 * time.Second)})
	w.expectRows("events", `{"id":3,"status":0}`)
}
