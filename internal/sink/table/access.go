package table

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"cloud.google.com/go/bigquery/storage/managedwriter"
	rest "google.golang.org/api/bigquery/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/fault"
)

// These are the permissions that writing to a table can take.
const (
	mayAppend = "bigquery.tables.updateData"
	mayChange = "bigquery.tables.update"
	mayTag    = "bigquery.tables.setCategory"
)

// CheckWrite asks, without writing, whether a table that exists would take rows from this account.
func (t *Table) CheckWrite(ctx context.Context) error {
	if err := t.checkPermissions(ctx, mayAppend); err != nil {
		return err
	}
	return t.checkWriteAPI(ctx)
}

// CheckChange asks whether this account may add and relax the columns of a table that exists, and with tags also give them policy tags.
func (t *Table) CheckChange(ctx context.Context, tags bool) error {
	if tags {
		return t.checkPermissions(ctx, mayChange, mayTag)
	}
	return t.checkPermissions(ctx, mayChange)
}

func (t *Table) checkPermissions(ctx context.Context, wanted ...string) error {
	resource := managedwriter.TableParentFromParts(t.name.Project, t.name.Dataset, t.name.Table)
	held, err := call(ctx, t.client, func(ctx context.Context) (*rest.TestIamPermissionsResponse, error) {
		return t.client.rest.Tables.TestIamPermissions(resource, &rest.TestIamPermissionsRequest{Permissions: wanted}).Context(ctx).Do()
	})
	if err != nil {
		return classifyREST(err, "ask for the permissions on table "+t.name.String(), "bigquery.tables.get")
	}
	missing := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return slices.Contains(held.Permissions, name) })
	if len(missing) == 0 {
		return nil
	}
	return fault.Hold(fault.PermissionDenied, fmt.Errorf("weir's account may not write table %s (BigQuery says that it lacks a permission)", t.name),
		"grant weir's account "+strings.Join(missing, " and "))
}

// checkWriteAPI finds out whether the Storage Write API can be reached and is enabled. Its call
// needs only bigquery.tables.get, so it says nothing of the right to write.
func (t *Table) checkWriteAPI(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	_, err := t.client.storage.GetWriteStream(ctx, &storagepb.GetWriteStreamRequest{Name: streamName{t.name, defaultStream}.path()})
	if err == nil {
		return nil
	}
	answer := status.Convert(err)
	cause := fmt.Errorf("open %s for writing: %s: %s", t.name, answer.Code(), strings.TrimSuffix(answer.Message(), "."))
	if answer.Code() == codes.PermissionDenied {
		return writeDenied(cause, answer)
	}
	return cause
}

// These are the remedies for a denial that granting a role would not fix.
const (
	enableAPIs    = "enable bigquery.googleapis.com and bigquerystorage.googleapis.com in the project that Google names"
	enableBilling = "enable billing for the project"
)

// writeDenied is the hold for the Write API's PERMISSION_DENIED.
func writeDenied(cause error, answer *status.Status) error {
	switch message := answer.Message(); {
	case strings.Contains(message, "has not been used in project"):
		return fault.Hold(fault.PermissionDenied, cause, enableAPIs)
	case strings.Contains(message, "free tier"):
		return fault.Hold(fault.PermissionDenied, cause, enableBilling)
	}
	return fault.Hold(fault.PermissionDenied, cause, "grant weir's account "+mayAppend)
}
