package table_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

func TestAParameterComesBackAsItWasSent(t *testing.T) {
	w := newWorld(t, worker.Config{})
	type pair struct {
		Name  string
		Sizes []int
	}
	at := time.Date(1969, 12, 31, 23, 59, 59, 999999000, time.UTC)
	for _, c := range []struct{ sent, want any }{
		{"", ""}, {"'; DROP TABLE t --", "'; DROP TABLE t --"}, {false, false}, {int32(-7), int64(-7)},
		{[]byte{}, []byte{}}, {[]byte{0, 255}, []byte{0, 255}}, {at.In(time.FixedZone("", 3600)), at},
		{[]string{}, []any{}}, {[]pair{{"a", []int{1, 2}}, {}}, []any{[]any{"a", []any{int64(1), int64(2)}}, []any{"", []any{}}}},
	} {
		var got []any
		err := w.client.Query(t.Context(), "p", "SELECT @v, NULL", map[string]any{"v": c.sent}, func(row []any) error {
			got = append(got, row...)
			return nil
		})
		if diff := cmp.Diff([]any{c.want, nil}, got); err != nil || diff != "" {
			t.Errorf("%#v: %v\n%s", c.sent, err, diff)
		}
	}
}

func TestAFailedPageIsFetchedAgainAndNoRowComesTwice(t *testing.T) {
	w := newWorld(t, worker.Config{})
	const count = 25_000
	if err := w.prepare("t").Stream.Write(t.Context(), rows(count, "")); err != nil {
		t.Fatal(err)
	}
	w.server.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallGetQueryResults, Skip: 1, Times: 1, Code: codes.Unavailable}}})
	var next int64
	err := w.client.Query(t.Context(), "p", "SELECT id FROM `p.d.t` ORDER BY id", nil, func(row []any) error {
		next++
		if row[0] != next-1 {
			return errors.New("a row is out of place")
		}
		return nil
	})
	if failures := w.server.Stats().InjectedFailures; err != nil || next != count || failures != 1 {
		t.Errorf("%d rows past %d failures: %v", next, failures, err)
	}
}

func TestAJobThatFailsInPassingIsRunAnew(t *testing.T) {
	w := newWorld(t, worker.Config{})
	for i, reason := range []string{"jobBackendError", "jobInternalError", "jobRateLimitExceeded"} {
		w.server.SetFaults(fakebq.Faults{QueryPolls: 1, Failures: []fakebq.Failure{{Call: fakebq.CallGetQueryResults, Times: 1, Code: codes.InvalidArgument, Reason: reason}}})
		read := 0
		err := w.client.Query(t.Context(), "p", "SELECT 1", nil, func([]any) error { read++; return nil })
		if jobs := w.server.Stats().Queries; err != nil || read != 1 || jobs != int64(2*i+2) {
			t.Errorf("%s: %d rows after %d jobs: %v", reason, read, jobs, err)
		}
	}
}

func TestAResultThatIsCutShortIsAnError(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"jobComplete": true, "totalRows": "2", "schema": {"fields": [{"name": "n", "type": "INTEGER"}]}, "rows": [{"f": [{"v": "1"}]}]}`)
	}))
	defer server.Close()
	client, err := table.Open(table.Config{EmulatorHTTP: server.Listener.Addr().String(), EmulatorGRPC: server.Listener.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.Query(t.Context(), "p", "SELECT n", nil, func([]any) error { return nil }); err == nil || !strings.Contains(err.Error(), "1 of its 2 rows") {
		t.Errorf("got %v", err)
	}
}

func TestAQuerysErrorsAreClassed(t *testing.T) {
	w := newWorld(t, worker.Config{})
	stop := errors.New("stop")
	query := func(sql string) error {
		return w.client.Query(t.Context(), "p", sql, nil, func([]any) error { return stop })
	}
	if err := query("SELECT 1"); !errors.Is(err, stop) {
		t.Errorf("the caller's error became %v", err)
	}
	w.server.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.TablesGetData, Table: "secret"}}})
	for sql, want := range map[string]fault.ID{
		"SELECT nothing": fault.RequestRefused, "SELECT 1 FROM d.absent": fault.NotFound, "SELECT 1 FROM d.secret": fault.PermissionDenied,
	} {
		if got := fault.Of(query(sql)); got.ID != want || got.Class != fault.NeedsPerson {
			t.Errorf("%s: got %s, %v; want %s", sql, got.ID, got, want)
		}
	}
}

func TestANameThatCouldLeaveItsQuotesIsRefused(t *testing.T) {
	for _, name := range []string{"a` --", `a\`, "a\nb", "a.b"} {
		if quoted, err := named(name).SQL(); err == nil {
			t.Errorf("%q became %s", name, quoted)
		}
	}
	if quoted, err := (table.Name{Project: "example.com:my-project", Dataset: "d", Table: "order lines"}).SQL(); quoted != "`example.com:my-project.d.order lines`" {
		t.Errorf("got %s, %v", quoted, err)
	}
}
