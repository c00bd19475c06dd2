package schemas

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/tool/backfill"
)

const upsertByID = "mode: upsert, primary_key: [id]"

var account = event(id, integer.called("status"))

// change sends a record to the first partition, or a tombstone for an empty line.
func (w *world) change(f format, key, line string) {
	w.Helper()
	record := &kgo.Record{Key: []byte(key)}
	if line != "" {
		record.Value = w.encode(f, account, line)[0]
	}
	w.sendRecords("events", record)
}

func TestAnUpsertTableHasEachKeysLatestRecord(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		w.change(f, "5", "") // of a row that never was, before there is a table
		w.change(f, "7", `{"id":7,"status":1}`)
		w.change(f, "8", `{"id":8,"status":1}`)
		w.change(f, "9", `{"id":9,"status":1}`)
		w.change(f, "7", `{"id":7}`)
		w.change(f, "8", "")
		w.change(f, `{"id":9}`, "")
		w.change(f, "9", `{"id":9,"status":2}`)
		w.change(f, "1", `{"status":3}`)
		w.change(f, "seven", "")
		p := w.start(`{name: events, topics: [events], format: ` + f.setting + `, outputs: [{table: events, ` + upsertByID + `}, {table: log}]}`)
		w.catchUp()
		w.change(f, "6", `{"id":6,"status":6}`) // now on the shared connections
		w.catchUp()

		w.expectRows("events", `{"id":7}`, `{"id":9,"status":2}`, `{"id":6,"status":6}`)
		w.expectLetters("field id: there is no value", "field id: this string cannot be stored exactly")
		table := w.table("events")
		if got := fmt.Sprint(table.TableConstraints.PrimaryKey.Columns, table.Clustering.Fields, table.TimePartitioning, p.counts().Written); got != "[id] [id] <nil> 8" {
			w.Errorf("the key, clustering, partitioning and changes are %s", got)
		}
	})
}

func TestAPrimaryKeyCanComeFromTheKeyAlone(t *testing.T) {
	t.Parallel()
	long := func(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }
	pair := record("Key", text.called("shop"), id)
	for name, c := range map[string]struct {
		pipelineKeys, outputKeys, want string
		key                            func(w *world, n int) []byte
	}{
		"int":    {"key_format: int", "primary_key: [id]", `{"id":1,"status":2}`, func(_ *world, n int) []byte { return long(uint64(n)) }},
		"quoted": {"", "primary_key: [id]", `{"id":"k1","status":2}`, func(_ *world, n int) []byte { return fmt.Appendf(nil, `"k%d"`, n) }},
		"avro": {"", "", `{"shop":"a","id":1,"status":2}`, func(w *world, n int) []byte {
			return w.encode(avro, pair, fmt.Sprintf(`{"shop":"a","id":%d}`, n))[0]
		}},
		"hashed": {ownLetters, "primary_key: [id], columns: {hash: [id], hash_key: pepper}", fmt.Sprintf(`{"id":%q,"status":2}`, hashOf("1")), func(w *world, n int) []byte {
			return w.encode(connect, pair, fmt.Sprintf(`{"id":%d}`, n))[0]
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sendRecords("events", &kgo.Record{Key: c.key(w, 1), Value: []byte(`{"status":1}`)}, &kgo.Record{Key: c.key(w, 2), Value: []byte(`{"status":1}`)},
				&kgo.Record{Key: c.key(w, 1), Value: []byte(`{"status":2}`)}, &kgo.Record{Key: c.key(w, 2)}, &kgo.Record{Value: []byte(`{"status":3}`)})
			w.drain(events(schemaless, c.pipelineKeys, "mode: upsert, "+c.outputKeys))
			w.expectRows("events", c.want)
			w.expectLetters("no-key")
		})
	}
}

