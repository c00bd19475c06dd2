package lake

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/monitor/lag/delta"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

// recorded is what real Spark wrote.
const recorded = "../../internal/monitor/lag/delta/testdata/spark"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCloudStorage(t *testing.T) {
	fake, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true})
	must(t, err)
	fake.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "lake"})
	s := serve(t, "gs", fake.HTTPHandler())
	s.batches = 20 // the fake's cost grows with the square of its objects
	s.put = func(key string, content []byte) error {
		fake.CreateObject(fakestorage.Object{ObjectAttrs: fakestorage.ObjectAttrs{BucketName: "lake", Name: key}, Content: content})
		return nil
	}
	s.check(t)
}

// store is a bucket named lake, behind a server that counts what is asked of it.
type store struct {
	root             bucket.Location
	put              func(key string, content []byte) error
	requests, ranges atomic.Int64
	denied           atomic.Bool
	// batches is how many the long checkpoint keeps.
	batches int
}

func serve(t *testing.T, scheme string, handler http.Handler) *store {
	s := &store{batches: bucket.PageSize + 10}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if r.Header.Get("Range") != "" && strings.HasSuffix(r.URL.Path, ".parquet") {
			s.ranges.Add(1)
		}
		if s.denied.Load() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.root = bucket.Location{Scheme: scheme, Bucket: "lake", Endpoint: server.URL, Local: true}
	return s
}

func (s *store) fill(t *testing.T, objects map[string]string) {
	t.Helper()
	var puts errgroup.Group
	puts.SetLimit(8)
	for key, content := range objects {
		puts.Go(func() error { return s.put(key, []byte(content)) })
	}
	must(t, puts.Wait())
}

// read takes a reading of a checkpoint and its tables, which lie under root.
func read(t *testing.T, root bucket.Location, folders ...string) (delta.Reading, error) {
	var locations []bucket.Location
	for _, folder := range folders {
		l := root
		l.Prefix += folder
		locations = append(locations, l)
	}
	stream := delta.Open(locations[0], locations[1:]...)
	defer stream.Close()
	return stream.Read(t.Context())
}

func (s *store) check(t *testing.T) {
	t.Run("listings of several pages", s.checkLongListings)
	t.Run("Spark's files read as they do on disk", s.checkRecorded)
	t.Run("a denial is not taken for an empty folder", func(t *testing.T) {
		s.denied.Store(true)
		defer s.denied.Store(false)
		if _, err := read(t, s.root, "long/checkpoint", "long/table"); err == nil || fault.Of(err).ID != fault.PermissionDenied {
			t.Errorf("got %v", err)
		}
	})
	t.Run("a wrong path", func(t *testing.T) {
		if _, err := read(t, s.root, "nothing"); err == nil || !strings.Contains(err.Error(), "is not a Spark checkpoint") {
			t.Errorf("got %v", err)
		}
	})
}

func (s *store) checkRecorded(t *testing.T) {
	folders := []string{"checkpoints/several-sources", "tables/orders", "tables/multi-part", "tables/v2-json", "tables/v2-parquet"}
	objects := map[string]string{}
	disk := os.DirFS(recorded)
	for _, folder := range folders {
		must(t, fs.WalkDir(disk, folder, func(key string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(disk, key)
			objects["our data/"+key] = string(content)
			return err
		}))
	}
	s.fill(t, objects)

	want, err := read(t, bucket.Location{Scheme: "file", Prefix: recorded + "/"}, folders...)
	must(t, err)
	root := s.root
	root.Prefix = "our data/"
	got, err := read(t, root, folders...)
	must(t, err)
	ofPlaceOrClock := cmp.Options{
		cmpopts.IgnoreFields(delta.Reading{}, "Checkpoint"), cmpopts.IgnoreFields(delta.Source{}, "Table"), cmpopts.EquateApprox(0, 600),
	}
	if diff := cmp.Diff(want, got, ofPlaceOrClock); diff != "" || len(got.Sources) != 4 {
		t.Errorf("%d sources:\n%s", len(got.Sources), diff)
	}
	if s.ranges.Load() == 0 {
		t.Error("no Parquet file was read by range")
	}
}

func (s *store) checkLongListings(t *testing.T) {
	// Files that a reading should not need are empty.
	const head, lastBatch, next = bucket.PageSize + 10, 9990, 40
	objects := map[string]string{}
	commit := func(version int) string { return fmt.Sprintf("long/table/_delta_log/%020d.json", version) }
	for version := range head + 1 {
		objects[commit(version)] = ""
	}
	for batch := lastBatch - s.batches + 1; batch <= lastBatch; batch++ {
		objects[fmt.Sprint("long/checkpoint/commits/", batch)] = ""
	}
	objects["long/checkpoint/commits/.9991.tmp"] = ""
	objects["long/table/_delta_log/_staged_commits/00000000000000002000.json"] = ""
	objects[fmt.Sprintf("long/table/_delta_log/%020d.crc", head)] = `{"metadata":{"id":"a"}}`
	objects[commit(next)] = `{"commitInfo":{"timestamp":1700000000000}}` + "\n" + `{"add":{"dataChange":true}}`
	objects[fmt.Sprint("long/checkpoint/offsets/", lastBatch)] = fmt.Sprintf("v1\n{}\n"+`{"sourceVersion":1,"reservoirId":"a","reservoirVersion":%d,"index":-1}`, next)
	s.fill(t, objects)

	s.requests.Store(0)
	r, err := read(t, s.root, "long/checkpoint", "long/table")
	must(t, err)
	source := r.Sources[0]
	if *r.Batch != lastBatch || *source.VersionsBehind != head-next+1 || source.OldestUnread.UnixMilli() != 1700000000000 {
		t.Errorf("got batch %d, %d versions behind since %s", *r.Batch, *source.VersionsBehind, source.OldestUnread)
	}
	if idle := *source.ProducerIdleSeconds; idle > time.Hour.Seconds() {
		t.Errorf("the head has only its modification time, which gave %.0f s idle", idle)
	}
	t.Logf("%d requests", s.requests.Load())
	if s.requests.Load() > 20 {
		t.Error("want at most 20")
	}
}
