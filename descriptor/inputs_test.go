package descriptor

import (
	"bytes"
	"compress/zlib"
	"encoding/csv"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
)

const (
	glueVersion = "\xb7\xb4\xa7\xf0\x9c\x96\x4e\x4a\xa6\x87\xfb\x5d\xe9\xef\x0c\x63"
	// glueIndex is that of the message Order in protoText.
	glueIndex = "\x00"
)

func inGlue(body string) string { return "\x03\x00" + glueVersion + body }

func inCompressedGlue(body string) string {
	var compressed bytes.Buffer
	writer := zlib.NewWriter(&compressed)
	_, _ = writer.Write([]byte(body))
	_ = writer.Close()
	return "\x03\x05" + glueVersion + compressed.String()
}

// read returns a record's fields as JSON, or its error. A good record must also become a row with no allocation.
func read(t *testing.T, config Config, record *Record) string {
	t.Helper()
	source, err := Open(t.Context(), config)
	must(t, err)
	var d Decoder
	d.Begin(source, Origin{})
	defer d.End()
	schema, err := d.Decode(t.Context(), record)
	switch {
	case IsBadRecord(err):
		return "bad: " + err.Error()
	case d.IsHeader():
		return "header"
	}
	must(t, err)
	plan, _, err := planFor(schema, layout.Metadata{})
	must(t, err)
	var row []byte
	allocations := testing.AllocsPerRun(5, func() {
		_, _ = d.Decode(t.Context(), record)
		row, _, err = d.AppendRow(row[:0], plan)
	})
	// Bare Avro that starts like Glue's frame is tried both ways, and the way that fails makes an error.
	if allocations > 0 && err == nil && !bytes.HasPrefix(record.Value, []byte{glueMagic}) {
		t.Errorf("%q: %v allocations", record.Value, allocations)
	}
	return string(d.Values().AppendJSON(nil, tape.Signed(model.Record, 0), schema.Type(), math.MaxInt))
}

// expectReads takes records, each with its fields or with "bad: " and a part of its error.
func expectReads(t *testing.T, config Config, cases map[string]string) {
	t.Helper()
	for value, want := range cases {
		got := read(t, config, recordOf("", value))
		part, isBad := strings.CutPrefix(want, "bad: ")
		isAsBad := isBad && strings.HasPrefix(got, "bad: ") && strings.Contains(got, part)
		if got != want && !isAsBad {
			t.Errorf("%q: got %s, want %s", value, got, want)
		}
	}
}

func TestTextAndBytesAreTheFieldValue(t *testing.T) {
	expectReads(t, Config{Format: Text}, map[string]string{
		"né, 1": `{"value":"né, 1"}`, "": `{"value":""}`, "null": `{"value":"null"}`, "n\xe9": "bad: format: bytes",
	})
	expectReads(t, Config{Format: Bytes}, map[string]string{byID(1): `{"value":"AAAAAAE="}`})
}

func TestCSVIsReadAsPeopleWriteIt(t *testing.T) {
	const ann = `{"id":"007","first_name":"Ann"}`
	expectReads(t, Config{Format: CSV, Columns: []string{"id", "first_name"}}, map[string]string{
		"007,Ann":                          ann,
		"\uFEFF\"007\",\"Ann\"\r\n":        ann,
		"id,first_name,,\r007,Ann,,\r":     ann,
		"007,Ann,":                         "bad: the number of cells is 3",
		"id,first_name,\n0,07,,":           "bad: the number of cells is 4",
		"ID,First Name\r\n\r\n007,Ann\r\n": ann,
		"\uFEFFid,first_name\n":            "header",
		"\n \r\n":                          "header",
		"id,id":                            `{"id":"id","first_name":"id"}`,
		`,""`:                              `{}`,
		`5" disk,"a ""b"", c"`:             `{"id":"5\" disk","first_name":"a \"b\", c"}`,
		"1,\"a\nb\"":                       `{"id":"1","first_name":"a\u000ab"}`,
		"id,first_name\n007,Ann\r8,":       `{"value":[` + ann + `,{"id":"8"}]}`,
		"first_name,id\nAnn,007":           "bad: in another order",
		"007":                              "bad: the number of cells is 1, and csv.columns names 2",
		"007;Ann":                          "bad: separated by a semicolon",
		"007,Lee, Ann":                     "bad: the number of cells is 3",
		"007,Ann\n8":                       "bad: in the record's row 2, the number of cells is 1",
		`007,"Ann`:                         "bad: not closed",
		`"007"x,Ann`:                       "bad: follows a cell's closing quote",
		"007,Ren\xe9":                      "bad: not UTF-8",
	})
	expectReads(t, Config{Format: CSV, Columns: []string{"id", "first_name", "spare"}}, map[string]string{
		"id,first_name,": "header", "007,Ann,": ann, "id,,": `{"id":"id"}`,
	})
}

