package conformance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/api/googleapi"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

// sinkLocation is outside the US, where calls must be routed and jobs found by their location.
var sinkLocation = cmp.Or(os.Getenv("WEIR_CONFORMANCE_LOCATION"), "europe-west1")

const sinkConfig = `
kafka: {brokers: [%q]}
bigquery: {project: %q, dataset: %q, location: %q%s}
listen: 127.0.0.1:0
pipelines:
  - name: at_least_once
    topics: [events]
    format: json
    quality: &quality {rules: [{name: accepted, expect: 'record.id != ${REJECTED_ID}', on_fail: dead-letter}]}
    outputs:
      - table: at_least_once
        partition_by: &partitions {column: happened, require_filter: true}
        cluster_by: [id]
        columns: &columns
          types: {happened: TIMESTAMP, price: NUMERIC, huge: BIGNUMERIC, local: DATETIME, day: DATE, clock: TIME, raw: BYTES, extra: JSON}
  - name: exactly_once
    topics: [events]
    format: json
    delivery: exactly-once
    quality: *quality
    outputs: [{table: exactly_once, partition_by: *partitions, columns: *columns}]
  - name: mirror
    topics: [changes]
    format: json
    key_format: json
    outputs: [{table: mirror, mode: upsert, primary_key: [id]}]
`

const (
	everyType = `"price": "-12345678901234567890.123456789", "huge": "0.00000000000000000000000000000000000001",
		"local": "2024-02-29T12:34:56.789012", "day": "0001-01-01", "clock": "23:59:59.999999", "raw": "AP8=", "extra": {"a":[1,null]},
		"ratio": 0.1, "done": false, "größe": "", "lines": [{"sku": "a", "sizes": [0, -1]}, {"sku": "b"}]`
	broken     = "{\xff"
	rejectedID = 7
	// recent satisfies the tables' required partition filter.
	recent = " FROM $t WHERE happened > TIMESTAMP '2020-01-01 00:00:00'"
)

// sink is weir's binary, between a broker on loopback and the test's BigQuery.
type sink struct {
	*env
	config   string
	producer *kgo.Client
	rejected int
}

func newSink(t *testing.T) *sink {
	s := &sink{env: anywhere(t), config: filepath.Join(t.TempDir(), "weir.yaml"), rejected: rejectedID}
	var emulator string
	if s.server != nil {
		emulator = fmt.Sprintf(", emulator: {http: %q, grpc: %q}", s.server.HTTPAddr(), s.server.GRPCAddr())
		s.server.SetFaults(fakebq.Faults{QueryPolls: 1, Outcomes: fakebq.Outcomes{RoutingHeaderRequired: true}})
	}
	// weir makes this dataset itself.
	own := *s.env
	s.env = &own
	own.dataset = s.client.Dataset(s.dataset.DatasetID + "_sink")
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), time.Minute)
		defer cancel()
		err := own.dataset.DeleteWithContents(ctx)
		if refusal, ok := errors.AsType[*googleapi.Error](err); !ok || refusal.Code != http.StatusNotFound {
			s.ok(err)
		}
	})

	broker := rig.OwnBroker(t)
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.AllowAutoTopicCreation(), kgo.MetadataMinAge(50*time.Millisecond))
	s.ok(err)
	t.Cleanup(producer.Close)
	s.producer = producer
	s.ok(os.WriteFile(s.config, fmt.Appendf(nil, sinkConfig, broker, s.project, s.dataset.DatasetID, sinkLocation, emulator), 0o600))
	return s
}

func (s *sink) produce(records ...*kgo.Record) {
	s.Helper()
	s.ok(s.producer.ProduceSync(s.Context(), records...).FirstErr())
}

// try runs a command to its end, and returns what it printed.
func (s *sink) try(args ...string) (stdout string, err error) {
	s.Helper()
	binary, err := weir()
	s.ok(err)
	ctx, cancel := context.WithTimeout(s.Context(), 2*patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, binary, append(args, "-c", s.config)...)
	cmd.Env = append(os.Environ(), fmt.Sprint("REJECTED_ID=", s.rejected))
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	s.Logf("weir %s:\n%s%s", strings.Join(args, " "), &stderr, out)
	return string(out), err
}

func (s *sink) weir(args ...string) string {
	s.Helper()
	out, err := s.try(args...)
	s.ok(err)
	return out
}

func jsonLines[T any](s *sink, text string) (lines []T) {
	s.Helper()
	for line := range strings.Lines(text) {
		var value T
		s.ok(json.Unmarshal([]byte(line), &value))
		lines = append(lines, value)
	}
	return lines
}

