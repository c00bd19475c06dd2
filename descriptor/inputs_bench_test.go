package descriptor

import (
	"strconv"
	"strings"
	"testing"
)

// BenchmarkDecode reads the same order in each of the ways in which it can come.
func BenchmarkDecode(b *testing.B) {
	const note = `"leave it at door 17, behind the green gate on the left"`
	const order = `{"id":70123,"name":"customer 482913","city":"Oslo","price":412.501,"qty":3,"sku":"SKU-00482913","status":"paid","note":` + note + `}`
	const envelope = `{"type":"order","source":"shop","data":`
	columns := []string{"id", "name", "city", "price", "qty", "sku", "status", "note"}
	for _, input := range []struct {
		name   string
		config Config
		value  string
	}{
		{"json", Config{Format: JSON}, order},
		{"text", Config{Format: Text}, order},
		{"csv", Config{Format: CSV, Columns: columns}, `70123,customer 482913,Oslo,412.501,3,SKU-00482913,paid,` + note},
		{"root", Config{Format: JSON, Root: "data"}, envelope + order + "}"},
		{"root-in-string", Config{Format: JSON, Root: "data"}, envelope + strconv.Quote(order) + "}"},
		{"ten-lines", Config{Format: JSON}, strings.Repeat(order+"\n", 10)},
		{"compressed-glue", Config{Format: JSON}, inCompressedGlue(order)},
	} {
		b.Run(input.name, func(b *testing.B) {
			source, err := Open(b.Context(), input.config)
			must(b, err)
			var d Decoder
			d.Begin(source, Origin{})
			record := recordOf("", input.value)
			for b.Loop() {
				if _, err := d.Decode(b.Context(), record); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
