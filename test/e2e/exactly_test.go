package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

// delivering returns a config in which a killed process soon loses its partitions.
func delivering(mode string, tables ...string) rig.Config {
	config := rig.Config{Kafka: rig.Keys{"session_timeout": "6s"}, Pipeline: rig.Keys{"delivery": mode}}
	var outputs []rig.Keys
	for _, table := range tables {
		outputs = append(outputs, rig.Keys{"table": table})
	}
	if len(outputs) > 0 {
		config.Pipeline["outputs"] = outputs
	}
	return config
}

// awaitIntents waits until so many of the topic's partitions have an intent in their commit.
func awaitIntents(t *testing.T, r *rig.Rig, topic *rig.Topic, want int) {
	t.Helper()
	r.Await(func() error {
		fetched, err := r.Admin.FetchOffsets(t.Context(), r.Group)
		got := 0
		for _, offset := range fetched[topic.Name] {
			if strings.Contains(offset.Metadata, " intent=") {
				got++
			}
		}
		return rig.Want(err == nil && got == want, "%d commits have an intent, not %d: %v", got, want, err)
	})
}

func stallFlushes(table string) fakebq.Faults {
	return fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallFlush, Table: table, Code: codes.Unavailable}}}
}

func TestExactlyOnceEndsWithAPlainCommitAndNoOpenStream(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	topic := r.Topic(3)
	sent := topic.Send(3000)
	w := r.Start("run", "-c", r.Config(topic, delivering("exactly-once")))
	topic.AwaitCommitted()
	sent = append(sent, topic.Send(3000)...)
	w.AwaitMetric(6000, "weir_records_consumed_total")
	w.Signal(syscall.SIGTERM)
	w.ExpectExit(0)

	r.ExpectOnce(rig.Table, sent)
	awaitIntents(t, r, topic, 0)
	if stats := r.BigQuery.Stats(); stats.StreamsCreated != 3 || stats.StreamsFinalized != 3 {
		t.Errorf("%d streams were created and %d finalized, for 3 partitions", stats.StreamsCreated, stats.StreamsFinalized)
	}
}

func TestTheNextOwnerKeepsAStoredIntent(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"exactly-once", "at-least-once"} {
		for _, flushed := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, flushed before %t", mode, flushed), func(t *testing.T) {
				t.Parallel()
				r := rig.New(t)
				topic := r.Topic(2)
				sent := topic.Send(500)
				faults := stallFlushes("")
				faults.Failures[0].Applied = flushed
				r.BigQuery.SetFaults(faults)
				w := r.Start("run", "-c", r.Config(topic, delivering("exactly-once")))
				awaitIntents(t, r, topic, 2)
				// These are appended behind the intent, and must never show from this owner's streams.
				sent = append(sent, topic.Send(500)...)
				metrics := w.AwaitMetric(1000, "weir_rows_written_total")
				if lag := metrics.Sum("weir_lag_records"); lag != 1000 {
					t.Errorf("the lag is %v, though no row is known to be visible", lag)
				}
				if rows := r.Count(rig.Table); !flushed && rows != 0 {
					t.Fatalf("%d rows are visible before any flush", rows)
				}
				w.Kill()

				r.BigQuery.SetFaults(fakebq.Faults{Outcomes: fakebq.Outcomes{RepeatedFlushAlreadyExists: mode == "exactly-once"}})
				r.Drain(r.Config(topic, delivering(mode)))
				r.ExpectOnce(rig.Table, sent)
				awaitIntents(t, r, topic, 0)
			})
		}
	}
}

func TestALostStreamIsReplayedForItsTableAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		mode     string
		outcomes fakebq.Outcomes
		lose     func(*fakebq.Server, string) (int, error)
	}{
		"expired":                   {"exactly-once", fakebq.Outcomes{}, (*fakebq.Server).ExpireStreams},
		"expired, with no details":  {"at-least-once", fakebq.Outcomes{ExpiredStreamInvalid: true, NoStorageErrors: true}, (*fakebq.Server).ExpireStreams},
		"finalized, with no detail": {"exactly-once", fakebq.Outcomes{NoStorageErrors: true}, (*fakebq.Server).FinalizeStreams},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			topic := r.Topic(1)
			sent := topic.Send(300)
			r.BigQuery.SetFaults(stallFlushes("lost"))
			w := r.Start("run", "-c", r.Config(topic, delivering("exactly-once", "lost", "kept")))
			r.Await(func() error { return rig.Want(r.Count("kept") > 0, "nothing is published") })
			w.Kill()
			sent = append(sent, topic.Send(300)...)
			if n, err := c.lose(r.BigQuery, "lost"); n != 1 || err != nil {
				t.Fatalf("ended %d streams: %v", n, err)
			}

			r.BigQuery.SetFaults(fakebq.Faults{Outcomes: c.outcomes})
			w = r.Start("run", "-c", r.Config(topic, delivering(c.mode, "lost", "kept")))
			topic.AwaitCommitted()
			metrics := w.Metrics()
			w.Stop()
			metrics.Expect(0, "weir_records_skipped_total", "output=lost")
			if metrics.Sum("weir_records_skipped_total", "output=kept", "reason=already-visible") == 0 {
				t.Error("the records that the other table already had are not counted as skipped")
			}
			r.ExpectOnce("lost", sent)
			r.ExpectOnce("kept", sent)
			if named := w.Logged("a stream is lost"); len(named) != 1 || named[0]["table"] != rig.Project+"."+rig.Dataset+".lost" {
				t.Errorf("the lost stream's table is not named: %v", named)
			}
			if len(w.Logged("may be duplicated")) != 1 {
				t.Errorf("the possible duplicates are not reported once:\n%s", w.Stderr())
			}
		})
	}
}

func TestAStreamThatEndsUnderItsOwnerIsReplaced(t *testing.T) {
	t.Parallel()
	for _, call := range []fakebq.Call{fakebq.CallAppend, fakebq.CallFlush} {
		t.Run(string(call), func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			topic := r.Topic(1)
			sent := topic.Send(200)
			r.Start("run", "-c", r.Config(topic, delivering("exactly-once")))
			topic.AwaitCommitted()
			r.BigQuery.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: call, Times: 1, FinalizeStream: true}}})
			sent = append(sent, topic.Send(200)...)
			topic.AwaitCommitted()
			r.ExpectOnce(rig.Table, sent)
			if created := r.BigQuery.Stats().StreamsCreated; created < 2 {
				t.Errorf("%d streams were created", created)
			}
		})
	}
}

func TestAPassingRefusalIsNotTakenForALostStream(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	topic := r.Topic(1)
	sent := topic.Send(200)
	// Each flush works and then says otherwise, so a replay would show as duplicates.
	r.BigQuery.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{
		{Call: fakebq.CallFlush, Times: 2, Applied: true, Code: codes.NotFound, StorageError: "STREAM_NOT_FOUND"},
		{Call: fakebq.CallFlush, Times: 2, Applied: true, Code: codes.PermissionDenied},
		{Call: fakebq.CallFlush, Times: 2, Applied: true, Code: codes.DeadlineExceeded},
	}})
	r.Drain(r.Config(topic, delivering("exactly-once")))
	r.ExpectOnce(rig.Table, sent)
	if stats := r.BigQuery.Stats(); stats.InjectedFailures != 6 || stats.StreamsCreated != 1 {
		t.Errorf("%d failures and %d streams", stats.InjectedFailures, stats.StreamsCreated)
	}
}

