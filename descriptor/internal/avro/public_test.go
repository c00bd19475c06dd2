package avro

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"

	"github.com/weir/weir/internal/sandbox/traffic"
)

// publicFile is one of Apache Avro's own test files.
type publicFile struct {
	*testing.T
	dir, name string
}

var statedResults = map[string]func(publicFile){
	"interop.avsc": validSchema("intField INT64, longField INT64, stringField STRING, boolField BOOL, floatField FLOAT64, " +
		"doubleField FLOAT64, bytesField BYTES, nullField JSON, arrayField ARRAY<FLOAT64>, " +
		"mapField ARRAY<RECORD>(key STRING, value RECORD(label STRING)), unionField RECORD(boolean BOOL, double FLOAT64, array ARRAY<BYTES>), " +
		"enumField STRING, fixedField BYTES, recordField RECORD(label STRING, children ARRAY<JSON>)"),
	"FooBarSpecificRecord.avsc": validSchema("id INT64, name STRING, nicknames ARRAY<STRING>, relatedids ARRAY<INT64>, typeEnum STRING"),
	"reserved.avsc":             validSchema("value STRING"),
	"weather.avsc":              validSchema("station STRING, time INT64, temp INT64"),
	"weather.json":              func(f publicFile) { f.expectRows("weather.avsc", weatherRows(f)) },
	"weather.avro":              func(f publicFile) { f.expectRows("", weatherRows(f)) },
	"weather-deflate.avro":      func(f publicFile) { f.expectRows("", weatherRows(f)) },
	"weather-snappy.avro":       func(f publicFile) { f.expectRows("", weatherRows(f)) },
	"withUnion/schema.json":     validSchema("data1 RECORD(string STRING, int INT64), data2 RECORD(d1 RECORD(string STRING, int INT64, boolean BOOL))"),
	"withUnion/data.avro": func(f publicFile) {
		f.expectRows("", []string{
			"[data1:[string:textValue]]", "[data1:[int:123] data2:[d1:[boolean:false]]]", "[data1:[int:3] data2:[d1:[string:text value]]]",
		})
	},
	"messageV1/test_schema.avsc": validSchema("id INT64, name STRING, tags ARRAY<STRING>"),
	"messageV1/test_message.bin": singleObject,
	"schema-tests.txt":           fingerprints,
}

func TestEveryPublicFileGivesItsStatedResult(t *testing.T) {
	data := os.Getenv("WEIR_PUBLIC_DATA")
	if data == "" {
		t.Skip("WEIR_PUBLIC_DATA is not set")
	}
	dir := filepath.Join(data, "avro")
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && statedResults[name] == nil {
			t.Errorf("%s has no check", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, check := range statedResults {
		t.Run(name, func(t *testing.T) { check(publicFile{t, dir, name}) })
	}
}

func (f publicFile) read(name string) string {
	text, err := os.ReadFile(filepath.Join(f.dir, name))
	if err != nil {
		f.Fatal(err)
	}
	return string(text)
}

func validSchema(columns string) func(publicFile) {
	return func(f publicFile) {
		schema := f.read(f.name)
		s := compile(f, schema)
		if got := s.table.Schema(); got != columns {
			f.Errorf("got %s", got)
		}
		generator, err := traffic.NewAvro(schema, 1, time.Unix(1_700_000_000, 0))
		if err != nil {
			f.Fatal(err)
		}
		p := pair{s, newConventional(f, schema, s.table)}
		for range 50 {
			if !p.agree(f, generator.Next()) {
				f.Fatal("a valid record was refused")
			}
		}
	}
}

func weatherRows(f publicFile) (rows []string) {
	for line := range strings.Lines(f.read("weather.json")) {
		var reading struct {
			Station    string
			Time, Temp int64
		}
		if err := json.Unmarshal([]byte(line), &reading); err != nil {
			f.Fatal(err)
		}
		rows = append(rows, fmt.Sprintf("[station:%s temp:%d time:%d]", reading.Station, reading.Temp, reading.Time))
	}
	if len(rows) != 5 {
		f.Fatalf("%d readings", len(rows))
	}
	return rows
}

func (f publicFile) expectRows(schemaFile string, want []string) {
	source := traffic.Source{File: filepath.Join(f.dir, f.name)}
	if schemaFile != "" {
		source.SchemaFile = filepath.Join(f.dir, schemaFile)
	}
	file, err := traffic.Open(f.Context(), source)
	if err != nil {
		f.Fatal(err)
	}
	defer file.Close()
	s := compile(f, file.Schema.Text)
	var rows []string
	err = file.Each(func(record traffic.Record) error {
		rows = append(rows, show(s.values(f, record.Value)))
		return nil
	})
	if err != nil || !slices.Equal(rows, want) {
		f.Errorf("got %q, %v\nwant %q", rows, err, want)
	}
}

func singleObject(f publicFile) {
	s := compile(f, f.read("messageV1/test_schema.avsc"))
	message := []byte(f.read(f.name))
	if header := binary.LittleEndian.AppendUint64([]byte{0xc3, 0x01}, s.decoder.Fingerprint()); !slices.Equal(message[:10], header) {
		f.Errorf("the header is % x, not % x", message[:10], header)
	}
	if got := show(s.values(f, message[10:])); got != "[id:42 name:Bill tags:[dog_lover cat_hater]]" {
		f.Error(got)
	}
}

func fingerprints(f publicFile) {
	cases := regexp.MustCompile(`(?m)^<<INPUT(?: (.*)|\n((?s:.*?))\nINPUT)\n<<canonical (.*)(?:\n<<fingerprint (.*))?`).FindAllStringSubmatch(f.read(f.name), -1)
	if len(cases) != 34 {
		f.Fatalf("%d schemas", len(cases))
	}
	for _, c := range cases {
		schema := c[1] + c[2]
		canonical := c[3]
		stated := c[4]
		got := compile(f, schema).decoder.Fingerprint()
		hash := avro.NewRabin()
		hash.Write([]byte(canonical))
		if got != hash.Sum64() {
			f.Errorf("%s: the fingerprint is not that of %s", schema, canonical)
		}
		if stated != "" && strconv.FormatInt(int64(got), 10) != stated {
			f.Errorf("%s: got %d, want %s", schema, int64(got), stated)
		}
	}
}
