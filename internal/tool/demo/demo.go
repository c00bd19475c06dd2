// Package demo sets the stage for `weir demo`: a config, and made-up records in a sandbox's topic.
package demo

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sandbox/traffic"
)

//go:embed shop.proto
var shopProto []byte

// Stage is a demo's config and its source of records.
type Stage struct {
	// Name is that of the pipeline, the topic and the table.
	Name       string
	ConfigFile string
	generator  *traffic.Generator
	broken     []byte
	builtIn    bool
	// source is the config as far as the pipeline's outputs.
	source string
}

// Set writes a config into dir, for the given schema or else for the built-in one.
func Set(ctx context.Context, dir string, source traffic.Source) (s *Stage, err error) {
	s = &Stage{Name: "orders", ConfigFile: filepath.Join(dir, "weir.yaml")}
	s.builtIn = source.SchemaFile == ""
	if s.builtIn {
		source.SchemaFile = filepath.Join(dir, "shop.proto")
		if err := os.WriteFile(source.SchemaFile, shopProto, 0o600); err != nil {
			return nil, err
		}
	}
	schema, err := traffic.LoadSchema(ctx, source)
	if err != nil {
		return nil, err
	}
	const seed = 1
	switch schema.Format {
	case traffic.Protobuf:
		source.Message = string(schema.Message.FullName())
		// A tag that promises 100 bytes, and one of them.
		s.generator = traffic.NewProtobuf(schema.Message, seed, time.Now())
		s.broken = []byte{0x0a, 100, 'x'}
		if !s.builtIn {
			s.Name = strings.ToLower(strings.TrimLeft(layout.MendName(string(schema.Message.Name())), "_"))
		}
	case traffic.Avro:
		if s.generator, err = traffic.NewAvro(schema.Text, seed, time.Now()); err != nil {
			return nil, err
		}
		s.Name = "records"
		s.broken = append(s.generator.Next(), "left over"...)
	default:
		return nil, fmt.Errorf("%s is a JSON Schema; the demo makes records for Protobuf and Avro, and `weir preview` takes your own JSON", source.SchemaFile)
	}
	err = s.writeConfig(schema.Format, source)
	return s, err
}

func (s *Stage) writeConfig(format traffic.Format, source traffic.Source) error {
	schema := "file: " + quotePath(source.SchemaFile)
	if format == traffic.Protobuf {
		var folders []string
		for _, folder := range source.ImportPaths {
			folders = append(folders, quotePath(folder))
		}
		schema += ", message: " + source.Message
		if len(folders) > 0 {
			schema += ", import_paths: [" + strings.Join(folders, ", ") + "]"
		}
	}
	s.source = fmt.Sprintf(`pipelines:
  - name: %[1]q
    topics: [%[1]q]
    format: %[2]s
    schema: {%[3]s}
`, s.Name, format, schema)
	return os.WriteFile(s.ConfigFile, fmt.Appendf(nil, "%s    outputs: [{table: %q}]\n", s.source, s.Name), 0o600)
}

// quotePath makes a path absolute, and keeps YAML and variables from reading anything into it.
func quotePath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	quoted, _ := json.Marshal(strings.ReplaceAll(path, "${", "$${"))
	return string(quoted)
}

// Produce sends n records, and one more in their midst that cannot be decoded.
func (s *Stage) Produce(ctx context.Context, broker string, n int) error {
	client, err := newProducer(broker)
	if err != nil {
		return err
	}
	defer client.Close()
	return client.ProduceSync(ctx, s.records(n, true)...).FirstErr()
}

func newProducer(broker string) (*kgo.Client, error) {
	return kgo.NewClient(kgo.SeedBrokers(broker), kgo.AllowAutoTopicCreation(), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
}

func (s *Stage) records(n int, broken bool) (records []*kgo.Record) {
	for i := range n {
		if broken && i == n/2 {
			records = append(records, &kgo.Record{Topic: s.Name, Value: s.broken})
		}
		records = append(records, &kgo.Record{Topic: s.Name, Value: append([]byte{}, s.generator.Next()...)})
	}
	return records
}
