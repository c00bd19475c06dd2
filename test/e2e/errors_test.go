package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

// letter is a dead letter, or the record that should have become it.
type letter struct {
	Pipeline, Output, ErrorID, Topic string
	Offset                           int64
	Key, Value                       []byte
	Headers                          []kgo.RecordHeader
}

func deadLetters(t *testing.T, r *rig.Rig) (letters []letter) {
	t.Helper()
	for _, row := range r.Query(`SELECT pipeline, output, error_id, message_topic, message_offset, message_key, message_value, message_headers, reason
		FROM %s ORDER BY message_offset`, rig.DeadLetters) {
		l := letter{Pipeline: row[0].(string), Output: row[1].(string), ErrorID: row[2].(string), Topic: row[3].(string), Offset: row[4].(int64)}
		l.Key, _ = row[5].([]byte)
		l.Value, _ = row[6].([]byte)
		if headers, ok := row[7].(json.RawMessage); ok && string(headers) != "[]" {
			must(t, json.Unmarshal(headers, &l.Headers))
		}
		if reason, _ := row[8].(string); reason == "" {
			t.Errorf("the dead letter of offset %d gives no reason", l.Offset)
		}
		letters = append(letters, l)
	}
	return letters
}

func TestBadRecordsAreDeadLetteredByteForByteAndTheirNeighboursLand(t *testing.T) {
	t.Parallel()
	const secret = "4111-1111-1111-1111"
	for name, faults := range map[string]fakebq.Faults{
		"BigQuery names the rows":     {},
		"BigQuery names only one row": {MaxRowErrors: 1},
		"BigQuery names no row":       {Outcomes: fakebq.Outcomes{UnlistedRowErrors: true}},
	} {
		t.Run(name, func(t *testing.T) {
			r := begin(t)
			r.BigQuery.SetFaults(faults)
			topic := r.Topic(1)
			whole := rig.Event{ID: -1, Name: secret, CreatedAt: time.Now()}.Encode()
			// Only BigQuery knows which dates its partitions take.
			ancient := rig.Event{ID: -2, Name: secret, CreatedAt: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)}.Encode()
			headers := []kgo.RecordHeader{{Key: "trace", Value: []byte{0, 0xff}}, {Key: "trace", Value: []byte("again")}, {Key: "none"}}

			sent := topic.Send(10)
			var want []letter
			for _, bad := range []struct {
				id     string
				record *kgo.Record
			}{
				{"undecodable", &kgo.Record{Key: []byte{0xfe, 0}, Value: whole[:len(whole)-1], Headers: headers}},
				{"row-refused", &kgo.Record{Key: []byte("k"), Value: ancient, Headers: headers}},
				{"undecodable", &kgo.Record{Value: []byte("\xff\xff\xff\xff" + secret)}},
				{"row-refused", &kgo.Record{Value: ancient}},
			} {
				topic.Produce(bad.record)
				want = append(want, letter{r.Name, rig.Table, bad.id, topic.Name, bad.record.Offset, bad.record.Key, bad.record.Value, bad.record.Headers})
				sent = append(sent, topic.Send(10)...)
			}
			w := r.Drain(r.Config(topic, rig.Config{Output: rig.Keys{"partition_by": rig.Keys{"column": "created_at"}}}))

			r.ExpectOnce(rig.Table, sent)
			expectEqual(t, "the dead letters", deadLetters(t, r), want)
			expectEqual(t, "the commits", topic.Committed(), topic.Ends())
			w.AwaitLog("goes to the dead letters")
			if said := w.Stderr() + w.Stdout(); strings.Contains(said, secret) || strings.Contains(said, "1980-") {
				t.Error("weir printed a record's value")
			}
		})
	}
}

func TestAnOutageIsWaitedOutAndMakesNoRecordBad(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]struct {
		faults    fakebq.Faults
		errorID   string
		delivered int
	}{
		"from the start": {fakebq.Faults{Outage: true}, "unavailable", 0},
		"midway":         {fakebq.Faults{Outage: true}, "unavailable", 300},
		"out of quota":   {fakebq.Faults{QuotaExhausted: true}, "quota", 300},
	} {
		t.Run(name, func(t *testing.T) {
			r := begin(t)
			topic := r.Topic(3)
			sent := topic.Send(outage.delivered)
			w := r.Start("run", "-c", r.Config(topic, rig.Config{}))
			topic.AwaitCommitted()
			before := topic.Committed()

			r.BigQuery.SetFaults(outage.faults)
			sent = append(sent, topic.Send(300)...)
			outlastCommits(w)
			w.AwaitStatus("retries", func(s rig.Status) bool {
				return s.State == "retrying" && s.LagRecords == 300 && s.Troubles[0].Error == outage.errorID
			})
			metrics := w.Metrics()
			metrics.Expect(0, "weir_held")
			if metrics.Sum("weir_errors_total", "class=passing", "error="+outage.errorID) == 0 {
				t.Error("weir_errors_total has not counted the outage")
			}
			for _, probe := range []string{"/healthz", "/readyz"} {
				code, _ := w.Get(probe)
				expectEqual(t, probe+" in an outage", code, http.StatusOK)
			}
			expectEqual(t, "the commits in an outage", topic.Committed(), before)

			r.BigQuery.SetFaults(fakebq.Faults{})
			topic.AwaitCommitted()
			w.AwaitState("running")
			r.ExpectOnce(rig.Table, sent)
			expectEqual(t, "the dead letters", r.Count(rig.DeadLetters), 0)
		})
	}
}

