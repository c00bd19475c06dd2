package deadletters

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/testkit/rig"
)

// letterOf is what a pipeline would have made of an event in partition 0.
func letterOf(r *rig.Rig, topic *rig.Topic, offset int64, event rig.Event) deadletter.Letter {
	return deadletter.Letter{
		Pipeline: r.Name, Output: rig.Table, Topic: topic.Name, ErrorID: fault.Unmapped, Reason: "an old reason", Time: time.Now(),
		Record: &raw.Record{Offset: offset, Timestamp: longAgo.UnixMilli(), Value: event.Encode()},
	}
}

// seed stores a letter for each of n events, and returns the rows that they should become.
func (d *destination) seed(t *testing.T, r *rig.Rig, topic *rig.Topic, n int64) (sent []rig.Sent) {
	var rows [][]byte
	for id := range n {
		rows = d.store.Encode(rows, letterOf(r, topic, id, rig.Event{ID: id}))
		sent = append(sent, rig.Sent{ID: id, Offset: id})
	}
	r.Await(func() error { return d.store.Write(t.Context(), rows) })
	return sent
}

func TestWhatCannotBeReplayedIsReportedAndStaysAsItIs(t *testing.T) {
	r := begin(t)
	d := inTable(t, r)
	topic := r.Topic(1)
	now := time.Now()
	letters := []deadletter.Letter{
		letterOf(r, topic, 0, rig.Event{ID: 10, CreatedAt: now}),
		letterOf(r, topic, 1, rig.Event{ID: 11, Name: "unwanted"}),
		letterOf(r, topic, 2, rig.Event{}),
		letterOf(r, topic, 3, rig.Event{ID: 13, Name: secret, CreatedAt: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)}),
		letterOf(r, topic, 4, rig.Event{ID: 14}),
		letterOf(r, topic, 5, rig.Event{ID: 15, Name: strings.Repeat("x", 8_000_000)}),
	}
	letters[2].Record.Value = []byte("\xff" + secret)
	letters[4].Output = "gone"
	var rows [][]byte
	for _, letter := range letters {
		rows = d.store.Encode(rows, letter)
	}
	d.put(t, r, slices.Delete(rows, 5, 6)) // the last letter's first part
	config := r.Config(topic, rig.Config{
		Pipeline: rig.Keys{"dead_letters": d.keys},
		Output:   rig.Keys{"filter": `record.name != "unwanted"`, "partition_by": rig.Keys{"column": "created_at"}},
	})

	expectEqual(t, "a dry run", results(linesOf(t, r, 1, "replay", config, "--dry-run")), []string{"written", "skipped", "failed", "written", "broken", "no-output"})
	if _, err := r.Dataset().Table(rig.Table).Metadata(t.Context()); err == nil || r.Count("dead") != 6 {
		t.Error("a dry run made the table, or a mark")
	}
	replayed := linesOf(t, r, 1, "replay", config)
	expectEqual(t, "the replay", column(replayed, func(l line) string { return l.Result + " " + l.ErrorID }),
		[]string{"written ", "skipped ", "failed undecodable", "failed row-refused", "broken ", "no-output "})

	again := command(r, 1, "replay", config)
	expectText(t, "the second replay", again.Stdout(), topic.Name+"/0 offset 2 for events: undecodable: ", "only --values shows them",
		`no output "gone"`, "Wrote 0 rows, skipped 0 and left 4 dead letters.")
	if all := again.Stdout() + again.Stderr(); strings.Contains(all, secret) || strings.Contains(all, "1980") || strings.Contains(all, "an old reason") {
		t.Errorf("it quotes a value, or a reason of the past:\n%s", all)
	}
	r.ExpectOnce(rig.Table, []rig.Sent{{ID: 10}})
	expectEqual(t, "the letters and marks", r.Query("select sum(not replayed), sum(replayed) from dead"), [][]any{{int64(6), int64(2)}})
	expectEqual(t, "what is pending", states(linesOf(t, r, 0, "list", config, "--pending")), []string{"pending", "pending", "broken", "pending"})
}

