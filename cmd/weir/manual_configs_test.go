package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/tool/lock"
)

const (
	somePipeline = "name: example\ntopics: [example]\nformat: protobuf\n"
	// A variable's value is a stand-in that fits most keys.
	someValue = "example:1"
)

// elision is a comment that stands for a pipeline's topics, format and output.
var elision = regexp.MustCompile(`(?m)^( +)# \.\.\.$`)

func nested(key, item string) string {
	return key + ":\n  - " + strings.ReplaceAll(strings.TrimSpace(item), "\n", "\n    ") + "\n"
}

func hasKeyOf[T any](keys map[string]any) bool {
	return slices.ContainsFunc(config.KeysOf(reflect.TypeFor[T]()), func(k config.Key) bool { return keys[k.Name] != nil })
}

// wholeConfig puts a fragment where it belongs: it is pipelines, or keys of the top level, a pipeline
// or an output. What has both kafka and pipelines must do without help. It is empty for other YAML.
func wholeConfig(fragment string) string {
	fragment = elision.ReplaceAllString(fragment, "${1}topics: [example]\n${1}format: protobuf\n${1}outputs: [{table: example}]")
	var keys map[string]any
	_ = yaml.Unmarshal([]byte(fragment), &keys) // the loader says what is wrong
	has := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return keys[name] != nil })
	}
	switch {
	case strings.HasPrefix(fragment, "- "):
		return wholeConfig("pipelines:\n" + fragment)
	case len(keys) == 0, has("kafka") && has("pipelines"):
		return fragment
	case has("name"):
		return wholeConfig(nested("pipelines", fragment))
	case hasKeyOf[config.Config](keys):
		for name, block := range map[string]string{"kafka": "{brokers: ['k:1']}", "registry": "{url: 'http://r'}", "bigquery": "{project: p, dataset: d}"} {
			if !has(name) {
				fragment += name + ": " + block + "\n"
			}
		}
		if !has("pipelines", "checks", "watch") {
			fragment += nested("pipelines", somePipeline)
		}
		return fragment
	case has("table", "topic"):
		return wholeConfig(nested("outputs", fragment))
	case hasKeyOf[config.Pipeline](keys):
		return wholeConfig(nested("pipelines", somePipeline+fragment))
	case hasKeyOf[config.Output](keys):
		return wholeConfig(nested("outputs", "table: example\n"+fragment))
	}
	return ""
}

type yamlJudge struct {
	t             *testing.T
	editor, chart *jsonschema.Schema
}

func newYAMLJudge(t *testing.T) yamlJudge {
	compiler := jsonschema.NewCompiler()
	return yamlJudge{t, compiler.MustCompile(repository + "/docs/reference/weir.schema.json"), compiler.MustCompile(repository + "/charts/weir/values.schema.json")}
}

// judge goes by the fence: "yaml" is a config or part of one, unless "helm", "lock" or "other" follows.
func (j yamlJudge) judge(block excerpt) error {
	switch block.info {
	case "yaml lock":
		path := filepath.Join(j.t.TempDir(), "weir.lock")
		must(j.t, os.WriteFile(path, []byte(block.text), 0o600))
		_, err := lock.Read(path)
		return err
	case "yaml helm":
		return j.values(block.text)
	case "yaml other":
		return yaml.Unmarshal([]byte(block.text), new(any))
	}
	whole := wholeConfig(block.text)
	if whole == "" {
		return errors.New(`this is no part of a config; if that is meant, open the block with "yaml helm", "yaml lock" or "yaml other"`)
	}
	return j.config(whole)
}

func (j yamlJudge) config(text string) error {
	var tree any
	_, err := config.Parse("weir.yaml", []byte(text), config.Options{LookupEnv: func(string) (string, bool) { return someValue, true }})
	if err = errors.Join(err, yaml.Unmarshal([]byte(text), &tree)); err != nil {
		return fmt.Errorf("%w, in:\n%s", err, text)
	}
	return j.editor.Validate(tree)
}

// values lays the text over the chart's own, as Helm does.
func (j yamlJudge) values(text string) error {
	var values, given map[string]any
	must(j.t, yaml.Unmarshal([]byte(readText(j.t, repository+"/charts/weir/values.yaml")), &values))
	err := yaml.Unmarshal([]byte(text), &given)
	maps.Copy(values, given)
	if err = errors.Join(err, j.chart.Validate(values)); err != nil || given["config"] == nil {
		return err
	}
	inner, err := yaml.Marshal(given["config"])
	return errors.Join(err, j.config(wholeConfig(string(inner))))
}

func TestTheManualsConfigsLoad(t *testing.T) {
	t.Parallel()
	judge := newYAMLJudge(t)
	judged := 0
	for _, page := range readManual(t) {
		for _, block := range page.blocks {
			if strings.HasPrefix(block.info, "yaml") || block.info == "yml" {
				judged++
				if err := judge.judge(block); err != nil {
					t.Errorf("%s: %v", block.place, err)
				}
			}
		}
	}
	t.Logf("%d blocks", judged)
	if judged == 0 {
		t.Error("no YAML was found")
	}
}

func TestAStaleConfigIsCaught(t *testing.T) {
	t.Parallel()
	judge := newYAMLJudge(t)
	for text, info := range map[string]string{
		"kafka: {brokers: ['k:1']}\npipelines: [{name: a, topics: [a], format: json, outputs: [{table: a}]}]\n": "yaml",
		"- {name: a, topic: a, format: json}\n": "yaml",
		"outputs: [{table: a, values: raw}]\n":  "yaml",
		"cluster_by: [a.b]\n":                   "yaml",
		"fliter: true\n":                        "yaml",
		"replica: 2\n":                          "yaml helm",
		"config: {memory: 1}\n":                 "yaml helm",
		"version: 1\npipeline: {}\n":            "yaml lock",
	} {
		if judge.judge(excerpt{info: info, text: text}) == nil {
			t.Errorf("this passes:\n%s", text)
		}
	}
}
