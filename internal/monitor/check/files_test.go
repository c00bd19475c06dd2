package check

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/sink/results"
)

func fileSide(t *testing.T, format, content string, key ...string) Side {
	t.Helper()
	path := filepath.Join(t.TempDir(), "data")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return Side{File: path, Decoding: descriptor.Config{Format: descriptor.Format(format)}, Key: key}
}

// runOnce gives the outcomes, and the first of any mistake, failure or query's error.
func runOnce(t *testing.T, config Config, period Range) (outcomes []Outcome, misses []Miss, err error) {
	t.Helper()
	config.Name = "c"
	config.ScratchDir = t.TempDir()
	if config.ScratchLimit == 0 {
		config.ScratchLimit = 1 << 30
	}
	if config.QueryTimeout == 0 {
		config.QueryTimeout = time.Minute
	}
	c, mistakes := New(t.Context(), config)
	if len(mistakes) > 0 {
		return nil, nil, mistakes[0].Err
	}
	var failed error
	err = c.Once(t.Context(), period, func(_ context.Context, found ...results.Result) error {
		for _, result := range found {
			if result.Kind == results.Miss {
				misses = append(misses, Miss{})
				must(t, json.Unmarshal(result.Value, &misses[len(misses)-1]))
			}
		}
		return nil
	}, func(o Outcome) {
		outcomes = append(outcomes, o)
		failed = errors.Join(failed, o.Err)
	})
	if left, _ := os.ReadDir(config.ScratchDir); len(left) > 0 {
		t.Errorf("scratch still has %v", left)
	}
	return outcomes, misses, errors.Join(err, failed)
}

func container(t *testing.T, fields string, codec []ocf.WriterOpt, records ...map[string]any) string {
	t.Helper()
	schema, err := avro.Parse(`{"type": "record", "name": "R", "fields": [` + fields + `]}`)
	must(t, err)
	var file bytes.Buffer
	w, err := ocf.NewWriter(&file, schema, codec...)
	must(t, err)
	for _, record := range records {
		must(t, w.Encode(record))
	}
	must(t, w.Close())
	return file.String()
}

