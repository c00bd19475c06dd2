package table_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/client/googleauth"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/testkit/identity"
	"github.com/weir/weir/worker"
)

// guard passes a call on to the stand-in only if it has a BigQuery token of the account.
func guard(w *world, google *identity.Google, email, addr string, isGRPC bool, passed *atomic.Int32) *httptest.Server {
	transport := &http.Transport{Protocols: &http.Protocols{}}
	transport.Protocols.SetHTTP1(!isGRPC)
	transport.Protocols.SetUnencryptedHTTP2(isGRPC)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: addr})
	proxy.Transport = transport
	proxy.FlushInterval = -1
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if google.Bearer(r.Header.Get("Authorization")) != (identity.Grant{Subject: email, Scope: "https://www.googleapis.com/auth/bigquery"}) {
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		passed.Add(1)
		proxy.ServeHTTP(out, r)
	}))
	server.EnableHTTP2 = isGRPC
	server.Config.ErrorLog = proxy.ErrorLog
	w.Cleanup(server.Close)
	return server
}

func TestBothAPIsGetTheTokenOfTheCurrentKey(t *testing.T) {
	const own, writer = "own@acme.test", "writer@acme.test"
	for _, impersonate := range []string{"", writer} {
		t.Run("impersonating "+impersonate, func(t *testing.T) {
			w := newWorld(t, worker.Config{})
			google := identity.StartGoogle(t)
			authority := identity.NewAuthority()
			var restCalls, grpcCalls atomic.Int32
			rest := guard(w, google, writer, w.server.HTTPAddr(), false, &restCalls)
			storage := guard(w, google, writer, w.server.GRPCAddr(), true, &grpcCalls)
			storage.TLS = authority.Server(nil)
			rest.Start()
			storage.StartTLS()

			google.Allow(own, writer)
			holder := map[string]string{"": writer, writer: own}[impersonate]
			file := identity.NewFile(t, google.NewKey(holder))
			current := google.NewKey(holder)
			account := googleauth.Account{File: file.Path, Impersonate: impersonate, IAMEndpoint: google.URL}
			var err error
			if w.client, err = table.Open(table.InPlaceOfGoogle(table.Config{Account: account}, rest.URL, storage.Listener.Addr().String(), authority.Pool())); err != nil {
				t.Fatal(err)
			}
			defer w.client.Close()
			read := func(name string) error {
				_, _, err := w.client.Table(named(name)).Columns(t.Context())
				return err
			}
			identity.ExpectFault(t, read("a"), fault.NeedsPerson, "(invalid_grant)")
			file.Write(current)
			to := w.prepare("t")

			if impersonate == "" { // a good key of the wrong account gets a token, which must not be kept
				file.Write(google.NewKey("stranger@acme.test"))
				identity.ExpectFault(t, read("b"), fault.NeedsPerson, "401")
				receipt := w.send(to, rows(3, "x")...)
				w.awaitFailure(fault.NeedsPerson, fault.PermissionDenied)
				file.Write(current)
				w.expect(receipt(), 3)
			} else {
				file.Write(current[:100])
				w.expect(w.send(to, rows(3, "x")...)(), 3)
			}
			w.expectRows("t", 3)
			if err := read("c"); err != nil || restCalls.Load() == 0 || grpcCalls.Load() == 0 {
				t.Errorf("%d REST and %d gRPC calls passed; the last gave %v", restCalls.Load(), grpcCalls.Load(), err)
			}
		})
	}
}
