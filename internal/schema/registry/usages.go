package registry

import (
	"context"
	"errors"
	"net/http"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/fault"
)

// WithDeleted makes Versions and Version include soft-deleted versions, whose records may still be in a topic.
func WithDeleted(ctx context.Context) context.Context { return sr.WithParams(ctx, sr.ShowDeleted) }

// SubjectsOf lists the subjects under which an id is or was registered. The hint is a subject that picks the
// registry's context, as in a Name. It reports false if the registry does not answer that question.
func (c *Client) SubjectsOf(ctx context.Context, id int, hint string) (subjects []string, isAnswered bool, err error) {
	var usages []sr.SubjectVersion
	path := Name{ID: id}.path() + "/versions"
	err = c.get(sr.WithParams(ctx, sr.ShowDeleted, sr.Subject(hint)), path, &usages)
	if hasStatus(err, http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusUnprocessableEntity) {
		err = c.get(WithDeleted(ctx), path, &usages)
	}
	switch {
	case hasCode(err, codeNoSchema):
		return nil, false, fault.Wait(fault.Unavailable, errors.New("the registry gave a schema, and now says that it has none of that id"))
	case hasStatus(err, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented):
		return nil, false, nil
	case err != nil:
		return nil, false, c.classify(err)
	}
	for _, usage := range usages {
		subjects = append(subjects, usage.Subject)
	}
	return subjects, true, nil
}