func deny(permission fakebq.Permission, table string) fakebq.Faults {
	return fakebq.Faults{Denials: []fakebq.Denial{{Permission: permission, Table: table}}}
}

func TestAMissingPermissionHoldsSaysSoAndResumesUnaided(t *testing.T) {
	t.Parallel()
	for _, permission := range []fakebq.Permission{fakebq.DatasetsCreate, fakebq.TablesCreate, fakebq.TablesUpdateData} {
		t.Run(string(permission), func(t *testing.T) {
			r := begin(t)
			r.BigQuery.SetFaults(deny(permission, ""))
			topic := r.Topic(2)
			sent := topic.Send(100)
			w := r.Start("run", "-c", r.Config(topic, rig.Config{}))

			held := w.AwaitState("held")
			trouble := held.Troubles[slices.IndexFunc(held.Troubles, func(t rig.Trouble) bool { return t.Held })]
			expectEqual(t, "the status", []string{trouble.Error, trouble.Output}, []string{"permission-denied", rig.Table})
			expectText(t, "the status's cause", trouble.Cause, rig.Dataset)
			expectText(t, "the status's remedy", trouble.Remedy, "bigquery."+string(permission))
			line := w.AwaitLog("held until")
			expectEqual(t, "the log", []any{line["level"], line["error_id"]}, []any{"error", "permission-denied"})
			expectText(t, "the log's remedy", fmt.Sprint(line["remedy"]), "bigquery."+string(permission))
			w.AwaitMetric(1, "weir_held", "output="+rig.Table, "error=permission-denied")

			outlastCommits(w)
			if committed := topic.Committed(); slices.Max(committed) > 0 {
				t.Errorf("a held pipeline committed %v", committed)
			}
			code, _ := w.Get("/healthz")
			expectEqual(t, "/healthz in a hold", code, http.StatusOK)

			r.BigQuery.SetFaults(fakebq.Faults{})
			topic.AwaitCommitted()
			w.AwaitMetric(0, "weir_held")
			w.AwaitState("running")
			r.ExpectOnce(rig.Table, sent)
			expectEqual(t, "the dead letters", r.Count(rig.DeadLetters), 0)
		})
	}
}

func TestADeadLetterThatCannotBeStoredHoldsTheCommit(t *testing.T) {
	r := begin(t)
	r.BigQuery.SetFaults(deny(fakebq.TablesCreate, rig.DeadLetters))
	topic := r.Topic(1)
	sent := topic.Send(10)
	bad := &kgo.Record{Value: []byte{0xff}}
	topic.Produce(bad)
	sent = append(sent, topic.Send(10)...)
	w := r.Start("run", "-c", r.Config(topic, rig.Config{}))

	w.AwaitMetric(1, "weir_held", "error=permission-denied")
	outlastCommits(w)
	if committed := topic.Committed()[0]; committed > bad.Offset {
		t.Errorf("committed %d, past the bad record at %d", committed, bad.Offset)
	}

	r.BigQuery.SetFaults(fakebq.Faults{})
	topic.AwaitCommitted()
	r.ExpectOnce(rig.Table, sent)
	expectEqual(t, "the dead letters", r.Count(rig.DeadLetters), 1)
}

func TestALastingHoldEndsADrainWithOne(t *testing.T) {
	r := begin(t)
	r.BigQuery.SetFaults(deny(fakebq.TablesCreate, ""))
	topic := r.Topic(2)
	sent := topic.Send(100)
	config := r.Config(topic, rig.Config{})

	w := r.Start("run", "--until-caught-up", "-c", config)
	w.ExpectExit(1)
	_, farewell, _ := strings.Cut(w.Stderr(), "\nweir: ")
	expectText(t, "the last words", farewell, "held", "bigquery.tables.create")
	if committed := topic.Committed(); slices.Max(committed) > 0 {
		t.Errorf("a held pipeline committed %v", committed)
	}

	r.BigQuery.SetFaults(fakebq.Faults{})
	r.Drain(config)
	r.ExpectOnce(rig.Table, sent)
}