// verified checks what weir verify finds. Only at least once may a row be there twice.
func (s *sink) verified(pipeline string, stored, deadLettered int) {
	s.Helper()
	type found struct {
		Stored, Missing, Duplicated, Unverifiable, Pending int
		DeadLettered                                       int `json:"dead_lettered"`
	}
	out, err := s.try("verify", "--json", "--pipeline", pipeline)
	var sum found
	for _, f := range jsonLines[found](s, out) {
		sum = found{
			sum.Stored + f.Stored, sum.Missing + f.Missing, sum.Duplicated + f.Duplicated,
			sum.Unverifiable + f.Unverifiable, sum.Pending + f.Pending, sum.DeadLettered + f.DeadLettered,
		}
	}
	if pipeline == "at_least_once" && sum.Duplicated > 0 {
		sum.Duplicated = 0
		err = nil
	}
	s.ok(err)
	s.equal(sum, found{Stored: stored, DeadLettered: deadLettered})
}

func event(id int, happened time.Time, more string) *kgo.Record {
	value := fmt.Appendf(nil, `{"id": %d, "happened": %q, %s}`, id, happened.Format(time.RFC3339Nano), more)
	return &kgo.Record{Topic: "events", Key: fmt.Append(nil, id), Value: value}
}

// changeOf is a delete if note is empty.
func changeOf(id int, note string) *kgo.Record {
	record := &kgo.Record{Topic: "changes", Key: fmt.Appendf(nil, `{"id": %d}`, id)}
	if note != "" {
		record.Value = fmt.Appendf(nil, `{"id": %d, "note": %q}`, id, note)
	}
	return record
}

func TestTheSinkFromEndToEnd(t *testing.T) {
	s := newSink(t)
	const events = 100
	now := time.Now().UTC().Truncate(time.Microsecond)
	// BigQuery refuses the first for its partition, and weir the second.
	records := []*kgo.Record{event(-1, now.AddDate(-30, 0, 0), everyType), {Topic: "events", Value: []byte(broken)}}
	for id := range events {
		records = append(records, event(id, now, everyType))
	}
	s.produce(append(records, changeOf(1, "a"), changeOf(2, "b"), changeOf(3, "c"), changeOf(1, "again"), changeOf(2, ""))...)
	s.weir("validate", "--connect")
	s.weir("run", "--until-caught-up")
	made, err := s.dataset.Metadata(t.Context())
	s.ok(err)
	s.equal(strings.ToLower(made.Location), strings.ToLower(sinkLocation))
	s.shows("mirror", "1=again", "3=c")

	s.produce(event(events, now, `"added": "later"`))
	s.weir("run", "--until-caught-up")

	type letter struct {
		Pipeline string
		ErrorID  string `json:"error_id"`
		Value    []byte
	}
	letters := jsonLines[letter](s, s.weir("dead-letters", "list", "--json", "--values"))
	slices.SortFunc(letters, func(a, b letter) int { return cmp.Compare(a.Pipeline+a.ErrorID, b.Pipeline+b.ErrorID) })
	var want []letter
	pipelines := []string{"at_least_once", "exactly_once"}
	for _, p := range pipelines {
		s.verified(p, events, 3)
		want = append(want, letter{p, "row-refused", records[0].Value}, letter{p, "rule-failed", records[2+rejectedID].Value}, letter{p, "undecodable", []byte(broken)})
	}
	s.equal(letters, want)

	s.rejected = -2
	s.weir("dead-letters", "replay", "--error", "rule-failed")
	for _, p := range pipelines {
		s.verified(p, events+1, 2)
		s.equal(s.job(p, "SELECT COUNT(DISTINCT id), MAX(added)"+recent), []cells{{int64(events + 1), "later"}})
		row := s.job(p, "SELECT price, huge, happened, local, day, clock, raw, extra, ratio, done, `größe`, lines"+recent+" AND id = 0")[0]
		row[0] = row[0].(*big.Rat).FloatString(9)
		row[1] = row[1].(*big.Rat).FloatString(38)
		row[3] = fmt.Sprint(row[3])
		row[4] = fmt.Sprint(row[4])
		row[5] = fmt.Sprint(row[5])
		s.equal(row, cells{
			"-12345678901234567890.123456789", "0.00000000000000000000000000000000000001", now,
			"2024-02-29T12:34:56.789012000", "0001-01-01", "23:59:59.999999000", []byte{0, 255}, `{"a":[1,null]}`, 0.1, false, "",
			cells{cells{"a", cells{int64(0), int64(-1)}}, cells{"b", cells{}}},
		})
	}
}
