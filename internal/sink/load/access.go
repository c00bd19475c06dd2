package load

import (
	"context"
	"fmt"
	"slices"
	"strings"

	storage "google.golang.org/api/storage/v1"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sink/table"
)

// bucketPermissions are those that weir and its jobs take. Replacing the chain takes both create and delete.
var bucketPermissions = []string{"storage.buckets.get", "storage.objects.create", "storage.objects.delete", "storage.objects.get", "storage.objects.list"}

// CheckBucket asks, without writing, whether this account could stage files in a bucket. A prefix may follow its name.
func CheckBucket(ctx context.Context, tables *table.Client, staging string) error {
	f := newCloudFolder(tables.Storage, staging)
	missing := slices.Clone(bucketPermissions)
	_, err := f.call(ctx, "ask for the permissions on", 0, func(ctx context.Context, service *storage.Service) error {
		held, err := service.Buckets.TestIamPermissions(f.bucket, bucketPermissions).Context(ctx).Do()
		if err == nil {
			missing = slices.DeleteFunc(missing, func(name string) bool { return slices.Contains(held.Permissions, name) })
		}
		return err
	})
	if err != nil || len(missing) == 0 {
		return err
	}
	return fault.Hold(fault.PermissionDenied, fmt.Errorf("weir's account lacks a permission on the bucket %s", f.bucket), "grant it "+strings.Join(missing, " and "))
}

// CheckJobs finds out whether this account may start jobs in a project, by a query that reads nothing and is free.
func CheckJobs(ctx context.Context, tables *table.Client, project string) error {
	err := tables.Query(ctx, project, "SELECT 1", nil, func([]any) error { return nil })
	if err != nil && fault.Of(err).ID == fault.PermissionDenied {
		return fault.Hold(fault.PermissionDenied, fmt.Errorf("weir's account may not start jobs in the project %s", project), "grant it bigquery.jobs.create there")
	}
	return err
}
