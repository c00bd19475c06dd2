package registry

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/fault"
)

// The registry's own codes for what it does not have. Any other 404 comes from a wrong URL.
const (
	codeNoSubject = 40401
	codeNoVersion = 40402
	codeNoSchema  = 40403
)

// codeNotPermitted is the answer to a registration in a subject that is read-only.
const codeNotPermitted = 42205

func hasCode(err error, code int) bool {
	refusal, ok := errors.AsType[*sr.ResponseError](err)
	return ok && refusal.ErrorCode == code && refusal.StatusCode == code/100
}

func hasStatus(err error, statuses ...int) bool {
	refusal, ok := errors.AsType[*sr.ResponseError](err)
	return ok && slices.Contains(statuses, refusal.StatusCode)
}

func isAbsent(err error) bool {
	return hasCode(err, codeNoSubject) || hasCode(err, codeNoVersion) || errors.Is(err, ErrNoSubject)
}

func (c *Client) classify(err error) error {
	refusal, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return c.server.failure(err)
	}
	if refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden {
		// A connection keeps its certificate, which may be what is wrong. The message may repeat a secret.
		c.server.http.CloseIdleConnections()
		refusal = &sr.ResponseError{StatusCode: refusal.StatusCode, ErrorCode: refusal.ErrorCode}
	}
	// Only the registry's own messages are shown: a proxy's page may echo the request.
	var detail string
	if refusal.ErrorCode > 999 && refusal.Message == "" {
		detail = fmt.Sprintf(" (error %d)", refusal.ErrorCode)
	} else if refusal.ErrorCode > 999 {
		detail = fmt.Sprintf(" (error %d: %.200q)", refusal.ErrorCode, refusal.Message)
	}
	return c.server.refusal(refusal.StatusCode, detail)
}

func (c *Client) errNotRegistry() error {
	return fault.Hold(fault.RequestRefused, fmt.Errorf("%s did not answer as a schema registry does", c.server.name), c.server.checkURL)
}

// withoutMessage drops the registry's words from a refusal, since they may repeat the id that was asked for.
func withoutMessage(err error) error {
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok {
		return &sr.ResponseError{StatusCode: refusal.StatusCode, ErrorCode: refusal.ErrorCode}
	}
	return err
}

// errUnknown does not quote the id: it may be no id at all, but the first bytes of a record's values.
func errUnknown(name Name) error {
	err := fault.Record(fault.Undecodable, "the registry has no schema with the record's %s", name.kind())
	err.Remedy = "check that the producer uses this registry, and that weir's account there may read the subject"
	return err
}
