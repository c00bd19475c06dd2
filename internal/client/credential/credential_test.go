package credential

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/testkit/identity"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

func TestASecretIsNeverTakenHalfWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := identity.NewFile(t, "")
		secret := Secret(File(file.Path))
		if _, err := secret(); err == nil {
			t.Error("an empty file gave a secret")
		}
		expect := func(when, want string) {
			if got, err := secret(); got != want || err != nil {
				t.Errorf("%s: got %q, %v; want %q", when, got, err, want)
			}
		}
		file.Write("first")
		expect("at first", "first")
		file.Write("")
		expect("truncated", "first")
		_ = os.Remove(file.Path)
		expect("removed", "first")
		file.Write("sec")
		time.AfterFunc(settleFor/2, func() { file.Write("second") })
		expect("while being written", "second")
	})
}

func TestATokenIsRenewedEarlyAndOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cache Cache[int]
		fetches := 0
		for i, step := range []struct {
			after  time.Duration
			source string
			life   time.Duration // zero for an outage
			want   int           // the number of the fetch, or zero for an error
		}{
			{0, "a", time.Minute, 1},
			{29 * time.Second, "a", time.Minute, 1},
			{time.Second, "a", time.Hour, 2},
			{0, "b", time.Hour, 3},
			{reuseFor, "b", time.Hour, 4},
			{reuseFor, "b", 0, 4},
			{time.Second, "b", time.Hour, 4},
			{time.Hour, "b", 0, 0},
			{0, "b", time.Hour, 0},
			{retrySoon, "b", time.Hour, 7},
		} {
			time.Sleep(step.after)
			got, err := cache.Get(t.Context(), step.source, func(context.Context) (int, time.Time, error) {
				fetches++
				if step.life == 0 {
					return 0, time.Time{}, errors.New("down")
				}
				return fetches, time.Now().Add(step.life), nil
			})
			if got != step.want || (err != nil) != (step.want == 0) {
				t.Fatalf("step %d: got %d, %v; want %d", i, got, err, step.want)
			}
		}
	})
}

func TestTLSFollowsItsFilesAndChecksTheServer(t *testing.T) {
	t.Parallel()
	old := identity.NewAuthority()
	next := identity.NewAuthority()
	var serving atomic.Pointer[tls.Config]
	serving.Store(old.Server(old))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return serving.Load(), nil }}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	certPEM, keyPEM := old.Issue("first")
	ca := identity.NewFile(t, old.PEM)
	cert := identity.NewFile(t, certPEM)
	key := identity.NewFile(t, keyPEM)
	forHost, err := TLSFiles{CAFile: ca.Path, CertFile: cert.Path, KeyFile: key.Path}.Load()
	if err != nil {
		t.Fatal(err)
	}
	settings := forHost("127.0.0.1")
	expect := func(when string, settings *tls.Config, want string) {
		t.Helper()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		response, err := (&http.Transport{TLSClientConfig: settings, DisableKeepAlives: true}).RoundTrip(request)
		got := fmt.Append(nil, "refused ", IsTLSRefusal(err), ": ", err)
		if err == nil {
			got, _ = io.ReadAll(response.Body)
			response.Body.Close()
		}
		if !strings.HasPrefix(string(got), want) {
			t.Errorf("%s: got %s, want %s", when, got, want)
		}
	}
	const untrusted = "refused true: tls: failed to verify certificate"
	expect("at first", settings, "first")
	expect("for another address", forHost("127.0.0.2"), untrusted)
	expect("for another name", forHost("localhost"), untrusted)

	ca.Write(next.PEM + old.PEM[:200])
	certPEM, keyPEM = old.Issue("second")
	cert.Write(certPEM)
	expect("with half a bundle, and no key yet", settings, "first")
	key.Write(keyPEM)
	expect("with the key", settings, "second")

	serving.Store(next.Server(old))
	expect("before the new authority is trusted", settings, untrusted)
	ca.Write(next.PEM)
	expect("after", settings, "second")
	serving.Store(old.Server(old))
	expect("with the authority that was removed", settings, untrusted)
}

func TestUnusableTLSFilesAreNamed(t *testing.T) {
	authority := identity.NewAuthority()
	cert, _ := authority.Issue("a")
	_, otherKey := authority.Issue("b")
	path := func(content string) string { return identity.NewFile(t, content).Path }
	for want, files := range map[string]TLSFiles{
		"holds no PEM certificate":      {CAFile: path(identity.Marker)},
		"ends in the middle":            {CAFile: path(cert + cert[:100])},
		"no such file":                  {CertFile: path(cert), KeyFile: path("") + "x"},
		"not a certificate and its key": {CertFile: path(cert), KeyFile: path(otherKey)},
		"is encrypted":                  {CertFile: path(cert), KeyFile: path(strings.ReplaceAll(otherKey, "PRIVATE", "ENCRYPTED PRIVATE"))},
	} {
		if _, err := files.Load(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), identity.Marker) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnOAuthClientTellsARefusalFromAnOutage(t *testing.T) {
	t.Parallel()
	const right = identity.Marker + " &:+"
	issuer := identity.StartIssuer(t, "weir", right)
	secret := identity.NewFile(t, identity.Marker)
	client := OAuth{
		Key: "oauth", TokenURL: issuer.URL, ClientID: "weir", ClientSecret: File(secret.Path),
		Scopes: []string{"a", "b"}, Parameters: map[string]string{"audience": "kafka"},
	}
	tokens := client.Tokens()
	_, err := tokens(t.Context())
	identity.ExpectFault(t, err, fault.NeedsPerson, "401 Unauthorized (invalid_client)")
	secret.Write(right)
	token, err := tokens(t.Context())
	if got := issuer.Granted(token); err != nil || got != (identity.Grant{Subject: "weir@kafka", Scope: "a b"}) {
		t.Fatalf("got %v, %v", got, err)
	}

	issuer.Down.Store(true)
	_, err = client.Tokens()(t.Context())
	identity.ExpectFault(t, err, fault.Passing, "503")
	for want, handler := range map[string]http.Handler{
		"307":             http.RedirectHandler(issuer.URL, http.StatusTemporaryRedirect),
		"no usable token": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>"+right) }),
	} {
		server := httptest.NewServer(handler)
		client.TokenURL = server.URL + "?key=" + identity.Marker
		_, err = client.Tokens()(t.Context())
		identity.ExpectFault(t, err, fault.NeedsPerson, want)
		server.Close()
	}
}

func TestATokenCannotAddFields(t *testing.T) {
	for _, token := range []string{"", "Bearer " + identity.Marker, identity.Marker + "\x01a=b", identity.Marker + "\r\nA: b"} {
		_, err := GivenToken("token", func() (string, error) { return token, nil })(t.Context())
		identity.ExpectFault(t, err, fault.NeedsPerson, "one word")
	}
}
