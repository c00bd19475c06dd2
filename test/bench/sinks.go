package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	rest "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/option"

	"github.com/weir/weir/test/bench/internal/workload"
)

const (
	weir         = "weir"
	earlier      = "earlier"
	floor        = "floor"
	conventional = "conventional"
)

// What the floor, the conventional sink and a peer are told.
const (
	envBroker   = "BENCH_BROKER"
	envTopics   = "BENCH_TOPICS"
	envGroup    = "BENCH_GROUP"
	envHTTP     = "BENCH_BIGQUERY_HTTP"
	envGRPC     = "BENCH_BIGQUERY_GRPC"
	envProject  = "BENCH_PROJECT"
	envDataset  = "BENCH_DATASET"
	envWorkload = "BENCH_WORKLOAD"
	envSchema   = "BENCH_SCHEMA"
	envMessage  = "BENCH_MESSAGE"
)

// sink is a program that moves a world's topics into its tables until SIGTERM.
type sink struct {
	name    string
	command func(context.Context, *world) (*exec.Cmd, error)
}

// weirSink runs the binary on the least config there is. It makes its own tables.
// With a folder for profiles, each run leaves one there.
func weirSink(name, binary, profiles string) sink {
	runs := map[string]int{}
	return sink{name, func(_ context.Context, w *world) (*exec.Cmd, error) {
		type keys = map[string]any
		output := keys{"table": "{topic}"}
		maps.Copy(output, w.load.Shape.Keys)
		pipeline := keys{"name": "bench", "topics": w.topics, "format": w.load.Name, "outputs": []keys{output}}
		schema, err := w.writeSchema()
		if err != nil {
			return nil, err
		}
		switch w.load.Name {
		case "protobuf":
			pipeline["schema"] = keys{"file": schema, "message": workload.Message}
		case "avro":
			pipeline["schema"] = keys{"file": schema}
		}
		restAddr := w.bigQuery.standIn.HTTPAddr()
		if w.loadEvery > 0 {
			pipeline["load"] = keys{"staging": "gs://bench", "every": w.loadEvery.String()}
			restAddr = w.bigQuery.jobs.Listener.Addr().String()
		}
		config, err := yaml.Marshal(keys{
			"kafka":     keys{"brokers": []string{w.broker.addr()}},
			"bigquery":  keys{"project": project, "dataset": dataset, "emulator": keys{"http": restAddr, "grpc": w.bigQuery.addr}},
			"listen":    "127.0.0.1:0",
			"pipelines": []keys{pipeline},
		})
		if err != nil {
			return nil, err
		}
		path := filepath.Join(w.dir, "weir.yaml")
		cmd := exec.Command(binary, "run", "-c", path)
		if profiles != "" {
			runs[w.load.Name]++
			cmd.Args = append(cmd.Args, "--cpu-profile", filepath.Join(profiles, fmt.Sprintf("%s-%d.pprof", w.load.Name, runs[w.load.Name])))
		}
		return cmd, os.WriteFile(path, config, 0o600)
	}}
}

// commandSink runs a program that finds its tables made, and everything else in its environment.
func commandSink(name string, args ...string) sink {
	return sink{name, func(ctx context.Context, w *world) (*exec.Cmd, error) {
		schema, err := w.writeSchema()
		if err != nil {
			return nil, err
		}
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = append(os.Environ(),
			envBroker+"="+w.broker.addr(), envTopics+"="+strings.Join(w.topics, ","), envGroup+"="+group,
			envHTTP+"="+w.bigQuery.standIn.HTTPAddr(), envGRPC+"="+w.bigQuery.addr, envProject+"="+project, envDataset+"="+dataset,
			envWorkload+"="+w.load.Name, envSchema+"="+schema, envMessage+"="+workload.Message)
		return cmd, w.createTables(ctx)
	}}
}

// writeSchema puts the workload's schema, if it has one, alone in a folder.
func (w *world) writeSchema() (path string, err error) {
	name := map[string]string{"protobuf": "order.proto", "avro": "event.avsc"}[w.load.Name]
	if name == "" {
		return "", nil
	}
	path = filepath.Join(w.dir, "schema", name)
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, []byte(w.load.Schema), 0o600)
}

func (w *world) createTables(ctx context.Context) error {
	service, err := rest.NewService(ctx, option.WithoutAuthentication(), option.WithEndpoint("http://"+w.bigQuery.standIn.HTTPAddr()+"/bigquery/v2/"))
	if err != nil {
		return err
	}
	_, err = service.Datasets.Insert(project, &rest.Dataset{DatasetReference: &rest.DatasetReference{ProjectId: project, DatasetId: dataset}}).Context(ctx).Do()
	if err != nil {
		return err
	}
	for _, topic := range w.topics {
		_, err := service.Tables.Insert(project, dataset, &rest.Table{
			TableReference: &rest.TableReference{ProjectId: project, DatasetId: dataset, TableId: topic},
			Schema:         &rest.TableSchema{Fields: tableFields(slices.Concat(w.load.Columns, workload.Metadata))},
		}).Context(ctx).Do()
		if err != nil {
			return err
		}
	}
	return nil
}

var columnTypes = map[workload.Kind]string{
	workload.String: "STRING", workload.Enum: "STRING", workload.Int32: "INT64", workload.Int64: "INT64", workload.Float: "FLOAT64",
	workload.Double: "FLOAT64", workload.Bool: "BOOL", workload.Time: "TIMESTAMP", workload.Record: "RECORD",
}

func tableFields(columns []workload.Column) (fields []*rest.TableFieldSchema) {
	for _, c := range columns {
		field := &rest.TableFieldSchema{Name: c.Name, Type: columnTypes[c.Kind], Mode: "NULLABLE", Fields: tableFields(c.Fields)}
		if c.Repeated {
			field.Mode = "REPEATED"
		}
		fields = append(fields, field)
	}
	return fields
}
