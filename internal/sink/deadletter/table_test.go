package deadletter_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/testkit/offline"
	"github.com/weir/weir/worker"
)

func TestMain(m *testing.M) { offline.Main(m) }

type world struct {
	*testing.T
	server  *fakebq.Server
	letters *deadletter.Table
}

// newWorld also makes its test parallel.
func newWorld(t *testing.T) *world {
	t.Parallel()
	server, err := fakebq.Start(fakebq.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	client, err := table.Open(table.Config{EmulatorHTTP: server.HTTPAddr(), EmulatorGRPC: server.GRPCAddr()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	w := &world{t, server, deadletter.NewTable(client, table.Name{Project: "p", Dataset: "d", Table: "dead"}, 0)}
	w.rest("POST", "", `{"datasetReference": {"projectId": "p", "datasetId": "d"}}`)
	return w
}

func (w *world) rest(method, path, body string) {
	w.Helper()
	request, err := http.NewRequestWithContext(w.Context(), method, "http://"+w.server.HTTPAddr()+"/bigquery/v2/projects/p/datasets"+path, strings.NewReader(body))
	if err != nil {
		w.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		w.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= 300 {
		w.Fatalf("%s %s: %s", method, path, response.Status)
	}
}

func (w *world) create(field string) {
	w.rest("POST", "/d/tables", `{"tableReference": {"projectId": "p", "datasetId": "d", "tableId": "dead"}, "schema": {"fields": [`+field+`]}}`)
}

// write sends each part of a letter by itself, as a pool would large ones.
func (w *world) write(record raw.Record, reason string) error {
	for _, row := range w.letters.Encode(nil, deadletter.Letter{
		Pipeline: "shop", Output: "orders", Topic: "in", Partition: 2, Record: &record, ErrorID: fault.Undecodable, Reason: reason, Time: time.Now(),
	}) {
		if err := w.letters.Write(w.Context(), [][]byte{row}); err != nil {
			if _, rejected := errors.AsType[*worker.Rejection](err); rejected {
				w.Errorf("a pool would give the letter up: %v", err)
			}
			return err
		}
	}
	return nil
}

func (w *world) mustWrite(record raw.Record, reason string) {
	w.Helper()
	if err := w.write(record, reason); err != nil {
		w.Fatal(err)
	}
}

func (w *world) query(sql string) [][]any {
	w.Helper()
	result, err := w.server.Query(w.Context(), sql)
	if err != nil {
		w.Fatal(err)
	}
	return result.Rows
}

func (w *world) expect(sql, want string) {
	w.Helper()
	if got := fmt.Sprintf("%q", w.query(sql)); got != want {
		w.Errorf("%s\ngot  %s\nwant %s", sql, got, want)
	}
}

func TestALetterKeepsTheRecordByteForByte(t *testing.T) {
	w := newWorld(t)
	w.mustWrite(raw.Record{Offset: 7, Timestamp: 1500, Key: []byte{}, Value: []byte{0, 0xff}, Headers: []raw.Header{
		{Key: []byte("a")}, {Key: []byte("a"), Value: []byte{}}, {Key: []byte{0xff}, Value: []byte{1}},
	}}, "bad \xff")
	w.mustWrite(raw.Record{Offset: 8, Timestamp: math.MaxInt64}, "x"+strings.Repeat("é", 5000))

	w.expect(`select printf('%s %s %s %s/%d@%d %d of %d', pipeline, output, error_id, message_topic, message_partition, message_offset, part, parts),
		quote(message_key), quote(message_value), reason, message_timestamp from dead where message_offset = 7`,
		`[["shop orders undecodable in/2@7 1 of 1" "X''" "X'00FF'" "bad ?" "1970-01-01T00:00:01.500000Z"]]`)
	const headers = `[{"key":"a","value":null,"raw_key":null},{"key":"a","value":"","raw_key":null},{"key":"` + "\uFFFD" + `","value":"AQ==","raw_key":"/w=="}]`
	w.expect("select message_headers from dead where message_offset = 7", fmt.Sprintf("[[%q]]", headers))
	w.expect("select quote(message_key), quote(message_value), quote(message_timestamp), quote(length(reason)) from dead where message_offset = 8",
		`[["NULL" "NULL" "NULL" "1025"]]`)
}

func TestARecordTooLargeForARequestGoesInNumberedParts(t *testing.T) {
	w := newWorld(t)
	data := make([]byte, 21_000_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	w.mustWrite(raw.Record{Key: data[:9_000_000], Value: data[9_000_000:]}, "large")

	w.expect("select printf('%d of %d', part, parts) from dead order by part", `[["1 of 3"] ["2 of 3"] ["3 of 3"]]`)
	var key, value []byte
	for _, part := range w.query("select message_key, message_value from dead order by part") {
		k, _ := part[0].([]byte)
		v, _ := part[1].([]byte)
		key = append(key, k...)
		value = append(value, v...)
	}
	if !bytes.Equal(key, data[:9_000_000]) || !bytes.Equal(value, data[9_000_000:]) {
		t.Error("the parts do not join into the record")
	}
}

func TestALetterThatTheTableWillNotTakeIsAHoldUntilTheTableIsReplaced(t *testing.T) {
	t.Parallel()
	for name, field := range map[string]string{
		"a length limit": `{"name": "message_value", "type": "BYTES", "maxLength": "2"}`,
		"another type":   `{"name": "message_offset", "type": "NUMERIC"}`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			record := raw.Record{Value: []byte("secret")}
			w.create(field)
			if err := w.write(record, "bad"); err == nil || fault.Of(err).ID != fault.DeadLetterRefused || fault.Of(err).Class != fault.NeedsPerson {
				t.Fatalf("got %v, want a hold", err)
			}
			w.rest("DELETE", "/d/tables/dead", "")
			for began := time.Now(); w.write(record, "bad") != nil; time.Sleep(20 * time.Millisecond) {
				if time.Since(began) > time.Minute {
					t.Fatal("the table was not made again")
				}
			}
			w.expect("select message_value from dead", `[["secret"]]`)
		})
	}
}

func TestATableWithOtherColumnsInAnotherOrderServes(t *testing.T) {
	w := newWorld(t)
	w.create(`{"name": "ticket", "type": "STRING"}, {"name": "REASON", "type": "STRING"}, {"name": "pipeline", "type": "STRING", "mode": "REQUIRED"}`)
	if err := w.letters.Check(t.Context()); err != nil {
		t.Fatal(err)
	}
	w.mustWrite(raw.Record{Value: []byte("v")}, "bad")
	w.expect("select pipeline, reason, message_value from dead", `[["shop" "bad" "v"]]`)
}

func TestRetentionSparesATableThatHoldsOtherData(t *testing.T) {
	w := newWorld(t)
	w.rest("POST", "/d/tables", `{"tableReference": {"projectId": "p", "datasetId": "d", "tableId": "dead"},
		"timePartitioning": {"type": "DAY"}, "schema": {"fields": [{"name": "order_id", "type": "STRING"}]}}`)
	w.letters.Spec.ExpireAfter = 24 * time.Hour
	err := w.letters.Expire(t.Context())
	if err == nil || !strings.Contains(err.Error(), "order_id") {
		t.Errorf("got %v, want a refusal that names the column", err)
	}
}
