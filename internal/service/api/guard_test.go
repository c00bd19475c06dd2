package api

import (
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

var (
	loopback   = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 9464}
	everywhere = &net.TCPAddr{IP: net.IPv6unspecified, Port: 9464}
	answersOK  = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
)

// ask opens no socket.
func ask(handler http.Handler, host, path, authorization string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodGet, path, nil)
	w := httptest.NewRecorder()
	request.Host = host
	request.Header.Set("Authorization", authorization)
	handler.ServeHTTP(w, request)
	return w
}

func TestWhoIsAdmitted(t *testing.T) {
	guarded := Access{Token: config.InlineSecret("s3:cret")}
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	for name, c := range map[string]struct {
		at                  net.Addr
		access              Access
		host, authorization string
		want                int
		warns               bool
	}{
		"localhost":                     {at: loopback, host: "LocalHost:1234", want: 200},
		"an IPv6 loopback address":      {at: loopback, host: "[::1]", want: 200},
		"a foreign host":                {at: loopback, host: "site.example:9464", want: 403},
		"a host that starts like ours":  {at: loopback, host: "localhost.example", want: 403},
		"a foreign host with the token": {at: loopback, access: guarded, host: "site.example", authorization: "Bearer s3:cret", want: 200},
		"beyond loopback, unguarded":    {at: everywhere, host: "weir.example", want: 200, warns: true},
		"no token":                      {at: loopback, access: guarded, host: "localhost", want: 401},
		"the start of the token":        {at: everywhere, access: guarded, authorization: "Bearer s3", want: 401},
		"the token as a password":       {at: everywhere, access: guarded, authorization: basic("me:s3:cret"), want: 200},
		"a wrong password":              {at: everywhere, access: guarded, authorization: basic("s3:cret"), want: 401},
		"api false":                     {at: everywhere, access: Access{Token: guarded.Token, Closed: true}, authorization: "Bearer s3:cret", want: 404},
		"api false, and no token":       {at: everywhere, access: Access{Closed: true}, want: 404},
	} {
		t.Run(name, func(t *testing.T) {
			core, logs := observer.New(zap.WarnLevel)
			handler := newHTTPServer(c.at, c.access, standardLimits, answersOK, zap.New(core)).Handler
			if warned := logs.Len() > 0; warned != c.warns {
				t.Errorf("warned: %t, want %t", warned, c.warns)
			}
			for path, want := range map[string]int{
				"/": c.want, "/api/v1/status?token=s3:cret": c.want, "/metrics/../api/v1/status": c.want, "/metrics": 200, "/healthz": 200, "/readyz": 200,
			} {
				if w := ask(handler, c.host, path, c.authorization); w.Code != want || strings.Contains(w.Body.String(), "cret") {
					t.Errorf("%s: got %d %s, want %d", path, w.Code, w.Body, want)
				}
			}
		})
	}
}

func TestATokenFileIsFollowedAndFailsShut(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	c, err := config.Parse("weir.yaml", []byte("kafka: {brokers: [localhost:9092]}\nwatch: [{group: g}]\ntoken_file: "+file), config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if _, _, err := Serve("127.0.0.1:0", Access{Token: c.Token}, answersOK, zap.NewNop()); err == nil || !strings.Contains(err.Error(), file) {
		t.Errorf("starting without the file: %v", err)
	}
	handler := newHTTPServer(loopback, Access{Token: c.Token}, standardLimits, answersOK, zap.NewNop()).Handler
	for _, step := range []struct {
		content, sent string
		want          int
	}{{"old\n", "old", 200}, {"new\n", "old", 401}, {"new\n", "new", 200}, {" \n", "", 503}} {
		if err := os.WriteFile(file, []byte(step.content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := ask(handler, "localhost", "/", "Bearer "+step.sent).Code; got != step.want {
			t.Errorf("%+v: got %d", step, got)
		}
	}
}

func TestRequestsAreBoundedInSizeAndTime(t *testing.T) {
	for name, c := range map[string]struct {
		read          time.Duration
		request, want string
	}{
		"large headers":             {time.Minute, "GET / HTTP/1.1\r\nHost: localhost\r\nX: " + strings.Repeat("x", 40<<10) + "\r\n\r\n", "HTTP/1.1 431"},
		"a body":                    {time.Minute, "GET /metrics HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}", "HTTP/1.1 413"},
		"a request that never ends": {20 * time.Millisecond, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := standardLimits
			s := httptest.NewUnstartedServer(nil)
			l.read = c.read
			s.Config = newHTTPServer(loopback, Access{}, l, answersOK, zap.NewNop())
			s.Start()
			defer s.Close()
			conn, err := net.Dial("tcp", s.Listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
			_, _ = io.WriteString(conn, c.request)
			if got, err := io.ReadAll(conn); os.IsTimeout(err) || !strings.HasPrefix(string(got), c.want) {
				t.Errorf("got %q, %v; want %q and a closed connection", got, err, c.want)
			}
		})
	}
}

func TestABusyAPIRefusesAndProbesDoNotWait(t *testing.T) {
	t.Parallel()
	entered := make(chan struct{})
	release := make(chan struct{})
	defer close(release)
	handler := newHTTPServer(loopback, Access{}, limits{atOnce: 1, wait: 500 * time.Millisecond}, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(entered)
			<-release
		}
	}), zap.NewNop()).Handler
	go ask(handler, "localhost", "/slow", "")
	<-entered
	api := ask(handler, "localhost", "/", "").Code
	probe := ask(handler, "localhost", "/healthz", "").Code
	if api != 503 || probe != 200 {
		t.Errorf("the API answered %d and the probe %d, want 503 and 200", api, probe)
	}
}
