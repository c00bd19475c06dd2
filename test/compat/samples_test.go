package compat

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// formats has each stored format's present version, and a story in which weir writes it.
var formats = []struct {
	name    string
	version int
	write   func(*testing.T) files
}{
	{"commit", 2, writeCommits},
	{"staging", 1, writeStaging},
	{"check-commit", 1, writeCheckCommit},
	{"dead-letter-table", 1, letterTable.write},
	{"dead-letter-topic", 1, letterTopic.write},
	{"dead-letter-objects", 1, letterObjects.write},
	{"results-topic", 1, writeResultsTopic},
	{"results-table", 1, writeResultsTable},
	{"results-objects", 1, writeResultsObjects},
	{"profile-state", 1, writeProfileState},
	{"baseline", 1, writeBaseline},
	{"table", 1, writeTable},
	{"upsert", 2, writeUpsert},
	{"group-names", 1, writeGroupNames},
	{"lock", 1, writeLock},
	{"sandbox", 1, writeSandbox},
}

// A sample stands for what is in users' clusters, so none is ever written twice.
func TestEachFormatHasASample(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(root, "docs", "releases.md"))
	check(t, err)
	for _, f := range formats {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			folder := filepath.Join("testdata", f.name, fmt.Sprint("v", f.version))
			if _, err := os.Stat(folder); err != nil && *record {
				written := f.write(t)
				if !t.Failed() {
					written.packed(t).saveTo(t, folder)
				}
			} else if err != nil {
				t.Errorf("%s is missing; record it with: go test ./test/compat -run TestEachFormatHasASample -record", folder)
			}
			if row := fmt.Sprintf("(?m)\\| %d \\|.*\\| `%s` \\|$", f.version, f.name); !regexp.MustCompile(row).Match(manual) {
				t.Errorf("the table in docs/releases.md has no row for version %d of %s", f.version, f.name)
			}
		})
	}
}

// files are contents by relative path.
type files map[string][]byte

// A file above packedFrom is kept compressed, under its name and packedSuffix.
const packedFrom, packedSuffix = 32 << 10, ".gz"

func sample(t *testing.T, folder string) files {
	t.Helper()
	unpacked := files{}
	for path, content := range readFolder(t, filepath.Join("testdata", folder)) {
		path, isPacked := strings.CutSuffix(path, packedSuffix)
		if isPacked {
			reader, err := gzip.NewReader(bytes.NewReader(content))
			check(t, err)
			content, err = io.ReadAll(reader)
			check(t, err)
		}
		unpacked[path] = content
	}
	return unpacked
}

func (f files) packed(t *testing.T) files {
	packed := files{}
	for path, content := range f {
		if len(content) > packedFrom {
			var buffer bytes.Buffer
			writer := gzip.NewWriter(&buffer)
			_, _ = writer.Write(content) // Close repeats its error
			check(t, writer.Close())
			path += packedSuffix
			content = buffer.Bytes()
		}
		packed[path] = content
	}
	return packed
}

func readFolder(t *testing.T, folder string) files {
	t.Helper()
	found := files{}
	system := os.DirFS(folder)
	check(t, fs.WalkDir(system, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[path], err = fs.ReadFile(system, path)
		}
		return err
	}))
	return found
}

func (f files) saveTo(t *testing.T, folder string) {
	t.Helper()
	for path, content := range f {
		path = filepath.Join(folder, path)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, content, 0o644))
	}
}

// with returns a copy in which a text is replaced. Some file must have it.
func (f files) with(t *testing.T, old, replacement string) files {
	t.Helper()
	changed := files{}
	found := false
	for path, content := range f {
		found = found || bytes.Contains(content, []byte(old))
		changed[path] = bytes.ReplaceAll(content, []byte(old), []byte(replacement))
	}
	if !found {
		t.Fatalf("the sample has no %s", old)
	}
	return changed
}

func toLines[T any](t *testing.T, values []T) []byte {
	t.Helper()
	var text bytes.Buffer
	for _, value := range values {
		check(t, json.NewEncoder(&text).Encode(value))
	}
	return text.Bytes()
}

func fromLines[T any](t *testing.T, text []byte) (values []T) {
	t.Helper()
	for line := range bytes.Lines(text) {
		values = append(values, fromJSON[T](t, line))
	}
	return values
}

func fromJSON[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	check(t, json.Unmarshal(text, &value))
	return value
}

// expectWithin wants every field of some JSON in got, which may have gained others.
func expectWithin(t *testing.T, what string, got any, want string) {
	t.Helper()
	wanted := fromJSON[any](t, []byte(want))
	expect(t, what, onlyFieldsOf(wanted, got), wanted)
}

func onlyFieldsOf(want, got any) any {
	switch got := got.(type) {
	case map[string]any:
		want, _ := want.(map[string]any)
		kept := map[string]any{}
		for name := range want {
			if value, has := got[name]; has {
				kept[name] = onlyFieldsOf(want[name], value)
			}
		}
		return kept
	case []any:
		want, _ := want.([]any)
		kept := append([]any{}, got...)
		for i := range min(len(got), len(want)) {
			kept[i] = onlyFieldsOf(want[i], got[i])
		}
		return kept
	}
	return got
}
