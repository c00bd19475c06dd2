package compat

import (
	"bytes"
	"crypto/sha256"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

// letterStore is a destination of dead letters.
type letterStore struct {
	format, setting string
	// large is a size of value that takes several parts there.
	large   int
	copy    func(*world) files
	restore func(*world, files)
}

var (
	letterTable = letterStore{
		"dead-letter-table", "{table: " + rig.DeadLetters + "}", 8_000_100,
		func(w *world) files { return w.copyOfTable(rig.DeadLetters) },
		func(w *world, from files) { w.restoreTable(rig.DeadLetters, from) },
	}
	letterTopic = letterStore{
		"dead-letter-topic", "{topic: dead}", 2000,
		func(w *world) files { return files{messagesFile: toLines(w.t, w.messagesOf("dead"))} },
		func(w *world, from files) { w.restoreTopic("dead", fromLines[message](w.t, from[messagesFile])) },
	}
	letterObjects = letterStore{
		"dead-letter-objects", `{url: "file://dead"}`, 4_000_100,
		func(w *world) files { return readFolder(w.t, filepath.Join(w.dir, "dead")) },
		func(w *world, from files) { from.saveTo(w.t, filepath.Join(w.dir, "dead")) },
	}
)

func (s letterStore) config() string {
	return ordersPipeline + "    outputs: [{table: orders}]\n    dead_letters: " + s.setting + "\n"
}

// records are one that fails a rule, and one that is no JSON, with null, empty and binary fields.
func (s letterStore) records() []*kgo.Record {
	return []*kgo.Record{
		{Key: []byte("o-1"), Value: []byte(`{"total":-5}`), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("t-1")}}},
		{
			Value:   slices.Concat([]byte("head"), bytes.Repeat([]byte{0}, s.large), []byte("tail")),
			Headers: []kgo.RecordHeader{{Key: "null"}, {Key: "empty", Value: []byte{}}, {Key: "\xff", Value: []byte{0xfe}}},
		},
	}
}

func (s letterStore) write(t *testing.T) files {
	w := newWorld(t)
	w.createTopic("dead", map[string]*string{"max.message.bytes": new("2000")})
	w.order(s.records()...)
	w.configure(s.config() + "    quality: {rules: [{name: positive, expect: record.total > 0, on_fail: dead-letter}]}\n")
	w.drain()
	w.configure(s.config())
	w.run(0, "dead-letters", "replay", "--error", "rule-failed")
	return s.copy(w)
}

type letter struct {
	Pipeline, Output, Topic, State string
	Partition, Offset, Copies      int
	Timestamp                      time.Time
	ErrorID                        string `json:"error_id"`
	Key, Value                     []byte
	Headers                        []header
}

func (s letterStore) list(t *testing.T, from files, code int) *rig.Weir {
	w := newWorld(t)
	w.configure(s.config())
	s.restore(w, from)
	return w.run(code, "dead-letters", "list", "--json", "--values")
}

func TestDeadLettersV1(t *testing.T) {
	t.Parallel()
	// A digest keeps a failure's report short.
	digest := func(value []byte) []byte { return new(sha256.Sum256(value))[:] }
	for _, s := range []letterStore{letterTable, letterTopic, letterObjects} {
		t.Run(s.format, func(t *testing.T) {
			t.Parallel()
			stored := sample(t, s.format+"/v1")
			stored.with(t, `"part":2`, "") // it has parts
			want := []letter{{State: "replayed", ErrorID: "rule-failed"}, {State: "pending", ErrorID: "undecodable"}}
			for i, r := range s.records() {
				l := &want[i]
				l.Pipeline = "orders"
				l.Output = "orders"
				l.Topic = "orders"
				l.Offset = i
				l.Copies = 1
				l.Timestamp = opening.Add(time.Duration(i) * time.Minute)
				l.Key = r.Key
				l.Value = digest(r.Value)
				for _, h := range r.Headers {
					l.Headers = append(l.Headers, header{Key: []byte(h.Key), Value: h.Value})
				}
			}
			got := fromLines[letter](t, []byte(s.list(t, stored, 0).Stdout()))
			for i := range got {
				got[i].Value = digest(got[i].Value)
			}
			expect(t, "the letters", got, want)
		})
	}
}

func TestLaterDeadLettersAreRefused(t *testing.T) {
	t.Parallel()
	for _, s := range []letterStore{letterTable, letterTopic, letterObjects} {
		t.Run(s.format, func(t *testing.T) {
			t.Parallel()
			// Without the run of zeros, which is slow, and which no reader should get to.
			later := sample(t, s.format+"/v1").with(t, "AAAAAAAAAAAAAAAA", "").with(t, `"format":1`, `"format":99`)
			process := s.list(t, later, 1)
			expectSaid(t, process.Stderr(), "it has format 99")
			expect(t, "the letters", process.Stdout(), "")
		})
	}
}