func TestKeysCompareByValue(t *testing.T) {
	t.Parallel()
	inAvro := func(typ string, value any) [2]string {
		return [2]string{"avro", container(t, `{"name": "a", "type": `+typ+`}, {"name": "b", "type": "null"}`, nil, map[string]any{"a": value, "b": nil})}
	}
	inJSON := func(a string) [2]string { return [2]string{"json", `{"a": ` + a + `}`} }
	inCSV := func(a string) [2]string { return [2]string{"csv", "a,b,c\n" + a + ",,x\n"} }
	long := strings.Repeat("x", 3*maxPartBytes)
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		from, to [2]string
		matches  bool
	}{
		{inAvro(`"long"`, 12), inJSON("12"), true},
		{inAvro(`"long"`, 12), inCSV("12"), true},
		{inAvro(`"string"`, "12"), inCSV("12"), true},
		{inAvro(`"double"`, 12.5), inCSV("12.50"), true},
		{inAvro(`"double"`, 1e21), inJSON("1000000000000000000000"), true},
		{inAvro(`"bytes"`, []byte("hi")), inJSON(`"hi"`), true},
		{inAvro(`"boolean"`, true), inCSV("TRUE"), true},
		{inAvro(`{"type": "long", "logicalType": "timestamp-millis"}`, noon), inJSON(`"2026-03-01T13:00:00+01:00"`), true},
		{inAvro(`["null", "string"]`, nil), inCSV(""), true},
		{inJSON("12"), inJSON("1.20e1"), true},
		{inJSON("12"), inJSON(`"12"`), true},
		{inJSON("0"), inJSON("-0.0"), true},
		{inJSON("0.05"), inJSON("5e-2"), true},
		{inJSON("null"), [2]string{"json", "{}"}, true},
		{inJSON(`"` + long + `"`), inCSV(long), true},
		{inJSON(`"` + long + `"`), inCSV(long + "y"), false},
		{inJSON("null"), inJSON(`""`), false},
		{inJSON("null"), inJSON(`"null"`), false},
		{inJSON("null"), inJSON("0"), false},
		{inJSON("7"), inCSV("007"), false},
		{inJSON("120"), inJSON("12"), false},
		{inJSON("-12"), inJSON("12"), false},
		{inJSON(`"1.10"`), inJSON(`"1.1"`), false},
		{inCSV("1.10"), inJSON(`"1.1"`), false},
		{inJSON(`"1.10"`), inCSV("1.1"), false},
		{inAvro(`"string"`, "1.1"), inJSON(`"1.10"`), false},
		{inCSV("1.10"), inJSON(`"1.10"`), true},
		{inCSV("1.10"), inJSON("1.1"), true},
		{inJSON(`"12.50"`), inAvro(`"double"`, 12.5), true},
		{inCSV("0e12"), inCSV("0e34"), false},
		{inJSON("9007199254740993"), inJSON("9007199254740992"), false},
		{inJSON("123456789012345678901234567891"), inCSV("123456789012345678901234567892"), false},
		{inJSON(`"a", "b": "bc"`), inJSON(`"ab", "b": "c"`), false},
		{inJSON(`"a", "b": null`), inJSON(`null, "b": "a"`), false},
		{inJSON(`"\u0001\u0001a", "b": ""`), inJSON(`"", "b": "\u0001\u0001a"`), false},
	} {
		outcomes, misses, err := runOnce(t, Config{Source: fileSide(t, c.from[0], c.from[1], "a", "b"), Target: new(fileSide(t, c.to[0], c.to[1], "a", "b"))}, Range{})
		must(t, err)
		if got := outcomes[0].Accuracy; got.Total != 1 || (got.Matched == 1) != c.matches || (len(misses) == 0) != c.matches {
			t.Errorf("%.60q in %.60q: %+v", c.from, c.to, got)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const plain, lines = "id,name,total\n1,Zoë,1.5\n2,\"a, b\",2\n", `{"id":1,"name":"Zoë","total":1.5}` + "\n" + `{"id":2,"name":"a, b","total":2}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("id\tname\ttotal\r\n1\tZoë\t1.5\r\n2\ta, b\t2\r\n")
	must(t, err)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err = w.Write([]byte(lines))
	must(t, errors.Join(err, w.Close()))
	inAvro := func(codec ocf.Codec) string {
		return container(t, `{"name": "id", "type": "int"}, {"name": "name", "type": "string"}, {"name": "total", "type": "double"}`,
			[]ocf.WriterOpt{ocf.WithCodec(codec), ocf.WithBlockCount(1)},
			map[string]any{"id": 1, "name": "Zoë", "total": 1.5}, map[string]any{"id": 2, "name": "a, b", "total": 2.0})
	}
	const whole = `{"ids":3,"names":"Zoë|a, b","total":3.5}`
	for _, c := range []struct{ format, content, decimal, want string }{
		{"csv", plain, "", whole},
		{"csv", "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"), "", whole},
		{"csv", strings.ReplaceAll(plain, "\n", "\r"), "", whole},
		{"csv", utf16, "", whole},
		{"csv", "sep=;\nID;Name;Total\n1;Zoë;1.5\n;;\n\n2;a, b;2", "", whole},
		{"csv", "Total by name,,\n,,\nid,name,total\n" + plain[14:], "", whole},
		{"csv", "id, name, total\n1, Zoë, 1.5\n2, \"a, b\", 2\n", "", whole},
		{"csv", "id;name;total\n1;Zoë;1,5\n2;a, b;2\n", "comma", whole},
		{"csv", "id;name;total\n1;Zoë;1,5\n", "", "line 2: column total has a number with a comma; set csv.decimal"},
		{"csv", "id,name,total\n1,a,\"1,200.5\"\n", "", "line 2: column total has a number with a comma"},
		{"csv", "id,name,total\n1,a,\"1,200.5\"\n", "point", `{"ids":1,"names":"a","total":1200.5}`},
		{"csv", "id;name;total\n1.000;a;1.200,5\n", "comma", `{"ids":1000,"names":"a","total":1200.5}`},
		{"csv", "id,name,total,a,b,c\n1,select,2,sum,from,source\n", "", `{"ids":1,"names":"select","total":2}`},
		{"csv", plain + "3,a,b,4\n", "", whole[:len(whole)-1] + `,"weir":{"undecodable":1}}`},
		{"csv", "id,name,total\n", "", `{"ids":null,"names":null,"total":null}`},
		{"csv", "id,name,total\n1,\"Zoë,1.5\n2,b,2\n", "", "line 2: a quote is not closed"},
		{"csv", "id,name,total\n1,Zo\xeb,1.5\n", "", "line 2: it is not UTF-8"},
		{"csv", "id,title,total\n", "", "the query reads name, which is no field"},
		{"csv", "id,name,total,total\n", "", `two columns are named "total"`},
		{"csv", "PK\x03\x04", "", "it is a workbook"},
		{"json", "\uFEFF" + strings.ReplaceAll(lines, "\n", "\r\n\r\n"), "", whole},
		{"json", strings.ReplaceAll(lines, "\n", "\r"), "", "its lines end in a bare CR"},
		{"json", lines + "\n{\"name\":\"Zo\xeb\"}", "", "line 3: it is not UTF-8"},
		{"json", "{\x00}\x00", "", "line 1: it is not UTF-8"},
		{"json", zipped.String(), "", whole},
		{"json", zipped.String()[:zipped.Len()-9], "", "it is cut short"},
		{"json", lines + "\n{broken", "", whole[:len(whole)-1] + `,"weir":{"undecodable":1}}`},
		{"json", "[\n" + lines + "\n]", "", "it is not JSON lines"},
		{"json", plain, "", "none of the source's 3 records can be read"},
		{"avro", inAvro(ocf.DeflateCodec(1)), "", whole},
		{"avro", inAvro(ocf.SnappyCodec()), "", whole},
		{"avro", inAvro(ocf.MustZstdCodec(nil, nil)), "", whole},
		{"avro", inAvro(ocf.SnappyCodec()) + "\x02", "", "it is cut short"},
		{"avro", lines, "", "it is not in the format avro"},
	} {
		side := fileSide(t, c.format, c.content)
		side.Decimal = c.decimal
		outcomes, _, err := runOnce(t, Config{Source: side, Query: "select sum(id) as ids, group_concat(name, '|') as names, sum(total) as total from source"}, Range{})
		if err == nil && string(outcomes[0].Value) != c.want {
			t.Errorf("%q gives %s, want %s", c.content, outcomes[0].Value, c.want)
		} else if err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q fails with %q, want %s", c.content, err, c.want)
		}
	}
}

func TestAPatternNamesItsFiles(t *testing.T) {
	t.Parallel()
	root := filepath.Join(t.TempDir(), "runs [old]")
	for _, name := range []string{"a.csv", "b.csv", "b.txt", ".a.csv", "_SUCCESS", "day=1/c.csv", "day=2/d.csv", "_temporary/e.csv"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(root, name), nil, 0o600))
	}
	for pattern, want := range map[string]string{
		"a.csv": "a.csv", "*.csv": "a.csv b.csv", "b.*": "b.csv b.txt", "*/*.csv": "day=1/c.csv day=2/d.csv", "day=[2-9]": "day=2/d.csv",
		"": "a.csv b.csv b.txt day=1/c.csv day=2/d.csv", "_SUCCESS": "_SUCCESS", "c.csv": "", "none/a.csv": "",
	} {
		names, err := localFiles(filepath.Join(root, pattern))
		if got := strings.ReplaceAll(strings.Join(names, " "), root+"/", ""); got != want || err != nil {
			t.Errorf("%q names %q, %v; want %q", pattern, got, err, want)
		}
	}
}

func TestARangeBoundsTheWindowsAndNotTheirMatches(t *testing.T) {
	t.Parallel()
	from := fileSide(t, "csv", "url,at\nearly,2026-03-01 09:59:59\na,2026-03-01 10:00:05\nb,2026-03-01 10:00:55\nc,2026-03-01 10:01:10\nd,never\n", "url")
	to := fileSide(t, "json", `{"u":"A","at":1772359190}`+"\n"+`{"u":"B","at":1772359285001}`+"\n"+`{"u":"C","at":"1772359300000000"}`, "record.u.lowerAscii()")
	from.EventTime = "at"
	to.EventTime = "at"
	ten := time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)
	outcomes, misses, err := runOnce(t, Config{Source: from, Target: &to, Window: time.Minute, Within: 30 * time.Second}, Range{ten, ten.Add(90 * time.Second)})
	must(t, err)
	got := map[string]string{}
	for _, o := range outcomes {
		got[o.ID] = fmt.Sprint(o.Accuracy.Total, o.Accuracy.Matched, o.Accuracy.Extras, o.Undecodable)
	}
	if want := map[string]string{"c/1772359200000": "2 1 0 1", "c/1772359260000-partial": "1 1 1 0"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if !slices.EqualFunc(misses, []int64{4}, func(m Miss, line int64) bool {
		return m.Line == line && m.File == from.File && m.Time.Equal(ten.Add(55*time.Second)) && string(m.Key) == `{"url":"b"}`
	}) {
		t.Errorf("the misses are %+v", misses)
	}
}

func TestAKeyThatAFileLacksIsRefused(t *testing.T) {
	t.Parallel()
	side := fileSide(t, "csv", "user_id,name\n1,a\n", "userid")
	if _, _, err := runOnce(t, Config{Source: side, Target: &side}, Range{}); err == nil || !strings.Contains(err.Error(), `did you mean "user_id"`) {
		t.Errorf("got %v", err)
	}
}
