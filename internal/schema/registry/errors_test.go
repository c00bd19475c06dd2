package registry

import (
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sandbox/fakesr"
)

// everyCall returns the error of each of the client's calls.
func everyCall(t *testing.T, c *Client) []error {
	_, byID := c.byID(t.Context(), 1, "")
	_, byGUID := c.byGUID(t.Context(), [16]byte{1})
	_, latest := c.Latest(t.Context(), "s")
	return []error{byID, byGUID, latest, c.Ping(t.Context())}
}

func TestAnOutageNeverBlamesARecordAndIsNotRemembered(t *testing.T) {
	r := newRig(t)
	id := r.register(t, "s", sr.Schema{Schema: `"int"`})
	for status, want := range statuses {
		r.Fail(status)
		before := r.Requests()
		errs := everyCall(t, r.client)
		for _, err := range errs {
			wantFault(t, err, want.class, want.id, strconv.Itoa(status))
		}
		if requests := r.Requests() - before; requests != len(errs) && status != http.StatusNotFound {
			t.Errorf("%d: %d calls made %d requests", status, len(errs), requests)
		}
	}
	r.Fail(fakesr.HangUp)
	for _, err := range everyCall(t, r.client) {
		wantFault(t, err, fault.Passing, fault.Unavailable, "reach the registry at "+r.URL())
	}
	r.Fail(0)
	if _, err := r.client.byID(t.Context(), id, ""); err != nil {
		t.Fatal(err)
	}
}

func TestAWrongURLHolds(t *testing.T) {
	for _, err := range everyCall(t, connect(t, Config{URL: newRig(t).URL() + "/api?token=" + secret})) {
		wantFault(t, err, fault.NeedsPerson, fault.NotFound, "check registry.url")
	}
	for _, body := range []string{"<html>" + secret, `{"status":"ok"}`, ""} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		for _, err := range everyCall(t, connect(t, Config{URL: url})) {
			wantFault(t, err, fault.NeedsPerson, fault.RequestRefused, "did not answer as a schema registry")
		}
	}
	for _, url := range []string{"", "localhost:8081", "ftp://localhost", "http://", "http://u:" + secret + "@localhost:x"} {
		_, clientErr := New(Config{URL: url})
		_, fetcherErr := NewFetcher(url, nil)
		if clientErr == nil || fetcherErr == nil || strings.Contains(clientErr.Error()+fetcherErr.Error(), secret) {
			t.Errorf("%q: got %v and %v", url, clientErr, fetcherErr)
		}
	}
}

func TestAnswersAreLimitedInSizeAndTime(t *testing.T) {
	client := connect(t, Config{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/schemas/ids/1":
			w.Header().Set("Content-Encoding", "gzip")
			zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
			_, _ = zipped.Write(make([]byte, maxAnswerBytes+1))
			zipped.Close()
		case "/schemas/ids/2":
			fmt.Fprint(w, `{"schema":"x","schemaType":"THRIFT"}`)
		default:
			<-r.Context().Done()
		}
	})})
	_, err := client.byID(t.Context(), 1, "")
	wantFault(t, err, fault.NeedsPerson, fault.BadSchema, "more than 32 MiB")
	_, err = client.byID(t.Context(), 2, "")
	wantFault(t, err, fault.NeedsPerson, fault.BadSchema, "THRIFT")
	client.server.http.Timeout = 20 * time.Millisecond
	wantFault(t, client.Ping(t.Context()), fault.Passing, fault.Unavailable, "no answer in time")
}

func TestTheRegistryMayRedirectOnlyToItself(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the other server was asked") })
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if to := map[string]string{"/subjects": "/moved", "/schemas/ids/1": other + "/?" + secret, "/schemas/ids/2": "2"}[r.URL.Path]; to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		} else if _, password, _ := r.BasicAuth(); password == secret {
			fmt.Fprint(w, "[]")
		}
	})
	client := connect(t, Config{URL: url, Username: "weir", Password: fixed(secret)})
	if err := client.Ping(t.Context()); err != nil {
		t.Error(err)
	}
	_, err := client.byID(t.Context(), 1, "")
	wantFault(t, err, fault.NeedsPerson, fault.RequestRefused, "redirects to another server, "+other)
	_, err = client.byID(t.Context(), 2, "")
	wantFault(t, err, fault.NeedsPerson, fault.RequestRefused, "more than 5 times")
}

func serveTLS(t *testing.T, handler http.HandlerFunc) (url string, trust *tls.Config) {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, server.Client().Transport.(*http.Transport).TLSClientConfig
}

func TestTLS(t *testing.T) {
	url, trust := serveTLS(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "[]") })
	if err := connect(t, Config{URL: url, TLS: trust}).Ping(t.Context()); err != nil {
		t.Error(err)
	}
	for _, url := range []string{url, strings.Replace(newRig(t).URL(), "http", "https", 1)} {
		wantFault(t, connect(t, Config{URL: url}).Ping(t.Context()), fault.NeedsPerson, fault.RequestRefused, "registry.tls")
	}
}
