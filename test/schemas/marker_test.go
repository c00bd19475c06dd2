package schemas

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
)

var markerSeed = flag.Uint64("marker.seed", 0, "the first seed of the schemas in which a marker is planted")

const (
	gardensPerFormat = 12
	recordsPerGarden = 6
)

func TestAMarkerInTheHiddenFieldsOfRandomSchemasIsInNothingThatWeirGivesOut(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		var names, pipelines []string
		for seed := *markerSeed; seed < *markerSeed+gardensPerFormat; seed++ {
			name := fmt.Sprintf("seed%d", seed)
			names = append(names, name)
			pipelines = append(pipelines, w.plant(newGarden(f, seed), name))
		}
		given := w.runForAllThatIsGivenOut(names, pipelines)

		for _, name := range names {
			// The search would be idle if nothing arrived, or if it could not see the marker.
			for _, place := range []string{"table " + name, "table " + name + "_rescued", "table " + name + "_mirror", "table " + name + "_shaped", "table " + name + "_to_open"} {
				w.expectMentions(given[place], "open")
			}
			if slices.Contains(projectable, f) {
				w.expectMentions(given["topic "+name+"_slice"], "open")
			}
			if letters := w.query("select * from letters where message_topic = '" + name + "'"); !hasMarker(fmt.Sprint(letters)) {
				w.Errorf("the dead letters of %s lack the marker: %s", name, letters)
			}
		}
		for place, text := range given {
			if hasMarker(text) {
				end := strings.Index(text+marker, marker)
				w.Errorf("the marker is in %s, after or within: %s", place, text[max(0, end-500):end])
			}
		}
	})
}

// plant registers a garden's versions, sends records of both, and returns a pipeline for them.
func (w *world) plant(g *garden, name string) string {
	w.Helper()
	var records []*kgo.Record
	for number, fields := range g.versions {
		var before, after []byte
		if g.format == connect {
			before = []byte(`{"schema":` + g.schema(name, fields) + `,"payload":`)
			after = []byte("}")
		} else if g.format != schemaless {
			before = g.format.frame(byID(w.registerText(name+"-value", g.format, g.schema(name, fields))))
		}
		for i := range recordsPerGarden / len(g.versions) {
			value := slices.Concat(before, g.body(number*recordsPerGarden+i, fields), after)
			records = append(records, &kgo.Record{Key: []byte(marker), Value: value, Headers: []kgo.RecordHeader{{Key: "user", Value: []byte(marker)}}})
		}
	}
	whole := records[0].Value
	cutOff := whole[:bytes.LastIndex(whole, []byte(marker))+len(marker)-1]
	w.sendRecords(name, append(records, &kgo.Record{Value: cutOff})...)
	w.createTable(name+"_rescued", "id INTEGER", "weir_rescued JSON")
	return w.pipelineOf(g, name)
}

func (w *world) registerText(subject string, f format, text string) (id int) {
	w.Helper()
	registered, err := w.registry.CreateSchema(w.Context(), subject, sr.Schema{Type: f.registered, Schema: text})
	w.must(err)
	return registered.ID
}

// pipelineOf hides a garden's fields from outputs of every kind, and has its rules and profile read one of them.
func (w *world) pipelineOf(g *garden, name string) string {
	sensitive := "fields: [" + strings.Join(g.paths, ", ") + "]"
	if g.hasTags {
		sensitive += ", tags: [PII]"
	}
	hashed := ""
	if len(g.paths) > 0 {
		hashed = ", columns: {hash: [" + g.paths[g.random.IntN(len(g.paths))] + "], hash_key: pepper}"
	}
	outputs := fmt.Sprintf("{table: %[1]s}, {table: %[1]s_rescued, evolve: false}, {table: %[1]s_mirror, %[2]s%[3]s}", name, upsertByID, hashed)
	outputs += g.reshaped(name)
	if slices.Contains(projectable, g.format) {
		w.registerText(name+"_slice-value", g.format, g.schema("Slice", g.slice()))
		outputs += ", {topic: " + name + "_slice}"
	}
	secret := g.versions[0][1].name
	quality := fmt.Sprintf(`{profile: {top: [%[1]s], distinct: [%[1]s], group_by: [%[1]s]}, rules: [{name: numeric, expect: 'int(record["%[1]s"]) > 0'}]}`, secret)
	return fmt.Sprintf("{name: %[1]s, topics: [%[1]s], format: %s, sensitive: {%s}, dead_letters: {table: letters}, quality: %s, outputs: [%s]}",
		name, g.format.setting, sensitive, quality, outputs)
}

