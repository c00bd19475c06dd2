package results

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/support/logging"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

var epoch = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

func result(kind results.Kind, id string, minute int, value string) results.Result {
	return results.Result{ID: id, Kind: kind, Name: "c", Time: epoch.Add(time.Duration(minute) * time.Minute), Value: json.RawMessage(value)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// world is a sandbox, and a folder for configs.
type world struct {
	*testing.T
	dir string
	box *sandbox.Sandbox
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, dir: t.TempDir()}
	var err error
	w.box, err = sandbox.Start(sandbox.Options{Dir: filepath.Join(w.dir, "box"), FreePorts: true, Fleeting: true})
	must(t, err)
	t.Cleanup(func() { must(t, w.box.Close()) })
	return w
}

func (w *world) write(name, content string) {
	must(w.T, os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600))
}

// text is a buffer that is read while it is written.
type text struct {
	mu      sync.Mutex
	content strings.Builder
}

func (t *text) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.content.Write(p)
}

func (t *text) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.content.String()
}

// pod is a service with a pipeline and a check that are both named c.
type pod struct {
	*results.Hub
	t       *testing.T
	config  *config.Config
	service *service.Service
	api     http.Handler
	log     *text
	stop    func()
}

// newPod takes the entries of results, and more keys for the check.
func (w *world) newPod(destinations, checkKeys string) *pod {
	w.Helper()
	e := w.box.Endpoints()
	c, err := config.Parse(filepath.Join(w.dir, "weir.yaml"), fmt.Appendf(nil, `
pipelines: [{name: c, topic_pattern: ".*", format: json, outputs: [{table: "{topic}"}]}]
checks: [{name: c, window: 1m, sql: {source: {topic: in, format: json}, query: select count(*) as n from source}, %s}]
results: [%s]
`, checkKeys, destinations), config.Options{Sandbox: &config.Sandbox{Kafka: e.Kafka, BigQueryHTTP: e.BigQueryHTTP, BigQueryGRPC: e.BigQueryGRPC, Registry: e.Registry}})
	must(w.T, err)
	p := &pod{t: w.T, config: c, log: &text{}}
	p.service, err = service.New(w.Context(), c, service.Options{Log: logging.New(p.log, "warn", "text")})
	must(w.T, err)
	p.Hub = p.service.Results()
	p.api = api.Handler("test", p.service)
	return p
}

// start runs only the pod's hub, so that it has no results but the test's.
func (w *world) start(destinations, checkKeys string) *pod {
	w.Helper()
	p := w.newPod(destinations, checkKeys)
	p.run(p.Run)
	return p
}

func (p *pod) run(run func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	p.stop = func() {
		cancel()
		running.Wait()
	}
	p.t.Cleanup(p.stop)
}

func (p *pod) deliver(all ...results.Result) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	defer cancel()
	must(p.t, p.Deliver(ctx, all...))
}

func (p *pod) get(path string) (code int, body string) {
	recorder := httptest.NewRecorder()
	p.api.ServeHTTP(recorder, httptest.NewRequestWithContext(p.t.Context(), http.MethodGet, path, nil))
	content, _ := io.ReadAll(recorder.Body)
	return recorder.Code, string(content)
}

func (p *pod) getJSON(path string, into any) {
	p.t.Helper()
	code, body := p.get(path)
	if code != http.StatusOK {
		p.t.Fatalf("%s gives %d: %s", path, code, body)
	}
	must(p.t, json.Unmarshal([]byte(body), into))
}

// first is the status of the first destination, as the API gives it.
func (p *pod) first() results.Status {
	p.t.Helper()
	var answer struct{ Destinations []results.Status }
	p.getJSON("/api/v1/results", &answer)
	return answer.Destinations[0]
}

func (p *pod) wantMetrics(lines ...string) {
	p.t.Helper()
	_, metrics := p.get("/metrics")
	for _, line := range lines {
		line = strings.Replace(line, "{", fmt.Sprintf("{destination=%q", p.first().Destination), 1)
		if !strings.Contains(metrics, "\nweir_results_"+line+"\n") {
			p.t.Errorf("the metrics lack %s", line)
		}
	}
}
