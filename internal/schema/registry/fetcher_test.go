package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/fault"
)

func newFetcher(t *testing.T, url string, token func() (string, error)) *Fetcher {
	t.Helper()
	fetcher, err := NewFetcher(url+"?signature="+secret, map[string]func() (string, error){"X-Token": token})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fetcher.Close)
	return fetcher
}

func wantFetch(t *testing.T, f *Fetcher, want string, wantChanged bool) {
	t.Helper()
	if body, changed, err := f.Fetch(t.Context()); string(body) != want || changed != wantChanged || err != nil {
		t.Fatalf("got %q, %v, %v; want %q, %v", body, changed, err, want, wantChanged)
	}
}

// countingWriter counts the bodies that are sent.
type countingWriter struct {
	http.ResponseWriter
	bodies *int
}

func (w countingWriter) Write(body []byte) (int, error) {
	*w.bodies++
	return w.ResponseWriter.Write(body)
}

func TestFetchSeesEachChangeAndDownloadsOnlyWhatItMust(t *testing.T) {
	now := time.Unix(1e9, 0).UTC()
	for name, c := range map[string]struct {
		etag     bool
		modified [2]time.Time
		bodies   int
	}{
		"ETag":                  {etag: true, bodies: 2},
		"Last-Modified":         {modified: [2]time.Time{now.Add(-time.Hour), now.Add(-time.Minute)}, bodies: 2},
		"two writes one second": {modified: [2]time.Time{now, now}, bodies: 4},
		"no validator":          {bodies: 4},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			var requests, bodies int
			fetcher := newFetcher(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				version := requests / 2
				requests++
				if c.etag {
					w.Header().Set("ETag", fmt.Sprintf(`"%d"`, version))
				}
				w.Header().Set("Date", now.Format(http.TimeFormat))
				http.ServeContent(countingWriter{w, &bodies}, r, "", c.modified[version], strings.NewReader(fmt.Sprint("v", version)))
			}), fixed(secret))
			for _, content := range []string{"v0", "v1"} {
				wantFetch(t, fetcher, content, true)
				wantFetch(t, fetcher, content, false)
			}
			mu.Lock()
			defer mu.Unlock()
			if bodies != c.bodies {
				t.Errorf("%d downloads, want %d", bodies, c.bodies)
			}
		})
	}
}

func TestFetchErrorsAreClassedAndShowNoSecret(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		switch r.URL.Path {
		case "/hangup":
			panic(http.ErrAbortHandler)
		case "/cut":
			w.Header().Set("Content-Length", "100")
		case "/huge":
			w.Header().Set("Content-Length", strconv.Itoa(maxFetchBytes+1))
		case "/malformed":
			w.Header().Set("Location", "/%zz?"+secret)
			w.WriteHeader(http.StatusFound)
		default:
			w.WriteHeader(status)
		}
		fmt.Fprint(w, r.URL, r.Header.Get("X-Token"))
	})
	fetch := func(path string, token func() (string, error)) error {
		_, _, err := newFetcher(t, strings.Replace(url, "//", "//user:"+secret+"@", 1)+path, token).Fetch(t.Context())
		return err
	}
	for status, want := range statuses {
		path := fmt.Sprint("/", status)
		wantFault(t, fetch(path, fixed(secret)), want.class, want.id, url+path+" answered "+path[1:])
	}
	wantFault(t, fetch("/hangup", fixed(secret)), fault.Passing, fault.Unavailable, "EOF")
	wantFault(t, fetch("/cut", fixed(secret)), fault.Passing, fault.Unavailable, "unexpected EOF")
	wantFault(t, fetch("/huge", fixed(secret)), fault.NeedsPerson, fault.BadSchema, "more than 64 MiB")
	wantFault(t, fetch("/malformed", fixed(secret)), fault.NeedsPerson, fault.RequestRefused, "malformed URL")
	wantFault(t, fetch("/304", fixed(secret)), fault.NeedsPerson, fault.RequestRefused, "304")
	wantFault(t, fetch("/200", fixed(secret+"\n")), fault.NeedsPerson, fault.RequestRefused, "header X-Token holds a line break")
	wantFault(t, fetch("/200", func() (string, error) { return "", errors.New("no such file") }), fault.NeedsPerson, fault.PermissionDenied, "X-Token: no such file")
}

func TestHeadersAreReadEachTimeAndStayWithTheirServer(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "token="+r.Header.Get("X-Token")) }
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(fmt.Sprint(r.Header, r.URL), secret) {
			t.Errorf("the other server got %v", r.Header)
		}
		echo(w, r)
	})
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if to := map[string]string{"/near": "/here", "/far": other}[r.URL.Path]; to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		echo(w, r)
	})
	reads := 0
	near := newFetcher(t, url+"/near", func() (string, error) { reads++; return strconv.Itoa(reads), nil })
	wantFetch(t, near, "token=1", true)
	wantFetch(t, near, "token=2", true)
	wantFetch(t, newFetcher(t, url+"/far", fixed(secret)), "token=", true)
}

func TestFetchDoesNotFollowARedirectOutOfTLS(t *testing.T) {
	plain := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the plain server was asked") })
	url, trust := serveTLS(t, http.RedirectHandler(plain, http.StatusFound).ServeHTTP)
	fetcher := newFetcher(t, url, fixed(secret))
	fetcher.server.http.Transport.(limited).TLSClientConfig = trust
	_, _, err := fetcher.Fetch(t.Context())
	wantFault(t, err, fault.NeedsPerson, fault.RequestRefused, "without TLS")
}

func TestAFetchThatWaitsForAnotherCanLeave(t *testing.T) {
	arrived := make(chan struct{})
	release := make(chan struct{})
	first := make(chan error)
	fetcher := newFetcher(t, serve(t, func(http.ResponseWriter, *http.Request) { close(arrived); <-release }), fixed(""))
	go func() { _, _, err := fetcher.Fetch(t.Context()); first <- err }()
	<-arrived
	ctx, leave := context.WithCancel(t.Context())
	leave()
	if _, _, err := fetcher.Fetch(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	close(release)
	if err := <-first; err != nil {
		t.Error(err)
	}
}