// reshaped returns outputs that unnest, flatten and route, and whose expressions reach for all they can without naming a secret.
func (g *garden) reshaped(name string) string {
	unnest := ""
	added := []string{`whole: "[record, 1]"`, `each: "record.map(k, record[k])"`}
	for _, p := range g.versions[0] {
		if p.holds == holdsList {
			unnest = "unnest: " + p.name + ", "
		}
		// A JSON Schema can have a tag inside a value that is kept whole, and naming that value holds the output.
		if p.secret || g.format == jsonSchema && p.holds != holdsRecord {
			added = append(added, fmt.Sprintf(`sly_%[1]s: 'record[%[1]q + topic.substring(0, 0)]'`, p.name))
		} else {
			added = append(added, fmt.Sprintf("copy_%[1]s: record.%[1]s", p.name))
		}
	}
	if g.format == schemaless && g.oneIn(2) {
		unnest = "unnest: value, "
	}
	secret := fmt.Sprintf(`record[%q + topic.substring(0, 0)]`, g.versions[0][1].name)
	return fmt.Sprintf(`, {table: %[1]s_shaped, %[2]scolumns: {flatten: true, add: {%[3]s}}},
		{table: "%[1]s_to_{to}", %[2]sroute: {to: '%[4]s == null ? "open" : %[4]s'}, columns: {flatten: true}}`, name, unnest, strings.Join(added, ", "), secret)
}

// slice returns the fields of a target that asks for each text and Any at the top of either version, hidden or not.
func (g *garden) slice() (fields []planted) {
	for _, p := range slices.Concat(g.versions[0], g.versions[1]) {
		isWanted := p.holds == holdsText || p.holds == holdsAny || p.holds == holdsAlien
		if isWanted && !slices.ContainsFunc(fields, func(other planted) bool { return other.name == p.name }) {
			fields = append(fields, planted{name: p.name, number: 10 + len(fields), holds: p.holds})
		}
	}
	return fields
}

// runForAllThatIsGivenOut drains some pipelines, and returns by its place all that they gave out, but for the dead letters' records.
func (w *world) runForAllThatIsGivenOut(names, pipelines []string) map[string]string {
	e := w.box.Endpoints()
	c, err := config.Load(w.write("weir.yaml", fmt.Sprintf(`
kafka: {brokers: [%q]}
registry: {url: %q}
bigquery: {project: %s, dataset: %s, emulator: {http: %q, grpc: %q}}
results: [{topic: results}, {table: results}]
pipelines: [%s]
`, e.Kafka, e.Registry, project, dataset, e.BigQueryHTTP, e.BigQueryGRPC, strings.Join(pipelines, ",\n  "))), config.Options{})
	w.must(err)
	var log bytes.Buffer
	core := zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.Lock(zapcore.AddSync(&log)), zap.DebugLevel)
	running, err := service.New(w.Context(), c, service.Options{Log: zap.New(core), UntilCaughtUp: true})
	w.must(err)
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	w.must(running.Run(ctx))
	w.must(ctx.Err())

	given := map[string]string{"the log": log.String(), "the dead letters' reasons": fmt.Sprint(w.query("select error_id, reason from letters"))}
	routes := []string{"/metrics", "/api/v1/status", "/api/v1/overview", "/api/v1/results"}
	tables := []string{"results"}
	topics := []string{"results"}
	for _, name := range names {
		routes = append(routes, "/api/v1/pipelines/"+name+"/activity", "/api/v1/pipelines/"+name+"/profiles", "/api/v1/pipelines/"+name+"/failures")
		tables = append(tables, name, name+"_rescued", name+"_mirror", name+"_shaped", name+"_to_open")
		if w.box.Kafka().TopicInfo(name+"_slice") != nil {
			topics = append(topics, name+"_slice")
		}
	}
	handler := api.Handler("test", running)
	for _, route := range routes {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequestWithContext(w.Context(), http.MethodGet, route, nil))
		if reply.Code != http.StatusOK {
			w.Errorf("%s gives %d: %s", route, reply.Code, reply.Body)
		}
		given[route] = reply.Body.String()
	}
	listed, err := w.bigQuery().Tables.List(project, dataset).MaxResults(1000).Do()
	w.must(err)
	for _, table := range listed.Tables {
		given["the tables' names"] += table.TableReference.TableId + " "
	}
	for _, table := range tables {
		given["table "+table] = fmt.Sprint(w.query("select * from " + table))
	}
	for _, topic := range topics {
		for _, message := range w.messages(topic) {
			given["topic "+topic] += fmt.Sprintf("%s %s %s\n", message.Key, message.Headers, message.Value)
		}
	}
	return given
}
