package schemas

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// blindness answers a request in the registry's place, or returns the status 0.
type blindness func(path string) (status int, body string)

func emptyReplica(path string) (int, string) {
	switch {
	case strings.HasPrefix(path, "/schemas/"):
		return http.StatusNotFound, `{"error_code":40403}`
	case strings.HasPrefix(path, "/subjects/"):
		return http.StatusNotFound, `{"error_code":40401}`
	case path == "/subjects":
		return http.StatusOK, `[]`
	}
	return 0, ""
}

func withoutRead(path string) (int, string) {
	if strings.HasPrefix(path, "/subjects/") {
		return http.StatusForbidden, `{"error_code":403}`
	}
	return emptyReplica(path)
}

// lacking is a registry that serves all but one id, as a stale replica does, or one that denies a single subject.
func lacking(id int) blindness {
	return func(path string) (int, string) {
		if path == fmt.Sprint("/schemas/ids/", id) {
			return emptyReplica(path)
		}
		return 0, ""
	}
}

// registryBehind returns a pipeline's key for the registry behind a proxy, which is blind while the pointer is set.
func (w *world) registryBehind(blind *atomic.Pointer[blindness]) string {
	target, err := url.Parse(w.box.Endpoints().Registry)
	w.must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(to http.ResponseWriter, r *http.Request) {
		if answer := blind.Load(); answer != nil {
			if status, body := (*answer)(r.URL.Path); status != 0 {
				http.Error(to, body, status)
				return
			}
		}
		proxy.ServeHTTP(to, r)
	}))
	w.Cleanup(server.Close)
	return fmt.Sprintf("registry: {url: %q}", server.URL)
}

// awaitHoldOrCommit returns the remedy of the pod's hold, or nothing if it commits more than it had.
func (w *world) awaitHoldOrCommit(p *pod, committed int) (remedy string) {
	w.Helper()
	w.await("a hold", func() bool {
		for _, trouble := range p.status().Troubles {
			remedy += trouble.Remedy
		}
		return remedy != "" || w.committed("events", "events") > committed
	})
	return remedy
}

func TestARegistryThatShowsNothingMakesNoRecordBad(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		format  format
		blind   blindness
		warm    bool
		records int
	}{
		"empty at a cold start":          {avro, emptyReplica, false, 60},
		"empty, and one record":          {jsonSchema, emptyReplica, false, 1},
		"empty when a new version comes": {protobuf, emptyReplica, true, 1},
		"without Read":                   {avro, withoutRead, false, 1},
		"stale, and a backlog":           {jsonSchema, lacking(2), true, 60},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			var blind atomic.Pointer[blindness]
			w.createTopic("events")
			p := w.start(events(c.format, w.registryBehind(&blind), ""))
			var before []string
			if c.warm {
				before = []string{`{"id":100}`}
				w.produce(c.format, event(id), before...)
				w.catchUp()
			}
			blind.Store(&c.blind)
			lines := numbered(`{"id":%d,"note":"a"}`, 1, 1+c.records)
			w.produce(c.format, event(id, text.called("note")), lines...)
			remedy := w.awaitHoldOrCommit(p, len(before))
			w.expectLetters()
			w.expectMentions(remedy, "Read")

			blind.Store(nil)
			w.catchUp()
			w.expectRows("events", slices.Concat(before, lines)...)
			w.expectLetters()
		})
	}
}

func TestARecordWithAMadeUpIDIsADeadLetterEvenAsTheFirst(t *testing.T) {
	in(t, everyFormat, func(w *world, f format) {
		values := w.encode(f, event(id), `{"id":1}`, `{"id":2}`)
		stray := slices.Concat(f.frame(byID(77)), w.bare(f, event(id), `{"id":3}`)[0])
		w.sendRecords("events", &kgo.Record{Value: stray}, &kgo.Record{Value: values[0]}, &kgo.Record{Value: values[1]})
		w.start(events(f, "", ""))
		w.catchUp()
		w.send("events", slices.Concat(byID(78), stray[len(byID(77)):]))
		w.catchUp()
		w.expectRows("events", `{"id":1}`, `{"id":2}`)
		w.expectLetters("no schema with the record's id", "no schema with the record's id")
	})
}

func TestALoneUnknownIDIsADeadLetterOnceTheTopicsSubjectIsServed(t *testing.T) {
	w := newWorld(t)
	w.send("events", append(byID(77), 0))
	p := w.start(events(avro, "", ""))
	w.expectMentions(w.awaitHoldOrCommit(p, 0), "register", "events-value")
	w.registerAs("events-value", avro, event(id))
	w.catchUp()
	w.expectLetters("no schema with the record's id")
}
