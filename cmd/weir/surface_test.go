package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/monitor/lag"
	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/testkit/reference"
	"github.com/weir/weir/internal/tool/lock"
	"github.com/weir/weir/internal/tool/offsets"
	"github.com/weir/weir/internal/tool/plan"
	"github.com/weir/weir/internal/tool/suggest"
	"github.com/weir/weir/internal/tool/verify"
)

const surfaceFile = "test/compat/testdata/surface.txt"

// printedAsJSON has the types of each command's --json. Rows have a table's columns, so they are not here.
var printedAsJSON = map[string][]any{
	"weir run":                  {runSummary{}},
	"weir backfill":             {runSummary{}},
	"weir status":               {groupStatus{}},
	"weir validate":             {validation{}},
	"weir preview":              {previewedRules{}},
	"weir estimate":             {estimateReport{}},
	"weir suggest":              {suggest.Suggestion{}},
	"weir plan":                 {plan.Table{}, plan.Topic{}, lock.Grant{}, lockGain{}},
	"weir apply":                {plan.Table{}, plan.Topic{}},
	"weir dead-letters list":    {listedLetter{}},
	"weir dead-letters replay":  {replayedLetter{}},
	"weir dead-letters discard": {discardedLetter{}},
	"weir verify":               {verify.Result{}},
	"weir offsets":              {offsets.Partition{}},
	"weir offsets set":          {offsets.Move{}},
	"weir check":                {checkLine{}},
	"weir lag":                  {lag.Reading{}},
	"weir lag delta":            {lag.Reading{}},
	"weir sandbox query":        nil,
	"weir sandbox consume":      {sandbox.Consumed{}},
	"weir version":              {build{}},
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func TestGeneratedSurfaceOnlyGrows(t *testing.T) {
	present, err := reference.Surface(repository, newRootCommand(), printedAsJSON)
	must(t, err)
	path := repository + "/" + surfaceFile
	promised := strings.FieldsFunc(readText(t, path), func(r rune) bool { return r == '\n' || r == '\r' })

	gone := without(promised, present)
	added := without(present, promised)
	switch {
	case len(gone) > 0:
		t.Errorf("%s promises these for good, and they are gone or changed. Put them back; only what no release has had may be deleted there:\n%s",
			surfaceFile, strings.Join(gone, "\n"))
	case *rewrite:
		must(t, os.WriteFile(path, []byte(strings.Join(present, "\n")+"\n"), 0o644))
	case len(added) > 0:
		t.Errorf("these are new, and will be kept for good. If their names are right, record them with `%s`:\n%s", reference.Regenerate, strings.Join(added, "\n"))
	}
}
