package traffic

import (
	"bytes"
	"compress/flate"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/weir/weir/internal/support/avrofile"
)

func containerOf(t *testing.T, schema string, records []Record, opts ...ocf.WriterOpt) string {
	var file bytes.Buffer
	w := must(ocf.NewWriter(&file, avro.MustParse(schema), append(opts, ocf.WithBlockCount(2))...))
	for _, r := range records {
		must(w.Write(r.Value))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

// The files in testdata were written by fastavro, from the same three records.
func TestEveryCodecGivesTheRecordsOwnBytes(t *testing.T) {
	want := must(read(t, source(t, "s.avsc"), `{"id":1}`+"\n"+`{"id":2,"city_name":"Oslo"}`+"\n"+`{"id":3}`))
	for codec, file := range map[string]string{
		"null":      containerOf(t, schemas["s.avsc"], want),
		"deflate":   containerOf(t, schemas["s.avsc"], want, ocf.WithCodec(ocf.DeflateCodec(flate.BestSpeed))),
		"snappy":    containerOf(t, schemas["s.avsc"], want, ocf.WithCodec(ocf.SnappyCodec())),
		"zstandard": containerOf(t, schemas["s.avsc"], want, ocf.WithCodec(ocf.MustZstdCodec(nil, nil))),
		"bzip2":     string(must(os.ReadFile("testdata/bzip2.avro"))),
		"xz":        string(must(os.ReadFile("testdata/xz.avro"))),
	} {
		got, err := read(t, Source{}, file)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v (-want +got):\n%s", codec, err, diff)
		}
	}
}

func TestAContainerTellsItsSchemaAndRefusesAnother(t *testing.T) {
	path := write(t, "in.avro", containerOf(t, schemas["s.avsc"], []Record{{Value: []byte{2, 0, 0}}}))
	file := must(Open(t.Context(), Source{File: path}))
	defer file.Close()
	if !file.Container || file.Schema.Format != Avro || file.Schema.Text != schemas["s.avsc"] || file.Count != 1 {
		t.Errorf("got %+v", file)
	}
	if _, err := read(t, Source{File: path, SchemaFile: source(t, "s.avsc").SchemaFile}, ""); err != nil {
		t.Errorf("with its own schema: %v", err)
	}
	_, err := read(t, Source{File: path, SchemaFile: write(t, "other.avsc", `"int"`)}, "")
	if err == nil || !strings.Contains(err.Error(), "was not written with the schema in") {
		t.Errorf("with another schema: %v", err)
	}
}

func TestADamagedContainerIsRefused(t *testing.T) {
	header := len(containerOf(t, `"string"`, nil))
	whole := containerOf(t, `"string"`, []Record{{Value: []byte("\x04hi")}})
	for size := len(avrofile.Magic); size < len(whole); size++ {
		if _, err := read(t, Source{}, whole[:size]); size != header && (err == nil || !strings.Contains(err.Error(), "cut short")) {
			t.Errorf("cut at %d of %d bytes: %v", size, len(whole), err)
		}
	}
	for i := header; i < len(whole); i++ {
		damaged := []byte(whole)
		damaged[i] ^= 0x04
		if _, err := read(t, Source{}, string(damaged)); err == nil && whole[i] != 'h' && whole[i] != 'i' {
			t.Errorf("a flipped bit in byte %d went unseen", i)
		}
	}
}

func TestApachesWeatherFilesMatchTheirJSON(t *testing.T) {
	data := os.Getenv("WEIR_PUBLIC_DATA")
	if data == "" {
		t.Skip("WEIR_PUBLIC_DATA is not set")
	}
	path := func(name string) string { return filepath.Join(data, "avro", name) }
	want := must(read(t, Source{File: path("weather.json"), SchemaFile: path("weather.avsc")}, ""))
	for _, name := range []string{"weather.avro", "weather-deflate.avro", "weather-snappy.avro"} {
		if got := must(read(t, Source{File: path(name)}, "")); len(got) != 5 || !cmp.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func FuzzContainer(f *testing.F) {
	for _, name := range []string{"testdata/bzip2.avro", "testdata/xz.avro"} {
		f.Add(must(os.ReadFile(name)))
	}
	var plain bytes.Buffer
	w := must(ocf.NewWriter(&plain, avro.MustParse(schemas["s.avsc"])))
	must(w.Write([]byte{2, 0, 0}))
	if err := w.Close(); err != nil {
		f.Fatal(err)
	}
	f.Add(plain.Bytes())
	f.Fuzz(func(t *testing.T, content []byte) {
		file, err := Open(t.Context(), Source{File: "-", Stdin: bytes.NewReader(content)})
		if err != nil {
			return
		}
		defer file.Close()
		count := 0
		if err := file.Each(func(Record) error { count++; return nil }); err != nil || count != file.Count {
			t.Errorf("a file that was accepted gave %d of its %d records: %v", count, file.Count, err)
		}
	})
}