func TestAnOlderRecordThatComesAgainChangesNoRow(t *testing.T) {
	w := newWorld(t)
	// BigQuery forgets a delete after two days.
	w.box.BigQuery().SetFaults(fakebq.Faults{DeleteRetention: fakebq.Duration(time.Nanosecond)})
	began := time.Now().Add(-time.Hour)
	for i, change := range [][2]string{{"7", `{"id":7,"status":1}`}, {"8", `{"id":8,"status":1}`}, {"9", `{"id":9,"status":1}`}, {"7", `{"id":7,"status":4}`}, {"8", ""}} {
		record := &kgo.Record{Key: []byte(change[0]), Timestamp: began.Add(time.Duration(i) * time.Minute)}
		if change[1] != "" {
			record.Value = []byte(change[1])
		}
		w.sendRecords("events", record)
	}
	w.drain(events(schemaless, "", upsertByID))
	w.expectRows("events", `{"id":7,"status":4}`, `{"id":9,"status":1}`)
	before := w.query("select * from events")

	c, err := config.Load(filepath.Join(w.dir, "weir.yaml"), config.Options{})
	w.must(err)
	w.backfill(c, backfill.Backfill{From: began, To: began.Add(150 * time.Second)})
	w.expectSame("the rows after a backfill, with their load times", w.query("select * from events"), before)

	// Another group delivers the older change to 7 again, and not the newer.
	w.drain(events(schemaless, "group: again", upsertByID+", filter: offset == 0"))
	w.expectSame("the rows after a redelivery", w.query("select * from events"), before)
	if stale := w.box.BigQuery().Stats().StaleChanges; stale != 3 {
		t.Errorf("%d changes lost to newer ones", stale)
	}
}

func TestTheChangesInATopicThatWasMadeAgainWinOverTheOldRows(t *testing.T) {
	w := newWorld(t)
	for status := range 3 {
		w.change(schemaless, "7", fmt.Sprintf(`{"id":7,"status":%d}`, status))
	}
	w.drain(events(schemaless, "", upsertByID))
	_, err := kadm.NewClient(w.producer).DeleteTopic(w.Context(), "events")
	w.must(err)
	w.producer.PurgeTopicsFromClient("events")
	w.sent["events"] = 0
	w.change(schemaless, "7", `{"id":7,"status":9}`)

	// A new group knows nothing of the old topic, as when Kafka has deleted its offsets with it.
	w.drain(events(schemaless, "group: weir-later", upsertByID))
	w.expectRows("events", `{"id":7,"status":9}`)
}

func TestATableWithoutTheOutputsPrimaryKeyHolds(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "id INTEGER")
	w.change(schemaless, "7", `{"id":7,"status":1}`)
	p := w.start(events(schemaless, "", upsertByID))
	w.expectMentions(w.awaitTrouble(p).Error(), "has no primary key", "ADD PRIMARY KEY (id) NOT ENFORCED")
	setKey := func(column string) {
		key := &rest.TableConstraints{PrimaryKey: &rest.TableConstraintsPrimaryKey{Columns: []string{column}}}
		_, err := w.bigQuery().Tables.Patch(project, dataset, "events", &rest.Table{TableConstraints: key}).Do()
		w.must(err)
	}
	setKey("id")
	w.catchUp()
	w.expectRows("events", `{"id":7,"status":1}`)

	other := w.start(events(schemaless, "group: other", "mode: upsert, primary_key: [status]"))
	w.expectMentions(w.awaitTrouble(other).Error(), "is (id), and the output's is (status)")
}

func TestAPathCanNameAFieldThatOnlyTheKeyHas(t *testing.T) {
	w := newWorld(t)
	w.sendRecords("events", &kgo.Record{Key: []byte("7"), Value: w.encode(avro, event(integer.called("status")), `{"status":1}`)[0]})
	w.drain(events(avro, ownLetters, upsertByID+", columns: {hash: [id], hash_key: pepper}"))
	w.expectRows("events", fmt.Sprintf(`{"id":%q,"status":1}`, hashOf("7")))
}

// backfill runs one in this process.
func (w *world) backfill(c *config.Config, load backfill.Backfill) {
	live, err := service.Compile(w.Context(), c)
	w.must(err)
	w.must(load.Rewrite(c))
	survey, err := load.Survey(w.Context(), live, c, nil)
	w.must(err)
	running, err := load.New(w.Context(), c, survey, zap.NewNop())
	w.must(err)
	w.must(running.Run(w.Context()))
}
