package deadletter

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/record/raw"
)

func TestAnObjectIsJSONLinesOfFormat1(t *testing.T) {
	dir := t.TempDir()
	store := NewObjects(bucket.Location{Scheme: "file", Prefix: dir}, "p", 0)
	letter := Letter{Pipeline: "p", Output: "o", Topic: "t", Partition: 2, ErrorID: "undecodable", Reason: "bad", Time: noon,
		Record: &raw.Record{Offset: 5, Timestamp: 1500, Value: []byte("v"), Headers: []raw.Header{{Key: []byte("h"), Value: []byte{}}}}}
	letter.ID = entryOf(letter).ID
	if err := store.Write(t.Context(), store.EncodeMark(store.Encode(nil, letter), letter, noon)); err != nil {
		t.Fatal(err)
	}
	const place = `"pipeline":"p","output":"o","topic":"t","partition":2,"offset":5,"timestamp_ms":1500,"time":"2026-03-01T12:00:00Z",`
	for folder, rest := range map[string]string{
		"letters":  place + `"error_id":"undecodable","reason":"bad","size":2,"part":1,"parts":1,"key":null,"value":"dg==","headers":[{"key":"aA==","value":""}]}`,
		"replayed": `"replayed":true,` + place + `"key":null,"value":null}`,
	} {
		names, _ := filepath.Glob(filepath.Join(dir, "p", folder, "2026-03-01", "120000.000000Z-*"))
		if len(names) != 1 || !strings.HasSuffix(names[0], ".jsonl") {
			t.Fatalf("%s has %v", folder, names)
		}
		got, _ := os.ReadFile(names[0])
		if want := `{"format":1,"letter_id":"` + letter.ID + `",` + rest + "\n"; string(got) != want {
			t.Errorf("got  %swant %s", got, want)
		}
	}
}

// To pass over what may be a mark could repeat a row.
func TestAnObjectThatCannotBeUnderstoodFailsTheRead(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"replayed/x.jsonl", `{"format":2,"offset":"hunter2"}`, "x.jsonl, line 1: it has format 2"},
		{"replayed/x.jsonl", `{"format":1,"value":"hunter2`, "x.jsonl, line 1: it is not a dead letter's JSON"},
		{"letters/x.jsonl", `{"format":1,"letter_id":"a","part":2,"parts":1}`, "it is not a dead letter of format 1"},
		{"replayed", "a file where a folder should be", "list folder"},
		{"letters/x.jsonl.tmp", `{"format":1,"value":"left by a crash`, ""},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "p", c.name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		got := ""
		if err := NewObjects(bucket.Location{Scheme: "file", Prefix: dir}, "p", 0).Read(t.Context(), Filter{Pipeline: "p"}, nil); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", c.content, got, c.want)
		}
	}
}
