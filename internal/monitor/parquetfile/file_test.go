package parquetfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"runtime/metrics"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// The files are Arrow's, from test/spark/parquet_variants.py. Spark's own are read by the tests of Delta's lag.
var variants = []string{"plain", "snappy-row-groups", "gzip-small-pages", "zstd-v2-pages", "lz4-delta", "brotli"}

func load(t *testing.T, variant string) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/" + variant + ".parquet")
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func from(content []byte) (Fetch, int64) {
	return func(buffer []byte, offset int64) error {
		copy(buffer, content[offset:offset+int64(len(buffer))])
		return nil
	}, int64(len(content))
}

// metadata returns the id, and each property that has a value.
func metadata(fetch Fetch, size int64) (map[string]string, error) {
	f, err := Open(fetch, size)
	if err != nil {
		return nil, err
	}
	found := map[string]string{}
	var row tape.Tape
	return found, f.Each(func(name string) bool { return name == "metaData" }, &row, func() bool {
		if !slices.ContainsFunc(row.Cells, func(c tape.Cell) bool { return c.Kind == model.Record }) {
			return true
		}
		var action struct {
			MetaData struct {
				ID            string
				Configuration map[string]*string
			}
		}
		_ = json.Unmarshal(row.AppendJSON(nil, tape.Root, f.Type, math.MaxInt), &action) // damage may have changed the types
		found["id"] = action.MetaData.ID
		for key, value := range action.MetaData.Configuration {
			if value != nil {
				found[key] = *value
			}
		}
		return true
	})
}

func wantMetadata(t *testing.T, fetch Fetch, size int64) {
	t.Helper()
	want := map[string]string{"id": "the-id", "empty": ""}
	for i := range 20 {
		want[fmt.Sprint("key", i)] = fmt.Sprint("value", i%3)
	}
	got, err := metadata(fetch, size)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestCodecsPagesAndEncodings(t *testing.T) {
	for _, variant := range variants {
		t.Run(variant, func(t *testing.T) {
			fetch, size := from(load(t, variant))
			wantMetadata(t, fetch, size)
		})
	}
}

func TestHugeFileTakesTwoSmallRequests(t *testing.T) {
	// The same file at both ends of a terabyte: its columns are read from one copy, and its footer from the other.
	const size = 1 << 40
	content := load(t, "snappy-row-groups")
	requests := 0
	fetched := 0
	wantMetadata(t, func(buffer []byte, offset int64) error {
		requests++
		fetched += len(buffer)
		if offset < int64(len(content)) {
			copy(buffer, content[offset:])
		} else {
			copy(buffer[len(buffer)-len(content):], content)
		}
		return nil
	}, size)
	if requests != 2 || fetched > 1<<20 {
		t.Errorf("%d requests for %d bytes", requests, fetched)
	}
}

func TestFailedFetchIsNotTheFilesFault(t *testing.T) {
	_, err := Open(func([]byte, int64) error { return io.ErrUnexpectedEOF }, 100)
	if !errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, ErrUnreadable) {
		t.Errorf("got %v", err)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestDamageIsAnErrorAndNeverAPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for _, variant := range variants {
		content := load(t, variant)
		refused := 0
		for range 600 {
			damaged := slices.Clone(content)
			for range 1 + random.IntN(3) {
				damaged[random.IntN(len(damaged))] = byte(random.Uint32())
			}
			before := allocated()
			_, err := metadata(from(damaged))
			if took := allocated() - before; took > 2*maxPageBytes {
				t.Fatalf("%s: a damaged file of %d bytes took %d MiB", variant, len(damaged), took>>20)
			}
			if errors.Is(err, ErrUnreadable) {
				refused++
			} else if err != nil {
				t.Fatalf("%s: %v", variant, err)
			}
		}
		if refused == 0 {
			t.Errorf("%s: no damage was noticed", variant)
		}
	}
}

func TestEachTypeKeepsItsValue(t *testing.T) {
	for variant, want := range map[string][]string{
		"types": {
			`{"flag":true,"small":-3,"u32":4294967295,"u64":18446744073709551615,"real":0.1,"price":"-12.50","blob":"/w==","day":"1969-12-31",` +
				`"clock":"01:02:03.004","at":"1969-12-31T23:59:58.123Z","wall":"1969-12-31T23:59:58.123","tags":["a",null,"b"],` +
				`"grid":[{"element":[1,2]},{"element":[3]}],"lines":[{"sku":"x","sizes":[1,2]},{"sku":"y"}]}`,
			`{"flag":false,"small":0,"blob":""}`,
			`{"lines":[{"sizes":[3]}]}`,
		},
		"int96": {`{"price":"-12.50","at":"1969-12-31T23:59:58.123Z"}`, `{}`, `{}`},
	} {
		f, err := Open(from(load(t, variant)))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		var row tape.Tape
		err = f.Each(func(string) bool { return true }, &row, func() bool {
			got = append(got, string(row.AppendJSON(nil, tape.Root, f.Type, math.MaxInt)))
			return true
		})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", variant, err, diff)
		}
	}
}
