package delta

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/fault"
)

// synthetic is a store that lists as S3 does, makes up its files' contents, and counts requests.
type synthetic struct {
	bucket.Bucket
	// names are sorted, by folder.
	names    map[string][]string
	content  func(name string) string
	requests int
}

func (s *synthetic) Names(_ context.Context, folder, after string) ([]string, bool, error) {
	s.requests++
	names := s.names[folder]
	names = names[sort.Search(len(names), func(i int) bool { return names[i] > after }):]
	return names[:min(len(names), bucket.PageSize)], len(names) > bucket.PageSize, nil
}

func (s *synthetic) Get(_ context.Context, key string, read func(io.Reader) error) error {
	s.requests++
	folder, name, _ := strings.Cut(key, "/")
	if _, exists := slices.BinarySearch(s.names[folder], name); !exists {
		return fault.Hold(fault.NotFound, fs.ErrNotExist, "")
	}
	return read(strings.NewReader(s.content(name)))
}

func (s *synthetic) Stat(ctx context.Context, key string) (bucket.Attributes, error) {
	return bucket.Attributes{}, s.Get(ctx, key, func(io.Reader) error { return nil })
}

// syntheticTable has a commit a second up to noon, each with a .crc file. A negative hint is none.
func syntheticTable(oldest, head, hint int64) *synthetic {
	var names []string
	for version := oldest; version <= head; version++ {
		digits := fmt.Sprintf("%020d", version)
		names = append(names, digits+".crc", digits+".json")
	}
	if hint >= 0 {
		names = append(names, "_last_checkpoint")
	}
	return &synthetic{names: map[string][]string{logFolder: append(names, "_sidecars/")}, content: func(name string) string {
		digits, suffix, _ := strings.Cut(name, ".")
		version, _ := strconv.ParseInt(digits, 10, 64)
		return map[string]string{
			"":     fmt.Sprintf(`{"version":%d}`, hint),
			"crc":  `{"metadata":{"id":"a"}}`,
			"json": ago(time.Duration(head-version)*time.Second) + add,
		}[suffix]
	}}
}

// syntheticCheckpoint keeps every stride'th batch up to last, which ended before version next.
func syntheticCheckpoint(first, last, stride, next int64) *synthetic {
	names := []string{".0.crc"}
	for batch := last; batch >= first; batch -= stride {
		names = append(names, strconv.FormatInt(batch, 10))
	}
	slices.Sort(names)
	return &synthetic{names: map[string][]string{"commits": names, "offsets": names}, content: func(name string) string {
		if name != strconv.FormatInt(last, 10) {
			return "an earlier batch"
		}
		return "v1\n{}\n" + at("a", next, -1)
	}}
}

func TestRequestsHardlyGrowWithTheLog(t *testing.T) {
	t.Parallel()
	const head = 99_999
	short := syntheticTable(0, 99, 90)
	long := syntheticTable(0, head, head-9)
	for _, c := range []struct {
		name         string
		table        *synthetic
		first, last  int64
		next, behind int64
		mostRequests int
	}{
		{"100 commits, caught up", short, 0, 99, 100, 0, 7},
		{"100 commits, far behind", short, 0, 99, 1, 99, 8},
		{"100,000 commits, caught up", long, head - 99, head, head + 1, 0, 7},
		{"100,000 commits, far behind", long, head - 99, head, 1, head, 8},
		{"and 100,000 batches kept", long, 0, head, 1, head, 14},
		{"and no _last_checkpoint", syntheticTable(0, head, -1), head - 99, head, 1, head, 13},
	} {
		checkpoint := syntheticCheckpoint(c.first, c.last, 1, c.next)
		c.table.requests = 0
		stream := Stream{checkpoint: place{Bucket: checkpoint}, tables: []place{{Bucket: c.table}}, now: func() time.Time { return noon }}
		r, err := stream.Read(t.Context())
		must(t, err)
		if s := r.Sources[0]; *r.Batch != c.last || *s.VersionsBehind != c.behind || *s.LagSeconds != float64(max(0, c.behind-1)) {
			t.Errorf("%s: got batch %d, %s", c.name, *r.Batch, figures(r))
		}
		requests := checkpoint.requests + c.table.requests
		t.Logf("%s: %d requests", c.name, requests)
		if requests > c.mostRequests {
			t.Errorf("%s: want at most %d", c.name, c.mostRequests)
		}
	}
}

func TestSearchesFindTheHighest(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 7))
	// Pages end, and names gain a digit, near these.
	edges := []int64{0, 499, 999, 1499, 2899, 9999, 10_999}
	for i := range 84 {
		last := max(0, edges[i%len(edges)]+random.Int64N(7)-3)
		if i%3 == 0 {
			last = random.Int64N(12_000)
		}
		first := random.Int64N(last+1) * int64(i%2)

		table := table{place: place{Bucket: syntheticTable(first, last, -1)}}
		must(t, table.findHead(t.Context(), 0))
		if table.head != last || highestCommit(table.newest, -1) != last {
			t.Errorf("versions %d to %d: got the head %d", first, last, table.head)
		}
		// Spark's asynchronous progress tracking writes only some batches.
		stride := []int64{1, 1, 7, 130}[random.IntN(4)]
		got, err := lastBatch(t.Context(), place{Bucket: syntheticCheckpoint(first*stride, last*stride, stride, 0)}, "commits")
		must(t, err)
		if got != last*stride {
			t.Errorf("every %d batches from %d to %d: got %d", stride, first*stride, last*stride, got)
		}
	}
}
