package schemas

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/sandbox/traffic"
)

func publicData(t *testing.T, folder string) string {
	data := os.Getenv("WEIR_PUBLIC_DATA")
	if data == "" {
		t.Skip("WEIR_PUBLIC_DATA is not set")
	}
	return filepath.Join(data, folder)
}

func (w *world) read(path string) string {
	w.Helper()
	content, err := os.ReadFile(path)
	w.must(err)
	return string(content)
}

func (w *world) lines(path string) []string {
	return strings.Split(strings.TrimSpace(w.read(path)), "\n")
}

// produceFile is `weir sandbox produce`, and then a run.
func (w *world) produceFile(source traffic.Source, register bool) {
	w.Helper()
	_, err := sandbox.Produce(w.Context(), w.box.Endpoints(), sandbox.ProduceOptions{Topic: "events", Source: source, Register: register})
	w.must(err)
	keys := ""
	if source.SchemaFile != "" && !register {
		keys = "schema: {file: " + strconv.Quote(source.SchemaFile) + "}"
	}
	w.drain(events(avro, keys, ""))
	w.expectLetters()
}

// schemaTakes checks a schema file with a record of our own.
func schemaTakes(columns, line, row string) func(*world, string) {
	return func(w *world, path string) {
		w.produceFile(traffic.Source{File: w.write("line.jsonl", line), SchemaFile: w.write("schema.avsc", w.read(path))}, true)
		w.expectColumns("events", columns)
		w.expectRows("events", cmp.Or(row, line))
	}
}

func holdsTheWeather(w *world, path string) {
	source := traffic.Source{File: path}
	if filepath.Ext(path) == ".json" {
		source.SchemaFile = filepath.Join(filepath.Dir(path), "weather.avsc")
	}
	w.produceFile(source, false)
	w.expectRows("events", w.lines(filepath.Join(filepath.Dir(path), "weather.json"))...)
	w.expectResult(w.query("select count(*) as n from events where time < 0"), `{"n":5}`)
}

var statedResults = map[string]func(w *world, path string){
	"weather.json": holdsTheWeather, "weather.avro": holdsTheWeather, "weather-deflate.avro": holdsTheWeather, "weather-snappy.avro": holdsTheWeather,

	"weather.avsc":               schemaTakes("station STRING, time INTEGER, temp INTEGER", `{"station":"a","time":-1,"temp":0}`, ""),
	"reserved.avsc":              schemaTakes("value STRING", `"class"`, `{"value":"class"}`),
	"messageV1/test_schema.avsc": schemaTakes("id INTEGER, name STRING, tags []STRING", `{"id":1,"name":"a","tags":["b"]}`, ""),
	"FooBarSpecificRecord.avsc": schemaTakes("id INTEGER, name STRING, nicknames []STRING, relatedids []INTEGER, typeEnum STRING",
		`{"id":1,"name":"a","nicknames":["b"],"relatedids":[2,3],"typeEnum":"c"}`, ""),
	"withUnion/schema.json": schemaTakes("data1 {string STRING, int INTEGER}, data2 {d1 {string STRING, int INTEGER, boolean BOOLEAN}}",
		`{"data1":{"int":1},"data2":{"d1":{"boolean":true}}}`, ""),
	"interop.avsc": schemaTakes(
		"intField INTEGER, longField INTEGER, stringField STRING, boolField BOOLEAN, floatField FLOAT, doubleField FLOAT, bytesField BYTES, "+
			"nullField JSON, arrayField []FLOAT, mapField []{key STRING, value {label STRING}}, unionField {boolean BOOLEAN, double FLOAT, array []BYTES}, "+
			"enumField STRING, fixedField BYTES, recordField {label STRING, children []JSON}",
		`{`+interopScalars+`"bytesField":"\u00ff","nullField":null,"mapField":{"k":{"label":"l"}},"unionField":["a"],"fixedField":"0123456789abcdef"}`,
		`{`+interopScalars+`"bytesField":"/w==","mapField":[{"key":"k","value":{"label":"l"}}],"unionField":{"array":["YQ=="]},"fixedField":"MDEyMzQ1Njc4OWFiY2RlZg=="}`),

	"withUnion/data.avro": func(w *world, path string) {
		w.produceFile(traffic.Source{File: path}, false)
		w.expectRows("events", `{"data1":{"string":"textValue"}}`,
			`{"data1":{"int":123},"data2":{"d1":{"boolean":false}}}`, `{"data1":{"int":3},"data2":{"d1":{"string":"text value"}}}`)
	},
	"messageV1/test_message.bin": func(w *world, path string) {
		w.send("events", []byte(w.read(path)))
		w.drain(events(avro, "schema: {file: "+strconv.Quote(filepath.Join(filepath.Dir(path), "test_schema.avsc"))+"}", ""))
		w.expectRows("events", `{"id":42,"name":"Bill","tags":["dog_lover","cat_hater"]}`)
	},
	"schema-tests.txt": statedFingerprintsAreRecognized,
}

const interopScalars = `"intField":-2147483648,"longField":9223372036854775807,"stringField":"é","boolField":true,"floatField":0.5,"doubleField":-1e+300,` +
	`"arrayField":[1.5,0],"enumField":"C","recordField":{"label":"a","children":[{"label":"b","children":[{"label":"c","children":[]}]}]},`

