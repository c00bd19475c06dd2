package config

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

var editorSchema = sync.OnceValue(func() *jsonschema.Schema {
	return jsonschema.NewCompiler().MustCompile("../../docs/reference/weir.schema.json")
})

// treeOf reads as an editor does. The loader's library, unaided, takes [host:9092] for a mapping.
func treeOf(text []byte) (tree any) {
	must(0, yaml.Unmarshal(text, &tree))
	return must(jsonschema.UnmarshalJSON(bytes.NewReader(must(json.Marshal(tree)))))
}

func loads(tree any) error {
	_, err := Parse("weir.yaml", must(json.Marshal(tree)), Options{LookupEnv: fullEnv})
	return err
}

// eachMapping visits every mapping in a tree, with its path.
func eachMapping(tree any, path string, visit func(path string, mapping map[string]any)) {
	switch tree := tree.(type) {
	case []any:
		for i, item := range tree {
			eachMapping(item, index(path, i), visit)
		}
	case map[string]any:
		visit(path, tree)
		for name, value := range tree {
			eachMapping(value, join(path, name), visit)
		}
	}
}

func TestTheEditorsSchemaTakesEveryGoodConfig(t *testing.T) {
	examples := must(filepath.Glob("../../examples/*/weir.yaml"))
	if len(examples) == 0 {
		t.Fatal("there are no examples")
	}
	for _, path := range slices.Concat(examples, must(filepath.Glob("testdata/*.yaml"))) {
		_, err := Load(path, Options{LookupEnv: fullEnv})
		if schemaErr := editorSchema().Validate(treeOf(must(os.ReadFile(path)))); err != nil || schemaErr != nil {
			t.Errorf("%s:\nloader: %v\nschema: %v", path, err, schemaErr)
		}
	}
}

func TestTheEditorsSchemaAgreesWithTheLoaderOnEachKeyChanged(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"testdata/every_block.yaml", "testdata/full.yaml"} {
		tree := treeOf(must(os.ReadFile(name)))
		eachMapping(tree, "", func(path string, mapping map[string]any) {
			mapping["no_such_key"] = "STRING"
			if err := loads(tree); editorSchema().Validate(tree) == nil && err != nil && strings.Contains(err.Error(), "unknown key") {
				t.Errorf("the schema takes an unknown key in %q", path)
			}
			delete(mapping, "no_such_key")

			for key, value := range maps.Clone(mapping) {
				delete(mapping, key)
				if editorSchema().Validate(tree) != nil && loads(tree) == nil {
					t.Errorf("only the schema requires %s", join(path, key))
				}
				switch value.(type) {
				case string, bool, json.Number:
					mapping[key] = "${ANY:-thing}"
					if editorSchema().Validate(tree) != nil {
						t.Errorf("the schema takes no variable at %s", join(path, key))
					}
				}
				mapping[key] = value
			}
		})
	}
}

func TestTheEditorsSchemaAgreesWithTheLoaderOnSpellings(t *testing.T) {
	// Each case is more keys for the top level, the pipeline and its output.
	for good, cases := range map[bool][][3]string{
		true: {
			{0: "x-anything: [1, {a: null}]"},
			{0: "token_file: t, api: 'FALSE', memory: 1.5 Gi, drain_timeout: 1d12h30m0.5s"},
			{0: "registry: {url: 'https://r', tls: true, headers_file: {A: a}, oauth: {token_url: 'https://i', client_id: 7, client_secret_file: s}}"},
			{0: "registry: {url: 'https://r', tls: {ca_file: ca.pem}}"},
			{1: "start: 2026-01-31T00:00:00+01:00, json: {max_columns: '12'}, group: true"},
			{1: "start: committed, json: {max_columns: '1${COLUMNS}'}"},
			{2: "partition_by: none, columns: {types: {a: Integer, b: JSON}}"},
			{2: "forward: [key, headers.trace], metadata: {key: true, headers: true}"},
		},
		false: {
			{0: "memroy: 1GiB"}, {0: "memory: 128"}, {0: "memory: 1TB"}, {0: "drain_timeout: 20"}, {0: "api: yes"}, {0: "listen: null"},
			{0: "log: {level: trace}"}, {0: "registry: {url: 'https://r', tls: maybe}"}, {0: "results: {log: true}"},
			{0: "checks: [{name: c, sql: {source: {file: a.csv}}}]"},
			{1: "x-nested: 1"}, {1: "delivery: exactly_once"}, {1: "start: newest"}, {1: "json: {max_columns: 1.5}"}, {1: "on_gap: $HOLD"},
			{1: "group_file: g"},
			{2: "partition_by: day"}, {2: "partition_by: {unit: week}"}, {2: "columns: {types: {a: VARCHAR}}"}, {2: "forward: [value]"},
			{2: "cluster_by: id"}, {2: "mode: UPSERT"}, {2: "labels: {a: [b]}"},
		},
	} {
		for _, keys := range cases {
			and := func(more string) string { return strings.TrimSuffix(", "+more, ", ") }
			tree := treeOf([]byte("{kafka: {brokers: ['k:1']}, bigquery: {project: p, dataset: d}" + and(keys[0]) +
				", pipelines: [{name: p, topics: [t], format: json" + and(keys[1]) + ", outputs: [{table: t" + and(keys[2]) + "}]}]}"))
			err := loads(tree)
			schemaErr := editorSchema().Validate(tree)
			if (err == nil) != good || (schemaErr == nil) != good {
				t.Errorf("%q:\nloader: %v\nschema: %v", keys, err, schemaErr)
			}
		}
	}
}