func TestFlagsChooseLettersAndValuesAreShownOnlyWhenAsked(t *testing.T) {
	r := begin(t)
	d := inFolder(t, r)
	topic := r.Topic(1)
	var letters []deadletter.Letter
	for i := range int64(4) {
		letters = append(letters, letterOf(r, topic, i, rig.Event{ID: i, Name: secret}))
	}
	letters[0].Time = time.Now().Add(-48 * time.Hour)
	letters[0].Reason = "field \x1b[2J\nx"
	letters[1].ErrorID = fault.RowRefused
	letters[1].Reason = "cannot store " + secret
	letters[2].Output = "other"
	for _, letter := range letters {
		d.put(t, r, d.store.Encode(nil, letter))
	}
	config := r.Config(topic, rig.Config{Pipeline: rig.Keys{"dead_letters": d.keys, "outputs": []rig.Keys{{"table": rig.Table}, {"table": "other"}}}})
	for flags, want := range map[string][]int64{"--from 1d": {1, 3, 2}, "--to 1d": {0}, "--error row-refused": {1}, "--output other": {2}} {
		expectEqual(t, flags, column(linesOf(t, r, 0, "list", config, strings.Fields(flags)...), func(l line) int64 { return l.Offset }), want)
	}

	plain := command(r, 0, "list", config)
	expectText(t, "the list", plain.Stdout()+plain.Stderr(), "OFFSET", topic.Name+"/0", "4 dead letters: 4 pending, 0 replayed, 0 broken.")
	if text := plain.Stdout() + command(r, 0, "list", config, "--json").Stdout(); strings.Contains(text, secret) || strings.Contains(text, `"value"`) || strings.Contains(text, "\x1b") {
		t.Errorf("the list has a value, or a control character:\n%s", text)
	}
	expectText(t, "the list with values", command(r, 0, "list", config, "--values").Stdout(), "cannot store "+secret, "key: null", `value: "\b\x03\x12\a`+secret)

	command(r, 0, "replay", config, "--output", rig.Table, "--error", "unmapped", "--from", "1d")
	r.ExpectOnce(rig.Table, []rig.Sent{{ID: 3, Offset: 3}})
	expectText(t, "the rest", command(r, 0, "replay", config).Stdout(), "Wrote 3 rows")
	r.ExpectOnce(rig.Table, []rig.Sent{{}, {ID: 1, Offset: 1}, {ID: 3, Offset: 3}})
	r.ExpectOnce("other", []rig.Sent{{ID: 2, Offset: 2}})
}

func TestALetterIsNotSkippedByTheFilterOfAnOutputThatTookItsName(t *testing.T) {
	r := begin(t)
	d := inFolder(t, r)
	topic := r.Topic(1)
	d.seed(t, r, topic, 2)
	first := rig.Keys{"table": rig.Table, "filter": "record.id == 0"}
	second := rig.Keys{"table": rig.Table, "filter": "record.id < 0"}
	config := func(outputs ...rig.Keys) string {
		return r.Config(topic, rig.Config{Pipeline: rig.Keys{"dead_letters": d.keys, "outputs": outputs}})
	}
	expectEqual(t, "with the outputs swapped", results(linesOf(t, r, 1, "replay", config(second, first))), []string{"no-output", "no-output"})
	expectEqual(t, "with the output named", results(linesOf(t, r, 0, "replay", config(first, second), "--output", rig.Table)), []string{"written", "skipped"})
	r.ExpectOnce(rig.Table, []rig.Sent{{}})
}

func TestRecordsAtOneOffsetOfARecreatedTopicAreBothReplayed(t *testing.T) {
	r := begin(t)
	d := inFolder(t, r)
	topic := r.Topic(1)
	strict := r.Config(topic, strictAndOutdated(r, rig.Keys{"dead_letters": d.keys}))
	mended := r.Config(topic, rig.Config{Pipeline: rig.Keys{"dead_letters": d.keys}})
	sent := topic.SendEach(1, eventWithAmount)
	r.Drain(strict)
	command(r, 0, "replay", mended)

	_, err := r.Admin.DeleteTopic(t.Context(), topic.Name)
	must(t, err)
	_, err = r.Admin.CreateTopic(t.Context(), 1, 1, nil, topic.Name)
	must(t, err)
	sent = append(sent, topic.Through(r.Producer()).SendEach(1, eventWithAmount)...)
	expectEqual(t, "the second record's offset", sent[1].Offset, sent[0].Offset)
	r.Drain(strict)
	command(r, 0, "replay", mended)
	r.ExpectOnce(rig.Table, sent)
}

