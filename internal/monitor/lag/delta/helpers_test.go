package delta

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/fault"
)

const day = 24 * time.Hour

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func local(dir string) bucket.Location { return bucket.Location{Scheme: "file", Prefix: dir} }

// files are contents by slash-separated path.
type files map[string]string

// write puts the files in a new folder.
func (f files) write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func at(id string, version, index int64) string {
	return fmt.Sprintf(`{"sourceVersion":1,"reservoirId":%q,"reservoirVersion":%d,"index":%d,"isStartingVersion":false}`, id, version, index)
}

func inSnapshot(version, index int64) string {
	return strings.Replace(at("a", version, index), "false", "true", 1)
}

// committedAt is a checkpoint whose one batch ended at these offsets.
func committedAt(offsets ...string) files {
	return files{"commits/0": "v1\n{}", "offsets/0": "v1\n{}\n" + strings.Join(offsets, "\n")}
}

func readAt(t *testing.T, now time.Time, checkpoint string, tables ...string) (Reading, error) {
	t.Helper()
	var locations []bucket.Location
	for _, table := range tables {
		locations = append(locations, local(table))
	}
	stream := Open(local(checkpoint), locations...)
	defer stream.Close()
	stream.now = func() time.Time { return now }
	return stream.Read(t.Context())
}

// figures spells each source's state, versions behind, lag and headroom, with ? for unknown.
func figures(r Reading) string {
	var lines []string
	for _, s := range r.Sources {
		versions := "?"
		if s.VersionsBehind != nil {
			versions = fmt.Sprint(*s.VersionsBehind)
		}
		lines = append(lines, fmt.Sprintf("%s versions=%s lag=%s left=%s", s.State, versions, span(s.LagSeconds), span(s.HeadroomSeconds)))
	}
	return strings.Join(lines, "; ")
}

func span(seconds *float64) string {
	if seconds == nil {
		return "?"
	}
	text := time.Duration(*seconds * float64(time.Second)).Round(time.Millisecond).String()
	return strings.Replace(strings.Replace(text, "m0s", "m", 1), "h0m", "h", 1)
}

// wantError checks an error's id and words; an empty id wants no error.
func wantError(t *testing.T, err error, id fault.ID, words string) {
	t.Helper()
	if id == "" {
		must(t, err)
	} else if err == nil || fault.Of(err).ID != id || fault.Of(err).Class != fault.NeedsPerson || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want a %s that says %q", err, id, words)
	}
}
