package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// previewedFiles are the examples' configs, schemas and JSON lines.
var previewedFiles = []string{
	"protobuf/weir.yaml", "protobuf/shop.proto", "protobuf/orders.jsonl",
	"avro/payment.avsc", "avro/payments.jsonl",
	"json-schema/reading.schema.json", "json-schema/readings.jsonl",
	"schemaless/weir.yaml", "schemaless/app-events.jsonl",
}

// provenance is the part of a row that changes with the clock, and with blank lines.
var provenance = regexp.MustCompile(`,"message_offset":.*"load_time":"[^"]*"`)

// previewSaved previews an example, with one of its files saved another way.
func previewSaved(t *testing.T, file string, save func(string) string) (rows, diagnostics string) {
	t.Helper()
	example := filepath.Dir(file)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join("..", "..", "examples", example))))
	edit := func(name string, change func(string) string) {
		text, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(change(string(text))), 0o600))
	}
	records, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	must(t, err)
	args := []string{"preview", "-c", filepath.Join(dir, "weir.yaml"), records[0]}
	if example == "avro" { // it has no registry to ask here
		edit("weir.yaml", replace("format: avro", "format: avro\n    schema: {file: payment.avsc}"))
		args = append(args, "--topic", "billing.eu.payments")
	}
	edit(filepath.Base(file), save)

	var stdout, stderr bytes.Buffer
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	if err := root.ExecuteContext(t.Context()); err != nil {
		stderr.WriteString(err.Error())
	}
	return provenance.ReplaceAllString(stdout.String(), ""), stderr.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func replace(old, replacement string) func(string) string {
	return func(text string) string { return strings.ReplaceAll(text, old, replacement) }
}

func encodeAs(t *testing.T, e encoding.Encoding) func(string) string {
	return func(text string) string {
		encoded, err := encoding.ReplaceUnsupported(e.NewEncoder()).String(text)
		must(t, err)
		return encoded
	}
}

func TestFilesGiveTheSameRowsHoweverTheyWereSaved(t *testing.T) {
	ways := map[string]func(string) string{
		"with a byte-order mark":  encodeAs(t, unicode.UTF8BOM),
		"as UTF-16":               encodeAs(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"as big-endian UTF-16":    encodeAs(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"with CRLF":               replace("\n", "\r\n"),
		"with blank lines":        func(text string) string { return "\n" + strings.ReplaceAll(text, "\n", "\n\n  \n") },
		"with trailing spaces":    replace("\n", "  \n"),
		"with no last line break": strings.TrimSpace,
	}
	for _, file := range previewedFiles {
		want, diagnostics := previewSaved(t, file, strings.Clone)
		if strings.Count(want, "\n") < 2 {
			t.Fatalf("%s gives %q: %s", file, want, diagnostics)
		}
		for way, save := range ways {
			if got, diagnostics := previewSaved(t, file, save); got != want {
				t.Errorf("%s %s gives\n%s%s\nwant\n%s", file, way, got, diagnostics, want)
			}
		}
	}
}

func TestAFileThatCannotBeReadGivesNoRowAndNamesTheCause(t *testing.T) {
	asArray := func(text string) string {
		return "[\n" + strings.ReplaceAll(strings.TrimSpace(text), "\n", ",\n") + "\n]\n"
	}
	fenced := func(text string) string { return "```\n" + text + "```\n" }
	emptied := func(string) string { return "" }
	windows := encodeAs(t, charmap.Windows1252)
	for _, c := range []struct {
		file  string
		save  func(string) string
		cause string
	}{
		{"protobuf/weir.yaml", replace("\n  project", "\n\tproject"), "weir.yaml:5:1: this line is indented with a tab"},
		{"protobuf/weir.yaml", replace("project: ", "project:\u00a0"), "weir.yaml:5:11: this is a no-break space"},
		{"protobuf/weir.yaml", replace("\n  ", "\n\u00a0\u00a0"), "weir.yaml:3:1: this is a no-break space"},
		{"protobuf/weir.yaml", fenced, "weir.yaml:1:1: not valid YAML"},
		{"protobuf/weir.yaml", emptied, "the file is empty"},
		{"protobuf/shop.proto", fenced, "shop.proto:1:1: "},
		{"protobuf/shop.proto", emptied, "the schema has no message"},
		{"protobuf/orders.jsonl", asArray, "orders.jsonl:1: the JSON ends early; each line must be one whole JSON value"},
		{"protobuf/orders.jsonl", windows, "UTF-8"},
		{"avro/payment.avsc", replace("{}}\n", "{}},\n"), "payment.avsc: the Avro schema: not JSON at line 12"},
		{"avro/payments.jsonl", replace("29T12", "29 12"), `payments.jsonl:1: field "paid_at" is not a valid timestamp-micros`},
		{"avro/payments.jsonl", windows, "UTF-8"},
		{"json-schema/reading.schema.json", fenced, "the schema is not valid JSON: line 1"},
		{"json-schema/readings.jsonl", asArray, "each line must be one whole JSON value"},
		{"json-schema/readings.jsonl", windows, "UTF-8"},
		{"schemaless/app-events.jsonl", asArray, "each line must be one whole JSON value"},
		{"schemaless/app-events.jsonl", emptied, "has no records"},
	} {
		if rows, diagnostics := previewSaved(t, c.file, c.save); rows != "" || !strings.Contains(diagnostics, c.cause) {
			t.Errorf("%s gives %q and %q, want %q", c.file, rows, diagnostics, c.cause)
		}
	}
}