func TestAStoredAppendWhoseReplyWasLostLeavesOneRow(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	topic := r.Topic(2)
	padding := strings.Repeat("x", 1000)
	sent := topic.SendEach(10_000, func(id int64) *kgo.Record { return &kgo.Record{Value: rig.Event{ID: id, Name: padding}.Encode()} })
	r.BigQuery.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{
		{Call: fakebq.CallCreateStream, Times: 1, Applied: true, Code: codes.Unavailable},
		{Call: fakebq.CallAppend, Times: 1, Applied: true, Code: codes.Unavailable},
		{Call: fakebq.CallAppend, Skip: 2, Times: 1, Applied: true, EOF: true},
		{Call: fakebq.CallAppend, Skip: 4, Times: 1, Applied: true, Code: codes.Internal, InBand: true},
		{Call: fakebq.CallAppend, Skip: 6, Times: 1, Code: codes.Aborted},
	}})
	w := r.Drain(r.Config(topic, delivering("exactly-once")))
	r.ExpectOnce(rig.Table, sent)
	if stats := r.BigQuery.Stats(); stats.InjectedFailures != 5 || stats.Rows != int64(len(sent)) || len(w.Logged("giving up all partitions")) > 0 {
		t.Errorf("%d failures, and %d rows appended for %d records:\n%s", stats.InjectedFailures, stats.Rows, len(sent), w.Stderr())
	}
}

func TestRefusedRowsLeaveNoHoleInAStream(t *testing.T) {
	t.Parallel()
	for name, faults := range map[string]fakebq.Faults{
		"listed a few at a time": {MaxRowErrors: 2},
		"unlisted":               {Outcomes: fakebq.Outcomes{UnlistedRowErrors: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			r.BigQuery.SetFaults(faults)
			topic := r.Topic(1)
			tooOld := func(id int64) bool { return id%60 == 7 }
			sent := topic.SendEach(300, func(id int64) *kgo.Record {
				event := rig.Event{ID: id, CreatedAt: time.Now()}
				if tooOld(id) {
					event.CreatedAt = time.Unix(1, 0)
				}
				return &kgo.Record{Value: event.Encode()}
			})
			config := delivering("exactly-once")
			config.Output = rig.Keys{"partition_by": rig.Keys{"column": "created_at"}}
			r.Drain(r.Config(topic, config))
			r.ExpectOnce(rig.Table, slices.DeleteFunc(sent, func(s rig.Sent) bool { return tooOld(s.ID) }))
			if letters := r.Count(rig.DeadLetters); letters != 5 {
				t.Errorf("%d dead letters, not 5", letters)
			}
		})
	}
}

func TestAStreamFollowsANewColumn(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	topic := r.Topic(1)
	send := func(more string) []rig.Sent {
		return topic.SendEach(100, func(id int64) *kgo.Record { return &kgo.Record{Value: fmt.Appendf(nil, `{"id": %d%s}`, id, more)} })
	}
	sent := send("")
	config := delivering("exactly-once")
	config.Pipeline["format"] = "json"
	config.Pipeline["schema"] = nil
	r.Start("run", "-c", r.Config(topic, config))
	topic.AwaitCommitted()
	r.BigQuery.SetFaults(fakebq.Faults{NewColumnDelay: fakebq.Duration(time.Second)})
	sent = slices.Concat(sent, send(""), send(`, "note": "new"`), send(""))
	topic.AwaitCommitted()

	r.ExpectOnce(rig.Table, sent)
	if noted := r.Query("select count(*) from %s where note = 'new'", rig.Table)[0][0]; noted != int64(100) || r.BigQuery.Stats().StreamsCreated != 1 {
		t.Errorf("%v rows have the note, in %d streams", noted, r.BigQuery.Stats().StreamsCreated)
	}
}

func TestADroppedTableIsReportedAndMadeAgain(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"exactly-once", "at-least-once"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			topic := r.Topic(1)
			topic.Send(100)
			w := r.Start("run", "-c", r.Config(topic, delivering(mode)))
			topic.AwaitCommitted()
			if err := r.Dataset().Table(rig.Table).Delete(t.Context()); err != nil {
				t.Fatal(err)
			}
			after := topic.Send(100)
			topic.AwaitCommitted()
			r.ExpectOnce(rig.Table, after)
			w.AwaitLog("the table was dropped, and its earlier rows with it")
			w.Metrics().Expect(1, "weir_errors_total", "error=table-dropped")
		})
	}
}
