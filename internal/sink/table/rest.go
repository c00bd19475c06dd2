package table

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	rest "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/googleapi"

	"github.com/weir/weir/internal/client/googleauth"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
)

// errRace says that somebody else changed the table first.
var errRace = errors.New("the table was changed at the same time")

// get returns nil for a table that does not exist.
func (t *Table) get(ctx context.Context) (*rest.Table, error) {
	if t.client.rehearsing {
		return t.getRehearsed(ctx)
	}
	resource, err := call(ctx, t.client, func(ctx context.Context) (*rest.Table, error) {
		return t.client.rest.Tables.Get(t.name.Project, t.name.Dataset, t.name.Table).Context(ctx).Do()
	})
	if hasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, classifyREST(err, "read table "+t.name.String(), "bigquery.tables.get")
	}
	if resource.Type != "" && resource.Type != "TABLE" {
		return nil, fault.Hold(fault.SchemaConflict, fmt.Errorf("%s is a %s, which takes no rows", t.name, strings.ToLower(resource.Type)), "name another table")
	}
	return resource, nil
}

func (t *Table) create(ctx context.Context, binding *layout.Binding, spec Spec) (*rest.Table, error) {
	wanted, err := spec.resource(t.name, binding.Columns)
	if err != nil {
		return nil, err
	}
	withKey(wanted, binding)
	if t.client.rehearsing {
		return t.rehearse(wanted)
	}
	insert := func(ctx context.Context) (*rest.Table, error) {
		return t.client.rest.Tables.Insert(t.name.Project, t.name.Dataset, wanted).Context(ctx).Do()
	}
	created, err := call(ctx, t.client, insert)
	if hasStatus(err, http.StatusNotFound) {
		if err := t.createDataset(ctx); err != nil {
			return nil, err
		}
		created, err = call(ctx, t.client, insert)
	}
	return created, classifyREST(err, "create table "+t.name.String(), "bigquery.tables.create")
}

func (t *Table) createDataset(ctx context.Context) error {
	_, err := call(ctx, t.client, func(ctx context.Context) (*rest.Dataset, error) {
		return t.client.rest.Datasets.Insert(t.name.Project, &rest.Dataset{
			DatasetReference: &rest.DatasetReference{ProjectId: t.name.Project, DatasetId: t.name.Dataset},
			Location:         t.client.location,
			Labels:           t.client.labels,
		}).Context(ctx).Do()
	})
	if hasStatus(err, http.StatusConflict) {
		return nil
	}
	return classifyREST(err, "create dataset "+t.name.Project+"."+t.name.Dataset, "bigquery.datasets.create")
}

func (t *Table) patch(ctx context.Context, read *rest.Table, columns []*layout.Column, trace *Trace) (*rest.Table, error) {
	wanted := &rest.Table{Schema: &rest.TableSchema{Fields: grow(fieldsOf(read), columns)}}
	if trace != nil && trace.isDue(read.Labels) {
		wanted.Labels = map[string]string{trace.label(): trace.value()}
	}
	if t.client.rehearsing {
		patched := *read
		patched.Schema = wanted.Schema
		return t.rehearse(&patched)
	}
	return t.patchWith(ctx, read, wanted, "add columns to table ")
}

func (t *Table) patchWith(ctx context.Context, read, wanted *rest.Table, doing string) (*rest.Table, error) {
	patched, err := call(ctx, t.client, func(ctx context.Context) (*rest.Table, error) {
		request := t.client.rest.Tables.Patch(t.name.Project, t.name.Dataset, t.name.Table, wanted)
		request.Header().Set("If-Match", read.Etag)
		return request.Context(ctx).Do()
	})
	if hasStatus(err, http.StatusNotFound) {
		return nil, fault.Wait(fault.Propagating, errRace)
	}
	return patched, classifyREST(err, doing+t.name.String(), "bigquery.tables.update")
}

func fieldsOf(resource *rest.Table) []*rest.TableFieldSchema {
	if resource == nil || resource.Schema == nil {
		return nil
	}
	return resource.Schema.Fields
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	return ok && refusal.Code == status
}

// reasonOf returns the word by which BigQuery tells its errors apart, or nothing.
func reasonOf(err error) string {
	if refusal, ok := errors.AsType[*googleapi.Error](err); ok && len(refusal.Errors) > 0 {
		return refusal.Errors[0].Reason
	}
	return ""
}

const checkCredentials = "check the service account, bigquery.credentials_file and bigquery.impersonate"

// classifyREST classes an error by its reason and not its status, because BigQuery also answers 403 to a rate limit.
func classifyREST(err error, doing, permission string) error {
	if err == nil {
		return nil
	}
	if failure := googleauth.Failure(doing, err); failure != nil {
		return failure
	}
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return fault.Wait(fault.Unavailable, fmt.Errorf("%s: %w", doing, err))
	}
	reason := reasonOf(err)
	cause := fmt.Errorf("%s: BigQuery answered %d: %s", doing, refusal.Code, strings.TrimSuffix(refusal.Message, "."))
	switch code := refusal.Code; {
	case code == http.StatusConflict, code == http.StatusPreconditionFailed:
		return fault.Wait(fault.Propagating, fmt.Errorf("%s: %w", doing, errRace))
	case reason == "rateLimitExceeded", reason == "quotaExceeded", reason == "jobRateLimitExceeded", code == http.StatusTooManyRequests:
		return fault.Wait(fault.Quota, cause)
	case code >= http.StatusInternalServerError, code == http.StatusRequestTimeout, reason == "backendError",
		reason == "jobBackendError", reason == "jobInternalError", reason == "tableUnavailable": // which come as 400
		return fault.Wait(fault.Unavailable, cause)
	case reason == "accessNotConfigured":
		return fault.Hold(fault.PermissionDenied, cause, enableAPIs)
	case reason == "billingNotEnabled":
		return fault.Hold(fault.PermissionDenied, cause, enableBilling)
	case code == http.StatusUnauthorized:
		return fault.Hold(fault.PermissionDenied, cause, checkCredentials)
	case code == http.StatusForbidden && reason != "responseTooLarge":
		return fault.Hold(fault.PermissionDenied, cause, "grant weir's account "+permission)
	case code == http.StatusNotFound:
		return fault.Hold(fault.NotFound, cause, "check the project's and the dataset's names")
	default:
		return fault.Hold(fault.RequestRefused, cause, "change the output's settings or the table to suit")
	}
}
