package main

//go:generate go test -vet=off -run ^TestGenerated -rewrite

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/testkit/reference"
)

const repository = "../.."

var rewrite = flag.Bool("rewrite", false, "write the generated files, instead of comparing them")

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func TestGeneratedReferenceIsFresh(t *testing.T) {
	files, err := reference.Files(repository, newRootCommand())
	must(t, err)
	for name, want := range files {
		path := filepath.Join(repository, "docs", "reference", name)
		if *rewrite {
			must(t, os.WriteFile(path, []byte(want), 0o644))
		} else if diff := cmp.Diff(strings.Split(readText(t, path), "\n"), strings.Split(want, "\n")); diff != "" {
			t.Errorf("docs/reference/%s is stale; run `%s`\n%s", name, reference.Regenerate, diff)
		}
	}
}

func TestTheReferenceRefusesWhatHasNoDescription(t *testing.T) {
	root := newRootCommand()
	mute := &cobra.Command{Use: "mute"}
	mute.Flags().Bool("bare", false, "")
	root.AddCommand(mute)
	_, err := reference.Files(t.TempDir(), root) // where no key has a comment
	for _, want := range []string{"the command weir mute has no description", "the flag weir mute --bare has no", "the key config.Output.Table has no"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error lacks %q: %v", want, err)
		}
	}
}