func TestCSVGivesBackWhatAWriterWasGiven(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"", "", "", "x", "é", " ", `"`, ",", ";", "\n", "\r", "\t"}
	piece := func() string { return pieces[random.IntN(len(pieces))] }
	columns := []string{"a", "b", "c"}
	for range 300 {
		var cells, members []string
		for _, name := range columns {
			cell := piece() + piece() + piece()
			cells = append(cells, cell)
			if cell != "" {
				members = append(members, `"`+name+`":`+string(tape.AppendQuoted(nil, cell)))
			}
		}
		var text strings.Builder
		writer := csv.NewWriter(&text)
		writer.Comma = ';'
		must(t, writer.WriteAll([][]string{cells}))
		expectReads(t, Config{Format: CSV, Columns: columns, Delimiter: "semicolon"}, map[string]string{text.String(): "{" + strings.Join(members, ",") + "}"})
	}
}

func TestAnArrayOrJSONLinesAreTheListValue(t *testing.T) {
	const object, both = `{"type":"object","properties":{"id":{"type":"integer"}}}`, `{"value":[{"id":1},{"id":2}]}`
	const array = `{"type":"array","items":` + object + `}`
	for _, location := range []*Location{nil, {Text: object}, {Text: array}} {
		expectReads(t, Config{Format: JSON, Location: location}, map[string]string{
			`[{"id":1},{"id":2}]`:                        both,
			"{\"id\":1}\n{\"id\":2}":                     both,
			"\uFEFF{\"id\":1} \r\n\r\n {\n\"id\":2\n}\n": both,
			"{\"id\":1}\n{\"id\":0,\"id\":2}":            both,
			"{\"id\":1}\n{\"id\":2":                      "bad: not valid JSON",
			"{\"id\":1}\n{\"id\":2},{\"id\":3}":          "bad: not valid JSON",
			"{\"id\":1}\n{\"id\":2}]":                    "bad: not valid JSON",
			"{\"id\":1}\n,{\"id\":2}":                    "bad: not valid JSON",
			`{"id":1} {"id":2}`:                          "bad: not valid JSON",
		})
	}
	expectReads(t, Config{Format: JSON, Location: &Location{Text: array}}, map[string]string{`{"id":1}`: `{"value":[{"id":1}]}`})
}

func TestARootIsCutOutOfAnyJSON(t *testing.T) {
	expectReads(t, Config{Format: JSON, Root: "data"}, map[string]string{
		`{"a":[1],"d\u0061ta":{"id":1},"b":{}}`: `{"id":1}`,
		`{"data":"{\"id\":1}"}`:                 `{"id":1}`,
		`{"data":"{\"id\":1}\n{\"id\":2}"}`:     `{"value":[{"id":1},{"id":2}]}`,
		`{"data":null}`:                         "bad: null or absent",
		`{"data":""}`:                           "bad: null or absent",
		`[{"data":{"id":1}}]`:                   "bad: null or absent",
		`{"data":7}`:                            "bad: not a record",
		`{"data":{"id":1},"b":tru}`:             "bad: not valid JSON",
		`{"data":{"id":1}}{"data":{"id":2}}`:    "bad: not valid JSON",
	})
	expectReads(t, Config{Format: CSV, Columns: []string{"at", "data"}, Root: "data"}, map[string]string{`7,"{""id"":1}"`: `{"id":1}`})
}

func TestBareAvroThatStartsLikeGluesFrameIsNotMisread(t *testing.T) {
	schema := `{"type":"record","name":"R","fields":[{"name":"a","type":"int"},{"name":"b","type":"int"},{"name":"c","type":"string"}]}`
	expectReads(t, Config{Format: Avro, Location: &Location{Text: schema}}, map[string]string{
		"\x03\x00\x28twenty letters long.":         `{"a":-2,"b":0,"c":"twenty letters long."}`,
		inGlue("\x02\x04\x02x"):                    `{"a":1,"b":2,"c":"x"}`,
		"\x03\x00\x26fifteen letters\x02\x04\x02x": "bad: both with that frame and as bare Avro",
	})
}

func TestGlueCountsMessagesByTheirFullNames(t *testing.T) {
	schema := `syntax = "proto3"; message Order { int64 id = 1; } message Cart { map<string, int64> counts = 1; }`
	expectReads(t, Config{Format: Protobuf, Location: &Location{Text: schema, Message: "Order"}}, map[string]string{
		inGlue("\x02\x08\x07"): `{"id":7}`,
		inGlue("\x00\x08\x07"): "bad: names another message",
	})
}

func TestApicuriosHeadersAreNamed(t *testing.T) {
	record := &Record{Value: []byte(avroBody), Headers: []raw.Header{{Key: []byte("apicurio.value.globalId")}}}
	if got := read(t, Config{Format: Avro}, record); !strings.Contains(got, "Apicurio's headers") {
		t.Errorf("got %s", got)
	}
}
