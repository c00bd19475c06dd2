package bucket

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestFolderIsPagedInOrder(t *testing.T) {
	dir := t.TempDir()
	var want []string
	for i := range 4*PageSize + 10 { // more than one read of the folder
		want = append(want, fmt.Sprint(i))
		if err := os.WriteFile(filepath.Join(dir, want[i]), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	slices.Sort(want)

	b := Open(Location{Scheme: "file", Prefix: filepath.Dir(dir)})
	for len(want) > 1 {
		after := want[0]
		rest := want[1:]
		names, more, err := b.Names(t.Context(), filepath.Base(dir), after)
		if err != nil || !slices.Equal(names, rest[:min(len(rest), PageSize)]) || more != (len(rest) > PageSize) {
			t.Fatalf("after %s: got %d names of %d, more %t, error %v", after, len(names), len(rest), more, err)
		}
		want = want[len(names):]
	}
}
