package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/fault"
)

const maxMessageRunes = 2000

// Draft is a schema that may not be registered yet.
type Draft struct {
	// Type is AVRO or PROTOBUF.
	Type       string  `json:"schemaType"`
	Text       string  `json:"schema"`
	References []Place `json:"references,omitempty"`
}

// Place is where a schema is registered, and the name that a Draft has for it.
type Place = sr.SchemaReference

// Versions lists a subject's live versions, in ascending order. It has none if there is no such subject.
func (c *Client) Versions(ctx context.Context, subject string) ([]int, error) {
	var numbers []int
	path, err := subjectPath(subject)
	if err == nil {
		err = c.get(ctx, path+"/versions", &numbers)
	}
	if isAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, c.classify(err)
	}
	slices.Sort(numbers)
	return numbers, nil
}

// Version returns one live version of a subject. It asks the registry every time.
func (c *Client) Version(ctx context.Context, subject string, number int) (*Schema, error) {
	var found *answer
	err := ErrNoSubject
	if number > 0 { // the registry reads -1 as the latest
		found, err = c.getVersion(ctx, subject, strconv.Itoa(number))
	}
	if isAbsent(err) {
		return nil, fault.Hold(fault.NotFound, fmt.Errorf("the registry has no version %d of subject %q", number, subject),
			"register it, or correct the subject and the version")
	}
	if err != nil {
		return nil, c.classify(err)
	}
	c.misses.found(Name{ID: found.ID}, found.ID)
	return c.resolve(ctx, found)
}

// Lookup returns the version of a subject that a draft is, or 0. It registers nothing.
func (c *Client) Lookup(ctx context.Context, subject string, draft Draft) (number int, err error) {
	var found answer
	err = c.post(ctx, "", subject, "", draft, &found)
	switch {
	case isAbsent(err) || hasCode(err, codeNoSchema):
		return 0, nil
	case err != nil:
		return 0, c.classifyDraft(subject, err)
	case found.Version <= 0:
		return 0, c.errNotRegistry()
	}
	return found.Version, nil
}

// Objections returns why a subject's history would not take a draft as its next version, or nothing if it would.
// The subject must exist: for one that does not, a registry has no objection to anything.
func (c *Client) Objections(ctx context.Context, subject string, draft Draft) ([]string, error) {
	var verdict struct {
		Compatible *bool    `json:"is_compatible"`
		Messages   []string `json:"messages"`
	}
	ctx = sr.WithParams(ctx, sr.Verbose)
	// Naming a version would test that one alone, even at a transitive level.
	err := c.post(ctx, "/compatibility", subject, "/versions", draft, &verdict)
	if hasStatus(err, http.StatusMethodNotAllowed, http.StatusNotFound) && !isAbsent(err) {
		// Karapace may have only this form, and goes by the level there.
		err = c.post(ctx, "/compatibility", subject, "/versions/latest", draft, &verdict)
	}
	switch {
	case err != nil:
		return nil, c.classifyDraft(subject, err)
	case verdict.Compatible == nil:
		return nil, c.errNotRegistry()
	case *verdict.Compatible:
		return nil, nil
	case len(verdict.Messages) == 0:
		return []string{"the registry finds it incompatible, and does not say why"}, nil
	}
	for i, message := range verdict.Messages {
		verdict.Messages[i] = fmt.Sprintf("%.*s", maxMessageRunes, message)
	}
	return verdict.Messages, nil
}

// Register makes a draft a version of a subject, unless it is one, and returns its number.
func (c *Client) Register(ctx context.Context, subject string, draft Draft) (number int, err error) {
	// An account that may only read gets this far with what is registered already.
	if number, err = c.Lookup(ctx, subject, draft); number > 0 || err != nil {
		return number, err
	}
	var made answer
	if err := c.post(ctx, "", subject, "/versions", draft, &made); err != nil {
		return 0, c.classifyDraft(subject, err)
	}
	if made.Version > 0 { // older registries tell only the id
		return made.Version, nil
	}
	if number, err = c.Lookup(ctx, subject, draft); number == 0 && err == nil {
		err = fault.Wait(fault.Propagating, fmt.Errorf("the registry does not list the new version of subject %q yet", subject))
	}
	return number, err
}

func (c *Client) post(ctx context.Context, before, subject, after string, draft Draft, into any) error {
	path, err := subjectPath(subject)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, before+path+after, draft, into)
}

// classifyDraft tells a refusal of the schema from one of the request.
func (c *Client) classifyDraft(subject string, err error) error {
	if errors.Is(err, ErrNoSubject) {
		return fault.Hold(fault.RequestRefused, fmt.Errorf("%q cannot be a subject", subject), "correct its name")
	}
	refusal, ok := errors.AsType[*sr.ResponseError](err)
	if !ok || refusal.ErrorCode == 0 {
		return c.classify(err)
	}
	cause := fmt.Errorf("the registry refuses the schema for subject %q (error %d: %.*q)", subject, refusal.ErrorCode, maxMessageRunes, refusal.Message)
	switch {
	case refusal.StatusCode == http.StatusConflict:
		return fault.Hold(fault.SchemaConflict, cause, "make it compatible with the subject's earlier versions, or use a new subject")
	case hasCode(err, codeNotPermitted):
		return fault.Hold(fault.RequestRefused, cause, "set the subject's mode to READWRITE")
	case refusal.StatusCode == http.StatusUnprocessableEntity:
		return fault.Hold(fault.BadSchema, cause, "mend the schema")
	case refusal.StatusCode == http.StatusForbidden:
		return fault.Hold(fault.PermissionDenied, fmt.Errorf("subject %q: %w", subject, fault.Of(c.classify(err)).Cause), "let weir's account at the registry read and write that subject")
	}
	return c.classify(err)
}
