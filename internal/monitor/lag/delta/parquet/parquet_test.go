package parquet

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The files are Arrow's, from test/spark/parquet_variants.py. Spark's own are read by the package above.
var variants = []string{"plain", "snappy-row-groups", "gzip-small-pages", "zstd-v2-pages", "lz4-delta"}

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
	ids, idErr := f.Strings("metaData/id")
	keys, keyErr := f.Strings("metaData/configuration/*/key")
	values, valueErr := f.Strings("metaData/configuration/*/value")
	found := map[string]string{"id": ids[2100]}
	for place, value := range values {
		found[keys[place]] = value
	}
	return found, errors.Join(idErr, keyErr, valueErr)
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
	if _, err := metadata(from(load(t, "brotli"))); !errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), "BROTLI") {
		t.Errorf("a codec that is not read: got %v", err)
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
			if _, err := metadata(from(damaged)); errors.Is(err, ErrUnreadable) {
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