// statedFingerprintsAreRecognized gives each schema a pipeline, and sends it a single object
// under the stated fingerprint, or under its twin's where only the canonical form is stated.
func statedFingerprintsAreRecognized(w *world, path string) {
	cases := regexp.MustCompile(`(?m)^<<INPUT(?: (.*)|\n((?s:.*?))\nINPUT)\n<<canonical (.*)(?:\n<<fingerprint (.*))?`).FindAllStringSubmatch(w.read(path), -1)
	if len(cases) != 34 {
		w.Fatalf("%d schemas", len(cases))
	}
	var pipelines []string
	for i, c := range cases {
		twin := slices.IndexFunc(cases, func(other []string) bool { return other[3] == c[3] && other[4] != "" })
		fingerprint, err := strconv.ParseInt(cases[twin][4], 10, 64)
		w.must(err)
		name := fmt.Sprint("case", i)
		schema := c[1] + c[2]
		var body []byte // which is as near as one gets to a value of the empty union
		if schema != "[  ]" {
			generator, err := traffic.NewAvro(schema, 1, time.Now())
			w.must(err)
			body = generator.Next()
		}
		w.send(name, append(binary.LittleEndian.AppendUint64([]byte{0xc3, 0x01}, uint64(fingerprint)), body...))
		pipelines = append(pipelines, fmt.Sprintf("{name: %[1]s, topics: [%[1]s], format: avro, schema: {file: %q}, outputs: [{table: %[1]s}]}", name, w.write(name+".avsc", schema)))
	}
	w.drain(pipelines...)
	w.expectResult(w.query("select pipeline, instr(reason, 'another schema') as unrecognized from weir_dead_letters"), `{"pipeline":"case16","unrecognized":0}`)
	if stored := w.box.BigQuery().Stats().Rows; stored != int64(len(cases)) {
		w.Errorf("%d rows", stored)
	}
}

func TestEveryPublicAvroFileGivesItsStatedResult(t *testing.T) {
	t.Parallel()
	dir := publicData(t, "avro")
	found := 0
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		found++
		if statedResults[name] == nil {
			return fmt.Errorf("%s has no check", name)
		}
		t.Run(name, func(t *testing.T) { statedResults[name](newWorld(t), filepath.Join(dir, name)) })
		return nil
	})
	if err != nil || found != len(statedResults) {
		t.Errorf("%d of %d files: %v", found, len(statedResults), err)
	}
}

const earthquakeColumns = "type STRING, id STRING, geometry.type STRING, geometry.coordinates []FLOAT, " +
	"properties.mag FLOAT, properties.place STRING, properties.time INTEGER, properties.updated INTEGER, properties.tz INTEGER, " +
	"properties.url STRING, properties.detail STRING, properties.felt INTEGER, properties.cdi FLOAT, properties.mmi FLOAT, " +
	"properties.alert STRING, properties.status STRING, properties.tsunami INTEGER, properties.sig INTEGER, properties.net STRING, " +
	"properties.code STRING, properties.ids STRING, properties.sources STRING, properties.types STRING, properties.nst INTEGER, " +
	"properties.dmin FLOAT, properties.rms FLOAT, properties.gap FLOAT, properties.magType STRING, properties.type STRING, properties.title STRING"

// leaves describes columns one by one, since their order depends on which partition is read first.
func leaves(parent string, fields []*rest.TableFieldSchema) (columns []string) {
	for _, f := range withoutOwn(fields) {
		if len(f.Fields) > 0 {
			columns = append(columns, leaves(parent+f.Name+".", f.Fields)...)
		} else {
			columns = append(columns, parent+describe([]*rest.TableFieldSchema{f}))
		}
	}
	return columns
}

func TestEarthquakesLandWithNoSchemaFullyTyped(t *testing.T) {
	path := filepath.Join(publicData(t, "json"), "earthquakes.jsonl")
	w := newWorld(t)
	lines := w.lines(path)
	w.produce(schemaless, field{}, lines...)
	p := w.drain(events(schemaless, "", ""))

	w.expectSame("columns", leaves("", w.table("events").Schema.Fields), strings.Split(earthquakeColumns, ", "))
	w.expectRows("events", lines...)
	w.expectResult(w.query(`select count(distinct id) as ids, count(distinct message_partition) as partitions, count(weir_rescued) as rescued,
		count(properties ->> 'felt') as felt, count(properties ->> 'alert') as alert, count(distinct properties ->> 'net') as nets,
		min(properties ->> 'mag') as least, max(properties ->> 'mag') as most, round(avg(properties ->> 'mag'), 5) as mean,
		min(properties ->> 'time') as first, max(properties ->> 'time') as last from events`),
		`{"ids":500,"partitions":3,"rescued":0,"felt":44,"alert":3,"nets":12,"least":-0.3,"most":6.4,"mean":1.62228,"first":1517781975494,"last":1517966773840}`)

	nulls := map[string]int64{}
	for _, column := range p.service.Pipelines()[0].Profiles()[0].Columns {
		if column.Nulls > 0 {
			nulls[strings.TrimPrefix(column.Name, "properties.")] = column.Nulls
		}
	}
	if want := map[string]int64{"felt": 456, "cdi": 456, "mmi": 495, "alert": 497, "nst": 159, "dmin": 110, "gap": 109, "rms": 2}; !maps.Equal(nulls, want) {
		t.Errorf("the profile's nulls are %v", nulls)
	}
}
