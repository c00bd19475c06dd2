package config

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the expected findings in testdata/bad")

const findingsMark = "\n# Findings:\n"

func env(pairs ...string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] == name {
				return pairs[i+1], true
			}
		}
		return "", false
	}
}

func findingsOf(t *testing.T, err error) Findings {
	t.Helper()
	findings, ok := errors.AsType[Findings](err)
	if !ok || len(findings) == 0 {
		t.Fatalf("got %v, want findings", err)
	}
	return findings
}

// Each fixture is a config with one kind of mistake, and below it its findings as comments.
func TestMistakes(t *testing.T) {
	fixtures, err := filepath.Glob("testdata/bad/*.yaml")
	if err != nil || len(fixtures) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			content, err := os.ReadFile(fixture)
			if err != nil {
				t.Fatal(err)
			}
			text, want, _ := strings.Cut(string(content), findingsMark)
			_, err = Parse("weir.yaml", []byte(text), Options{LookupEnv: env()})
			got := "# " + strings.ReplaceAll(findingsOf(t, err).Error(), "\n", "\n# ") + "\n"
			if strings.Contains(got, "hunter2") {
				t.Errorf("a finding shows the secret:\n%s", got)
			}
			if *rewrite {
				if err := os.WriteFile(fixture, []byte(text+findingsMark+got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != want {
				t.Errorf("got\n%swant\n%s", got, want)
			}
		})
	}
}

func TestMistakesTooBulkyOrBinaryForAFixture(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("x-0: &a0 [a, a, a, a]\n")
	for i := range 40 {
		fmt.Fprintf(&bomb, "x-%[1]d: &a%[1]d [*a%[2]d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	var crowd strings.Builder
	crowd.WriteString("memory: 16MiB\nkafka: {brokers: [a:1]}\npipelines:\n")
	for i := range 65 {
		fmt.Fprintf(&crowd, "  - {name: p%d, topics: [t], format: json}\n", i)
	}
	for want, text := range map[string]string{
		"w: the aliases expand to over":        bomb.String(),
		"w:1:68: brackets are nested over 64":  "a: " + strings.Repeat("[", 5000),
		"w: the file is over 4 MiB":            strings.Repeat("#", maxFileBytes+1),
		"w: the file is empty":                 "",
		"w:2:6: this character is not UTF-8":   "a: b\n# caf\xe9\n",
		"w:1:2: the file holds a zero byte":    "a\x00:\x00",
		"w:1:9: 65 pipelines need 256KiB each": crowd.String(),
	} {
		_, err := Parse("w", []byte(text), Options{})
		if got := findingsOf(t, err); len(got) != 1 || !strings.HasPrefix(got.Error(), want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, pattern := range []string{"testdata/*.yaml", "testdata/bad/*.yaml"} {
		names, _ := filepath.Glob(pattern)
		for _, name := range names {
			text, err := os.ReadFile(name)
			if err != nil {
				f.Fatal(err)
			}
			f.Add([]byte(strings.Split(string(text), findingsMark)[0]))
		}
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		config, err := Parse("weir.yaml", text, Options{LookupEnv: env()})
		if config == nil {
			_ = findingsOf(t, err)
			return
		}
		for _, p := range config.Pipelines {
			if p.Name == "" || p.Format == "" || len(p.Kafka.Brokers) == 0 {
				t.Errorf("an incomplete pipeline loaded: %+v", p)
			}
		}
	})
}
