package fault

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const runbook = "../../docs/runbook.md"

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func find(pattern, text string) [][]string {
	return regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
}

func TestTheRunbookHasAnEntryForEachErrorIDAndAlertAndNoOther(t *testing.T) {
	entries := map[string]string{}
	incidents, _, _ := strings.Cut(read(t, runbook), "\n## Procedures\n")
	for _, section := range strings.Split(incidents, "\n### ")[1:] {
		name, text, _ := strings.Cut(section, "\n")
		if entries[name] != "" {
			t.Errorf("%s has two entries", name)
		}
		text, _, _ = strings.Cut(text, "\n## ")
		entries[name] = strings.TrimSpace(text)
	}

	sources, _ := filepath.Glob("*.go")
	for _, source := range sources {
		for _, id := range find(`\w+ +ID = "([^"]+)"`, read(t, source)) {
			if entries[id[1]] == "" {
				t.Errorf("docs/runbook.md needs an entry for the error, under ### %s", id[1])
			}
			delete(entries, id[1])
		}
	}
	for _, rule := range strings.Split(read(t, "../../charts/weir/files/rules.yaml"), "- alert: ")[1:] {
		name, _, _ := strings.Cut(rule, "\n")
		entry := entries[name]
		if !strings.Contains(entry, "**Look:**") || !strings.Contains(entry, "**Fix:**") {
			t.Errorf("docs/runbook.md needs an entry for the alert, with Look and Fix, under ### %s", name)
		}
		if severity, _, _ := strings.Cut(strings.ToLower(entry), "."); !strings.Contains(rule, "{severity: "+severity+"}") {
			t.Errorf("the entry of %s does not begin with its severity", name)
		}
		if !strings.Contains(rule, "/docs/runbook.md#"+strings.ToLower(name)+"\n") {
			t.Errorf("the runbook_url of %s is not its entry's", name)
		}
		delete(entries, name)
	}
	for name := range entries {
		t.Errorf("the runbook has an entry for %s, which is no error id and no alert", name)
	}
}

func TestTheRunbooksLinksLeadToHeadings(t *testing.T) {
	for _, link := range find(`\]\(([\w.-]*)(?:#([\w-]+))?\)`, read(t, runbook)) {
		page := runbook
		if link[1] != "" {
			page = filepath.Join(filepath.Dir(runbook), link[1])
		}
		heading := `(?im)^#+ ` + strings.ReplaceAll(link[2], "-", "[ -]") + `$`
		if text := read(t, page); link[2] != "" && find(heading, text) == nil {
			t.Errorf("%s has no heading for #%s", page, link[2])
		}
	}
}
