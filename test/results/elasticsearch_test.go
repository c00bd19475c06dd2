package results

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/tool/validate"
)

func (w *world) serve(handler http.Handler) (entry string) {
	server := httptest.NewServer(handler)
	w.Cleanup(server.Close)
	return fmt.Sprintf("{elasticsearch: {url: %q}}", server.URL)
}

func TestElasticsearchItemsFareEachByItself(t *testing.T) {
	w := newWorld(t)
	fake := newElasticsearch(t)
	busy := map[string]int{"busy": 2, "stale": 1}
	fake.largest = 4000
	fake.judge = func(source string) (int, string) {
		for word, times := range busy {
			if times > 0 && strings.Contains(source, word) {
				busy[word]--
				return http.StatusTooManyRequests, "es_rejected_execution_exception"
			}
		}
		if strings.Contains(source, "hunter2") || strings.Contains(source, `"value":{"v":{`) {
			return http.StatusBadRequest, "document_parsing_exception"
		}
		return 0, ""
	}
	p := w.newPod(w.serve(fake), "")
	// They are published before the hub runs, so that they share a request.
	p.Publish(result(results.Check, "a", 0, `{"v":"stale"}`), result(results.Check, "a", 0, `{"v":"fresh"}`), result(results.Check, "b", 0, `{"v":"busy"}`),
		result(results.Check, "huge", 0, `{"v":"`+strings.Repeat("x", 4000)+`"}`), result(results.Check, "clash", 0, `{"v":"hunter2"}`),
		result(results.Check, "c", 0, `{"v":{}}`), result(results.Check, "d", 0, `{"v":{}}`), result(results.Check, "d", 0, `{"v":1}`))
	p.run(p.Run)
	longID := strings.Repeat("i", 600)
	p.deliver(result(results.Miss, longID, 0, `{}`))
	want := []string{
		`1 check weir-check-c c a 1772359200000 {"v":"fresh"}`, `1 check weir-check-c c b 1772359200000 {"v":"busy"}`,
		`1 check weir-check-c c c 1772359200000 {"unindexed":{"v":{}}}`, `1 check weir-check-c c d 1772359200000 {"v":1}`,
		`1 miss weir-check-c c ` + longID + ` 1772359200000 {}`,
	}
	await(t, "all but the refused", func() bool { return p.first().QueuedBytes == 0 })
	if got := summaries(t, fake.documents()); !slices.Equal(got, want) {
		t.Errorf("it holds %q", got)
	}
	_, status := p.get("/api/v1/results")
	if s := p.first(); s.Refused != 2 || s.Errors != 2 || s.LastRefusal.Remedy == "" || strings.Contains(status+p.log.String(), "hunter2") {
		t.Errorf("the status is %s, and the log has\n%s", status, p.log)
	}

	fake.locked(func() { clear(fake.indices) })
	p.deliver(result(results.Check, "after", 0, `{}`))
	if len(fake.documents()) != 1 {
		t.Error("a deleted index was not made again")
	}
}

func TestAnIndexThatTakesNoDocumentLosesNoResult(t *testing.T) {
	w := newWorld(t)
	fake := newElasticsearch(t)
	fake.judge = func(string) (int, string) { return http.StatusBadRequest, "illegal_argument_exception" } // as a data stream answers
	p := w.start(w.serve(fake), "")
	p.Publish(result(results.Check, "a", 0, `{"v":1}`))
	await(t, "the hold", func() bool { return p.first().Errors+p.first().Refused > 0 })
	fake.locked(func() { fake.judge = nil })
	await(t, "the queue to empty", func() bool { return p.first().QueuedBytes == 0 })
	got := summaries(t, fake.documents())
	want := []string{`1 check weir-check-c c a 1772359200000 {"v":1}`}
	if !slices.Equal(got, want) {
		t.Errorf("it holds %q", got)
	}
}

func TestElasticsearchOverTLSWithSecretsThatChange(t *testing.T) {
	t.Parallel()
	for keys, header := range map[string]string{"username: weir, password_file: secret": "Basic d2VpcjpyaWdodA==", "api_key_file: secret": "ApiKey right"} {
		t.Run(header[:5], func(t *testing.T) {
			w := newWorld(t)
			fake := newElasticsearch(t)
			fake.authorization = header
			server := httptest.NewUnstartedServer(fake)
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			server.StartTLS()
			t.Cleanup(server.Close)
			w.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
			w.write("secret", "hunter2\n")
			entry := fmt.Sprintf("{elasticsearch: {url: %q, %s", server.URL, keys)
			if got := validate.ReachResults(t.Context(), w.newPod(entry+"}}", "").config)[0]; !strings.Contains(got.Detail, "check elasticsearch.tls") {
				t.Errorf("without the CA, validate finds %+v", got)
			}
			p := w.start(entry+", tls: {ca_file: ca.pem}}}", "")
			if got := validate.ReachResults(t.Context(), p.config)[0]; !strings.Contains(got.Detail, "401") || strings.Contains(got.Detail, "hunter2") {
				t.Errorf("with the wrong secret, validate finds %+v", got)
			}
			w.write("secret", "right\n")
			p.deliver(result(results.Check, "a", 0, `{}`))
			if len(fake.documents()) != 1 {
				t.Error("the result did not arrive")
			}
		})
	}
}

func TestAServerThatIsNotElasticsearchIsNeverTakenForIt(t *testing.T) {
	w := newWorld(t)
	var followed atomic.Bool
	for _, handler := range []http.HandlerFunc{
		func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") },
		func(w http.ResponseWriter, r *http.Request) {
			followed.CompareAndSwap(false, r.URL.Path == "/login")
			http.Redirect(w, r, "/login", http.StatusFound)
		},
	} {
		p := w.newPod(w.serve(handler), "")
		if got := validate.ReachResults(t.Context(), p.config)[0]; !strings.Contains(got.Detail, "check that elasticsearch.url") || followed.Load() {
			t.Errorf("validate finds %+v", got)
		}
	}
}
