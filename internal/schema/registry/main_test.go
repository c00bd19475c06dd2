package registry

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(offline.Guard(m)) }

// secret marks whatever no error may show.
const secret = "s3cr3t"

func fixed(value string) func() (string, error) { return func() (string, error) { return value, nil } }

// amongUnframed is a topic whose other records need no registry, so that no witness is asked for.
func amongUnframed() Neighbours { return Neighbours{Unframed: true} }

func (c *Client) byID(ctx context.Context, id int, subject string) (*Schema, error) {
	return c.Named(ctx, Name{ID: id, Subject: subject}, amongUnframed)
}

func (c *Client) byGUID(ctx context.Context, guid [16]byte) (*Schema, error) {
	return c.Named(ctx, Name{GUID: guid, IsGUID: true}, amongUnframed)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func wantFault(t *testing.T, err error, class fault.Class, id fault.ID, text string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want %s", id)
	}
	got := fault.Of(err)
	if got.Class != class || got.ID != id || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %s %s %q, want %s %s %q", got.Class, got.ID, err, class, id, text)
	}
	if strings.Contains(err.Error(), secret) || (class == fault.NeedsPerson && got.Remedy == "") {
		t.Fatalf("%q shows a secret or lacks a remedy", err)
	}
}

// statuses are the answers that the Client and the Fetcher class alike.
var statuses = map[int]struct {
	class fault.Class
	id    fault.ID
}{
	400: {fault.NeedsPerson, fault.RequestRefused},
	401: {fault.NeedsPerson, fault.PermissionDenied},
	403: {fault.NeedsPerson, fault.PermissionDenied},
	404: {fault.NeedsPerson, fault.NotFound},
	408: {fault.Passing, fault.Unavailable},
	429: {fault.Passing, fault.Quota},
	500: {fault.Passing, fault.Unavailable},
	503: {fault.Passing, fault.Unavailable},
}
