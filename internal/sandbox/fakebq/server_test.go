package fakebq_test

// How the server behaves as BigQuery is in test/conformance. This covers the rest.

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) {
	// OpenCensus, which the fake of Cloud Storage brings in, starts this goroutine as soon as it is imported.
	goleak.VerifyTestMain(offline.Guard(m), goleak.IgnoreTopFunction("go.opencensus.io/stats/view.(*worker).start"))
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func says(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error that says %q", err, want)
	}
}

func start(tb testing.TB, dir string) *fakebq.Server {
	tb.Helper()
	s, err := fakebq.Start(fakebq.Options{Dir: dir})
	must(tb, err)
	tb.Cleanup(func() { must(tb, s.Close()) })
	return s
}

// post sends a gzipped body, with the real method in a header.
func post(tb testing.TB, s *fakebq.Server, method, path, body string) (status int, answer string) {
	tb.Helper()
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err := io.WriteString(zipper, body)
	must(tb, err)
	must(tb, zipper.Close())
	request, err := http.NewRequestWithContext(tb.Context(), http.MethodPost, "http://"+s.HTTPAddr()+"/bigquery/v2/projects/p"+path, &zipped)
	must(tb, err)
	request.Header.Set("Content-Encoding", "gzip")
	request.Header.Set("X-HTTP-Method-Override", method)
	response, err := http.DefaultClient.Do(request)
	must(tb, err)
	defer response.Body.Close()
	read, err := io.ReadAll(response.Body)
	must(tb, err)
	return response.StatusCode, string(read)
}

func createTable(tb testing.TB, s *fakebq.Server, name, fields string) {
	tb.Helper()
	post(tb, s, "POST", "/datasets", `{"datasetReference": {"datasetId": "d"}}`)
	body := fmt.Sprintf(`{"tableReference": {"projectId": "p", "datasetId": "d", "tableId": %q}, "schema": {"fields": [%s]}}`, name, fields)
	if status, answer := post(tb, s, "POST", "/datasets/d/tables", body); status != http.StatusOK {
		tb.Fatal(answer)
	}
}

func TestOnlyLoopbackAddressesAreAccepted(t *testing.T) {
	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0", "example.invalid:0"} {
		_, err := fakebq.Start(fakebq.Options{Dir: t.TempDir(), GRPCAddr: addr})
		says(t, err, "loopback only")
	}
}

func TestAFolderServesOneServerAtATime(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b?c#d%20")
	first := start(t, dir)
	_, err := fakebq.Start(fakebq.Options{Dir: dir})
	says(t, err, "another sandbox")
	must(t, first.Close())
	start(t, dir)
}

func TestAFolderOfAnotherFormatOrNoneIsRefused(t *testing.T) {
	dir := t.TempDir()
	_, err := fakebq.Query(t.Context(), dir, "select 1")
	says(t, err, "holds no BigQuery data")

	must(t, start(t, dir).Close())
	db, err := sql.Open("sqlite", filepath.Join(dir, "bigquery.db"))
	must(t, err)
	_, err = db.ExecContext(t.Context(), "PRAGMA user_version = 99")
	must(t, err)
	must(t, db.Close())
	_, err = fakebq.Start(fakebq.Options{Dir: dir})
	says(t, err, "format 99")
	_, err = fakebq.Query(t.Context(), dir, "select 1")
	says(t, err, "format 99")
}

func TestRESTTakesGzipAndMethodOverridesAndNamesWhatItLacks(t *testing.T) {
	s := start(t, t.TempDir())
	createTable(t, s, "t", `{"name": "n", "type": "numeric", "precision": 5, "scale": "2"}`)
	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"PATCH", "/datasets/d/tables/t", `{"description": "patched"}`, 200, `"description":"patched"`},
		{"PATCH", "/datasets/d/tables/t", `{"description": null}`, 200, `"location":"US","creationTime"`},
		{"PATCH", "/datasets/d/tables/t", `{"schema": {"fields": [null]}}`, 400, "is null"},
		{"PATCH", "/datasets/d/tables/t", `{`, 400, "Invalid JSON"},
		{"GET", "/datasets/d/tables/t/data?maxResults=-1", "", 400, "maxResults"},
		{"POST", "/jobs/j/delete", "{}", 501, "does not serve POST /bigquery/v2/projects/p/jobs/j/delete"},
	} {
		if status, answer := post(t, s, c.method, c.path, c.body); status != c.status || !strings.Contains(answer, c.want) {
			t.Errorf("%s %s %s: got %d %s, want %d with %s", c.method, c.path, c.body, status, answer, c.status, c.want)
		}
	}
}