func TestALetterIsMarkedOnlyOnceItsRowIsStored(t *testing.T) {
	r := begin(t)
	d := inFolder(t, r)
	topic := r.Topic(1)
	sent := d.seed(t, r, topic, 2500) // three rounds
	config := r.Config(topic, rig.Config{Pipeline: rig.Keys{"dead_letters": d.keys}})
	pending := func() int { return len(d.read(t, r, deadletter.Filter{Pending: true})) }

	r.BigQuery.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.TablesCreate}}})
	expectText(t, "a replay that is denied", command(r, 1, "replay", config).Stdout(), "permission-denied", "bigquery.tables.create", "left 2500 dead letters")
	expectEqual(t, "the letters pending after it", pending(), 2500)

	// Stopped while BigQuery keeps back its answer for rows that it has stored.
	r.BigQuery.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallAppend, Stall: true, Applied: true}}})
	w := r.Start("dead-letters", "replay", "-c", config)
	r.Await(func() error { return rig.Want(r.Count(rig.Table) > 0, "no row is stored") })
	expectEqual(t, "the letters pending before the answer", pending(), 2500)
	w.Signal(syscall.SIGTERM)
	r.BigQuery.SetFaults(fakebq.Faults{})
	w.Wait()
	expectEqual(t, "the rows and the letters still pending", r.Count(rig.Table)+pending(), 2500)

	r.BigQuery.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallAppend, Code: codes.Unavailable, Times: 2}}})
	command(r, 0, "replay", config)
	r.ExpectOnce(rig.Table, sent)
}

func TestAReplayThatCouldNotMarkWritesNoRow(t *testing.T) {
	forEach(t, func(t *testing.T, r *rig.Rig, d *destination) {
		topic := r.Topic(1)
		d.seed(t, r, topic, 1)
		d.refuse()
		w := command(r, 1, "replay", r.Config(topic, rig.Config{Pipeline: rig.Keys{"dead_letters": d.keys}}))
		expectText(t, "the error", w.Stderr(), "no row was written")
		expectEqual(t, "the rows", r.Count(rig.Table), 0)
	}, "table", "topic", "gs", "s3")
}

func TestSchemalessLettersAreReplayedIntoATemplatedTable(t *testing.T) {
	r := begin(t)
	topics := r.Topics(2, 1)
	config := func(filter any) string {
		return r.Config(nil, rig.Config{
			Pipeline: rig.Keys{"format": "json", "schema": nil, "topics": []string{topics[0].Name, topics[1].Name}},
			Output:   rig.Keys{"table": "{topic}", "filter": filter},
		})
	}
	var sent [2][]rig.Sent
	for i, topic := range topics {
		sent[i] = topic.SendEach(2, func(id int64) *kgo.Record { return &kgo.Record{Value: fmt.Appendf(nil, `{"id": %d}`, id)} })
	}
	r.Drain(config("record.absent > 1"))
	expectEqual(t, "the letters", r.Count(rig.DeadLetters), 4)
	command(r, 0, "replay", config(nil))
	r.ExpectOnce(topics[0].Name, sent[0])
	r.ExpectOnce(topics[1].Name, sent[1])
}

func TestAPatternDoesNotReadTheDeadLetters(t *testing.T) {
	forEach(t, func(t *testing.T, r *rig.Rig, d *destination) {
		topic := r.Topic(1)
		sent := d.seed(t, r, topic, 1)
		expectEqual(t, "a new topic's retention", topicSetting(t, r, letterTopic(r), "retention.ms"), "-1")
		topic.Produce(&kgo.Record{Value: []byte{0xff}})
		config := r.Config(nil, rig.Config{Pipeline: rig.Keys{"dead_letters": d.keys, "topic_pattern": r.Name + "_.*"}})
		if report := r.Drain(config).Stdout(); strings.Contains(report, letterTopic(r)) || r.Count(rig.Table) > 0 {
			t.Errorf("the letters were read:\n%s", report)
		}
		command(r, 1, "replay", config)
		r.ExpectOnce(rig.Table, sent)
	}, "topic")
}

// It runs alone, since validate gives a busy broker only seconds.
func TestValidateTriesTheDestination(t *testing.T) {
	forEachAlone(t, func(t *testing.T, r *rig.Rig, d *destination) {
		config := r.Config(r.Topic(1), rig.Config{Pipeline: rig.Keys{"dead_letters": d.keys}})
		w := r.Start("validate", "--connect", "-c", config)
		if w.Wait().ExitCode() != 0 {
			t.Fatalf("a destination that does not exist yet is fine, but:\n%s", w.Stdout())
		}
		d.refuse()
		w = r.Start("validate", "--connect", "-c", config)
		w.ExpectExit(1)
		expectText(t, "the report", w.Stdout(), "dead letters "+d.store.Name())
	}, "topic", "file")
}
