package bucket

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/weir/weir/internal/client/googleauth"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/testkit/identity"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

func TestCloudStorageGetsTheTokenOfTheImpersonatedAccount(t *testing.T) {
	const own, writer = "own@acme.test", "writer@acme.test"
	google := identity.StartGoogle(t)
	authority := identity.NewAuthority()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if google.Bearer(r.Header.Get("Authorization")) != (identity.Grant{Subject: writer, Scope: "https://www.googleapis.com/auth/devstorage.read_write"}) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "{}")
	}))
	server.TLS = authority.Server(nil)
	server.StartTLS()
	defer server.Close()
	// Google's client clones the default transport.
	transport := http.DefaultTransport.(*http.Transport)
	transport.TLSClientConfig = &tls.Config{RootCAs: authority.Pool()}
	defer func() { transport.TLSClientConfig = nil }()

	google.Allow(own, writer)
	file := identity.NewFile(t, google.NewKey(own))
	current := google.NewKey(own)
	b := Open(Location{Scheme: "gs", Bucket: "b", Endpoint: server.URL, Google: googleauth.Account{File: file.Path, Impersonate: writer, IAMEndpoint: google.URL}})
	defer b.Close()
	list := func() error { return b.List(t.Context(), "f", func(string) error { return nil }) }
	identity.ExpectFault(t, list(), fault.NeedsPerson, "(invalid_grant)")
	file.Write(current)
	if err := list(); err != nil {
		t.Fatal(err)
	}
}

func TestTheOutputOfACredentialProcessIsNotQuoted(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_PROFILE", "")
	t.Setenv("AWS_CONFIG_FILE", identity.NewFile(t, "[default]\ncredential_process = echo "+identity.Marker).Path)
	_, err := findAWSConfig(t.Context(), Location{Scheme: "s3", Bucket: "b", Region: "eu-west-1"})
	identity.ExpectFault(t, err, fault.NeedsPerson, "credential_process failed")
}
