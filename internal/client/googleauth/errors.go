package googleauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/compute/metadata"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/client/credential"
	"github.com/weir/weir/internal/fault"
)

// quotedAnswer is the only form in which the library reports a refusal of federated credentials.
var quotedAnswer = regexp.MustCompile(`(?s)status code (\d{3}): (.*)`)

func errNoCredentials(err error) error {
	return fault.Hold(fault.PermissionDenied, fmt.Errorf("no credentials for Google: %w", err), "set credentials_file, or Application Default Credentials")
}

// explain leaves out the server's answer, which may echo the request.
func (s *tokenProvider) explain(err error) error {
	what := "Application Default Credentials"
	remedy := "renew them, or set credentials_file"
	if s.File != "" {
		what = s.File
		remedy = "replace the file if its key or account was deleted or disabled, and check this machine's clock"
	}
	refused := func(status int, body []byte) error {
		var answer struct{ Error string }
		_ = json.Unmarshal(body, &answer) // the code is optional
		return credential.Refusal("Google, asked for a token with "+what+",", status, answer.Error, remedy)
	}
	const attach = "give the pod or machine a service account, or set credentials_file"
	if refusal, ok := errors.AsType[*auth.Error](err); ok && refusal.Response != nil {
		return refused(refusal.Response.StatusCode, refusal.Body)
	}
	if refusal, ok := errors.AsType[*metadata.Error](err); ok {
		return credential.Refusal("the metadata server", refusal.Code, "", attach)
	}
	if _, ok := errors.AsType[metadata.NotDefinedError](err); ok {
		return credential.Refusal("the metadata server", http.StatusNotFound, "", attach)
	}
	if parts := quotedAnswer.FindStringSubmatch(err.Error()); parts != nil {
		code, _ := strconv.Atoi(parts[1]) // three digits
		return refused(code, []byte(parts[2]))
	}
	if located, ok := errors.AsType[*url.Error](err); ok {
		return fault.Wait(fault.Unavailable, fmt.Errorf("get a token from Google: %w", located.Err))
	}
	cause := fmt.Errorf("get a token from Google with %s: %w", what, err)
	if _, broke := errors.AsType[net.Error](err); broke || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.Canceled) {
		return fault.Wait(fault.Unavailable, cause)
	}
	return fault.Hold(fault.PermissionDenied, cause, remedy)
}

// withStatus keeps gRPC from reporting an outage of the token service as a wrong credential.
type withStatus struct{ classed *fault.Error }

func (e withStatus) Error() string { return e.classed.Error() }
func (e withStatus) Unwrap() error { return e.classed }

func (e withStatus) GRPCStatus() *status.Status {
	code := codes.Unavailable
	if e.classed.Class == fault.NeedsPerson {
		code = codes.Unauthenticated
	}
	return status.New(code, e.classed.Cause.Error())
}

// Failure returns err, said to have happened while doing, if it is a failure to get a token. Otherwise it returns nil.
func Failure(doing string, err error) error {
	failure, ok := errors.AsType[withStatus](err)
	if !ok {
		return nil
	}
	within := *failure.classed
	within.Cause = fmt.Errorf("%s: %w", doing, within.Cause)
	return &within
}
