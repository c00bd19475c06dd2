package bucket

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/weir/weir/internal/fault"
)

func TestS3ErrorsAreClassedByTheirCode(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
		class  fault.Class
		id     fault.ID
	}{
		{http.StatusBadRequest, "ExpiredToken", fault.NeedsPerson, fault.PermissionDenied},
		{http.StatusBadRequest, "KMS.ThrottlingException", fault.Passing, fault.Quota},
		{http.StatusConflict, "OperationAborted", fault.Passing, fault.Unavailable},
		{http.StatusMovedPermanently, "PermanentRedirect", fault.NeedsPerson, fault.DeadLetterRefused},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", c.code)
		}))
		b := Open(Location{Scheme: "s3", Bucket: "letters", Endpoint: server.URL, Local: true})
		if got := fault.Of(b.Put(t.Context(), "key", []byte("{}"))); got.Class != c.class || got.ID != c.id {
			t.Errorf("%s: got %s %s: %v", c.code, got.Class, got.ID, got)
		}
		_ = b.Close()
		server.Close()
	}
}
