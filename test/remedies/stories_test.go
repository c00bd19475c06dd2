package remedies

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/testkit/rig"
)

const root = "../.."

func TestMain(m *testing.M) { rig.Main(m) }

// story follows one remedy of one hold.
type story struct {
	id   fault.ID
	name string
	tell func(*world)
}

var stories = slices.Concat(positionStories, tableStories, mirrorStories, schemaStories, monitorStories)

// untold says why an id that can hold has no story.
var untold = map[fault.ID]string{
	fault.Propagating: "it becomes a hold only after ten minutes, and its remedy is to go on waiting",
}

func TestEachRemedyWorksWhenItIsFollowed(t *testing.T) {
	for _, s := range stories {
		t.Run(string(s.id)+"/"+s.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, s.id)
			s.tell(w)
			if !w.wasHeld {
				t.Errorf("the story never met the hold %s", s.id)
			}
		})
	}
}

func TestEachIDThatCanHoldHasAStory(t *testing.T) {
	holding := slices.Concat(idsInTheRunbook(t), idsInTheSource(t))
	slices.Sort(holding)
	for _, id := range slices.Compact(holding) {
		isTold := slices.ContainsFunc(stories, func(s story) bool { return s.id == id })
		if !isTold && untold[id] == "" {
			t.Errorf("%s can hold, and no story follows its remedy", id)
		}
	}
}

// idsInTheRunbook returns those under the heading for errors that need a person.
func idsInTheRunbook(t *testing.T) (ids []fault.ID) {
	_, section, _ := strings.Cut(read(t, root+"/docs/runbook.md"), "\n## Errors that need a person\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, heading := range regexp.MustCompile(`(?m)^### (.+)$`).FindAllStringSubmatch(section, -1) {
		ids = append(ids, fault.ID(heading[1]))
	}
	if len(ids) == 0 {
		t.Fatal("the runbook lists no error that needs a person")
	}
	return ids
}

// idsInTheSource returns those that the product names where it makes a hold.
func idsInTheSource(t *testing.T) (ids []fault.ID) {
	byName := map[string]fault.ID{}
	for _, constant := range regexp.MustCompile(`(\w+) +ID = "(.+)"`).FindAllStringSubmatch(read(t, root+"/internal/fault/fault.go"), -1) {
		byName[constant[1]] = fault.ID(constant[2])
	}
	makesHold := regexp.MustCompile(`(?:fault\.Hold\(|Class: +fault\.NeedsPerson,\s+ID:|Refused:)\s*fault\.(\w+),`)
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		for _, hold := range makesHold.FindAllStringSubmatch(read(t, path), -1) {
			ids = append(ids, byName[hold[1]])
		}
		return nil
	})
	if err != nil || len(ids) == 0 {
		t.Fatalf("the source has %d holds: %v", len(ids), err)
	}
	return ids
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
