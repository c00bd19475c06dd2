package style

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	module = "github.com/weir/weir/"
	root   = "../.."
)

// public are the packages that other modules may import.
var public = []string{"consumer", "committer", "worker", "descriptor", "quality"}

// eachGoFile visits every Go file of the repository, whatever its build tags.
func eachGoFile(t *testing.T, visit func(name string, text []byte)) {
	check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || name != "." && entry.Name()[0] == '.'):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go"):
			text, err := os.ReadFile(filepath.Join(root, name))
			visit(name, text)
			return err
		}
		return nil
	}))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
