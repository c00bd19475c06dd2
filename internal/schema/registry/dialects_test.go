package registry

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/fault"
)

// answering serves bodies by path and query. To the rest it says that there is no such schema.
func answering(t *testing.T, bodies map[string]string) *Client {
	return connect(t, Config{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, known := bodies[r.URL.RequestURI()]; known {
			fmt.Fprint(w, body)
		} else {
			http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
		}
	})})
}

func TestAnIDAndItsReferencesAreReadInTheContextOfItsSubject(t *testing.T) {
	const references = `"references":[{"name":"a","subject":"a","version":1},{"name":"b","subject":":.shared:b","version":1}]`
	client := answering(t, map[string]string{
		"/schemas/ids/1":                               `{"schema":"default"}`,
		"/schemas/ids/1?subject=home-value":            `{"subject":"home-value","schema":"default"}`,
		"/schemas/ids/1?subject=linked-value":          `{"subject":":.eu:linked-value","schema":"eu",` + references + `}`,
		"/subjects/a/versions/1?deleted=true":          `{"subject":"a","schema":"default a"}`,
		"/subjects/:.eu:a/versions/1?deleted=true":     `{"subject":":.eu:a","schema":"eu a"}`,
		"/subjects/:.shared:b/versions/1?deleted=true": `{"subject":":.shared:b","schema":"shared b"}`,
	})
	get := func(subject string) *Schema {
		schema, err := client.byID(t.Context(), 1, subject)
		if err != nil {
			t.Fatalf("%s: %v", subject, err)
		}
		return schema
	}
	home := get("home-value")
	linked := get("linked-value")
	if got := fmt.Sprintf("%s, %s %v", home.Text, linked.Text, linked.References); got != "default, eu [{a eu a :.eu:a} {b shared b :.shared:b}]" {
		t.Errorf("got %s", got)
	}
	if other := get("named-by-its-record-value"); other != home {
		t.Errorf("under a subject that the registry lacks: got %+v, want the schema that is known", other)
	}
}

func TestApicuriosCodeForADeletedIDIsTheRecordsFault(t *testing.T) {
	client := connect(t, Config{URL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error_code":40401,"message":"Subject not found."}`, http.StatusNotFound)
	})})
	clock := stopClock(&client.misses)
	_, err := client.byID(t.Context(), 7, "t-value")
	wantFault(t, err, fault.Passing, fault.Propagating, "")
	clock.pass(grace)
	_, err = client.byID(t.Context(), 7, "t-value")
	wantFault(t, err, fault.BadRecord, fault.Undecodable, "no schema")
}

func TestKarapaceBlamesNoRecordWhileItReadsItsSchemas(t *testing.T) {
	for name, c := range map[string]struct {
		status int
		health string
		waits  bool
	}{
		"starting":     {http.StatusOK, `{"status":{"schema_registry_ready":false},"healthy":true}`, true},
		"cut off":      {http.StatusServiceUnavailable, `"Service Unavailable"`, true},
		"ready":        {http.StatusOK, `{"status":{"schema_registry_ready":true},"healthy":true}`, false},
		"a proxy":      {http.StatusServiceUnavailable, `<html>Service Unavailable`, false},
		"a web page":   {http.StatusOK, `<html>`, false},
		"other health": {http.StatusOK, `{"status":"UP"}`, false},
		"not for weir": {http.StatusForbidden, ``, false},
	} {
		t.Run(name, func(t *testing.T) {
			var loaded atomic.Bool
			client := connect(t, Config{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path == "/_health":
					http.Error(w, c.health, c.status)
				case loaded.Load():
					fmt.Fprint(w, `{"schema":"\"int\""}`)
				default:
					http.Error(w, `{"error_code":40403,"message":"Schema not found"}`, http.StatusNotFound)
				}
			})})
			clock := stopClock(&client.misses)
			var err error
			for range 3 {
				_, err = client.byID(t.Context(), 1, "t-value")
				clock.pass(time.Minute)
			}
			if c.waits {
				wantFault(t, err, fault.Passing, fault.Unavailable, "has not read all of its schemas")
			} else {
				wantFault(t, err, fault.BadRecord, fault.Undecodable, "no schema")
			}
			loaded.Store(true)
			if _, err := client.byID(t.Context(), 1, "t-value"); err != nil {
				t.Error(err)
			}
		})
	}
}
