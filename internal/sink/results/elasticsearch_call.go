package results

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"

	"github.com/weir/weir/internal/fault"
)

const (
	largestAnswer = 16 << 20
	checkURL      = "check that elasticsearch.url is the cluster's own address"
)

// indexFaults are the errors with status 400 that are not the document's fault.
var indexFaults = map[string]bool{"index_closed_exception": true, "invalid_index_name_exception": true, "validation_exception": true}

var errorType = regexp.MustCompile(`^[a-z_]{1,80}$`)

// outcome is how a request, or one item of it, ended. An error's reason is never read, since it quotes values.
type outcome struct {
	Status int
	Error  struct{ Type string }
}

type answer struct {
	outcome
	body []byte
}

func (o outcome) String() string {
	if errorType.MatchString(o.Error.Type) {
		return fmt.Sprintf("%d %s", o.Status, o.Error.Type)
	}
	return fmt.Sprintf("%d %s", o.Status, http.StatusText(o.Status))
}

func (o outcome) explain(doing string) error {
	cause := fmt.Errorf("elasticsearch: %s: the answer is %s", doing, o)
	switch {
	case o.Error.Type == "cluster_block_exception" && o.Status < http.StatusInternalServerError:
		return fault.Hold(fault.ResultRefused, cause, "free disk space, or lift the block on writes")
	case indexFaults[o.Error.Type]:
		return fault.Hold(fault.ResultRefused, cause, "open the index, make room for its shards, or set another elasticsearch.index")
	case o.Error.Type == illegalArgument:
		return fault.Hold(fault.ResultRefused, cause,
			"set an elasticsearch.index that no data stream's template matches, or check the index's alias, ingest pipeline and field limit")
	case o.Status == http.StatusUnauthorized:
		return fault.Hold(fault.PermissionDenied, cause, "check elasticsearch.username and password, or api_key")
	case o.Status == http.StatusForbidden:
		return fault.Hold(fault.PermissionDenied, cause, "grant weir's account create_index, index, auto_configure and view_index_metadata on its indices")
	case o.Status == http.StatusTooManyRequests:
		return fault.Wait(fault.Quota, cause)
	case o.Status >= http.StatusInternalServerError, o.Status == http.StatusRequestTimeout, o.Status == http.StatusConflict:
		return fault.Wait(fault.Unavailable, cause)
	}
	return fault.Hold(fault.ResultRefused, cause, checkURL)
}

// call makes one request. It returns an error only if there is no answer at all.
func (e *elasticsearch) call(ctx context.Context, method, path string, body []byte) (a answer, err error) {
	request, err := http.NewRequestWithContext(ctx, method, e.URL+"/"+path, bytes.NewReader(body))
	if err != nil {
		return a, err
	}
	switch method {
	case http.MethodPost:
		request.Header.Set("Content-Type", "application/x-ndjson")
	case http.MethodPut:
		request.Header.Set("Content-Type", "application/json")
	}
	if err := e.authorize(request); err != nil {
		return a, fault.Hold(fault.PermissionDenied, fmt.Errorf("elasticsearch: %w", err), "make the file readable")
	}
	response, err := e.client.Do(request)
	if err == nil {
		defer response.Body.Close()
		a.body, err = io.ReadAll(io.LimitReader(response.Body, largestAnswer))
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return a, fault.Hold(fault.PermissionDenied, fmt.Errorf("elasticsearch: %w", err), "check elasticsearch.tls")
	} else if err != nil {
		return a, fault.Wait(fault.Unavailable, fmt.Errorf("elasticsearch: %w", err))
	}
	if response.StatusCode != http.StatusOK {
		_ = json.Unmarshal(a.body, &a.outcome) // a proxy's answer has only its status
	}
	a.Status = response.StatusCode
	return a, nil
}

func (e *elasticsearch) authorize(request *http.Request) error {
	switch {
	case e.APIKey != nil:
		key, err := e.APIKey()
		request.Header.Set("Authorization", "ApiKey "+key)
		return err
	case e.Password != nil:
		password, err := e.Password()
		request.SetBasicAuth(e.Username, password)
		return err
	}
	return nil
}
