package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestDeadLettersGoToOnePlace(t *testing.T) {
	sandbox := &Sandbox{Kafka: "127.0.0.1:1"}
	for _, c := range []struct {
		keys    string
		sandbox *Sandbox
		want    DeadLetters
	}{
		{`topic: dead`, nil, DeadLetters{Topic: "dead"}},
		{`url: "file:///var/a%20b/"`, nil, DeadLetters{Bucket: &Bucket{Scheme: "file", Prefix: "/var/a b"}}},
		{`url: "file://dead/letters"`, sandbox, DeadLetters{Bucket: &Bucket{Scheme: "file", Prefix: "/etc/weir/dead/letters"}}},
		{`url: "gs://lake/a/b/"`, nil, DeadLetters{Bucket: &Bucket{Scheme: "gs", Name: "lake", Prefix: "a/b"}}},
		{`url: "gs://lake"`, sandbox, DeadLetters{Table: "weir_dead_letters"}},
		{`url: "s3://lake?region=eu-west-1&endpoint=http://localhost.example"`, nil, DeadLetters{Bucket: &Bucket{Scheme: "s3", Name: "lake", Region: "eu-west-1", Endpoint: "http://localhost.example"}}},
		{`url: "s3://lake?endpoint=http://[::1]:9000"`, sandbox, DeadLetters{Bucket: &Bucket{Scheme: "s3", Name: "lake", Endpoint: "http://[::1]:9000", Local: true}}},
	} {
		// No dataset is needed, since no table goes without one.
		config, err := Parse("/etc/weir/weir.yaml", []byte(`
kafka: {brokers: [localhost:9092]}
bigquery: {project: acme}
pipelines: [{name: p, topics: [in], format: json, outputs: [{table: d.t}], dead_letters: {`+c.keys+`}}]`), Options{Sandbox: c.sandbox})
		if err != nil {
			t.Fatalf("%s: %v", c.keys, err)
		}
		got := config.Pipelines[0].DeadLetters
		got.URL = ""
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.keys, diff)
		}
	}
}

func TestNoPatternMatchesAnyPipelinesDeadLetters(t *testing.T) {
	config, err := Parse("weir.yaml", []byte(`
kafka: {brokers: [localhost:9092]}
bigquery: {project: acme, dataset: d}
pipelines:
  - {name: a, topic_pattern: ".*", format: json, outputs: [{table: a}], dead_letters: {topic: a.dead}}
  - {name: b, topic_pattern: "b.*", exclude_topics: [b1], format: json, outputs: [{table: b}], dead_letters: {topic: b-dead}}`), Options{})
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range [][]string{{`a\.dead`, "b-dead"}, {"b1", "b-dead"}} {
		if got := config.Pipelines[i].ExcludeTopics; !slices.Equal(got, want) {
			t.Errorf("pipeline %d excludes %q, want %q", i, got, want)
		}
	}
}

func TestOnePipelinesRetentionCannotEndAnothersLetters(t *testing.T) {
	for _, c := range []struct{ a, b, want string }{
		{`table: weir_dead_letters, retention: 30d`, `table: d.weir_dead_letters`, `pipeline "b" too`},
		{`retention: 30d`, `table: other`, "every config that writes to the dataset"},
		{`topic: dead, retention: 30d`, `topic: dead, retention: 7d`, `pipeline "b" too`},
		{`table: dead, retention: 2h`, `table: other`, "at least 1d"},
		{`topic: dead, retention: 30d`, `topic: dead, retention: 30d`, ""},
		{`url: "file:///dead", retention: 30d`, `url: "file:///dead"`, ""},
	} {
		_, err := Parse("weir.yaml", []byte(`
kafka: {brokers: [localhost:9092]}
bigquery: {project: acme, dataset: d}
pipelines:
  - {name: a, topics: [a], format: json, outputs: [{table: a}], dead_letters: {`+c.a+`}}
  - {name: b, topics: [b], format: json, outputs: [{table: b}], dead_letters: {`+c.b+`}}`), Options{})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s beside %s: got %v, want %q", c.a, c.b, err, c.want)
		}
	}
}
