package load

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sink/table"
)

// Job names a load job.
type Job = table.Job

// Failure is why a job loaded nothing.
type Failure struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// isFinal reports that the same files would fail again. Any other failure is waited out.
func (f *Failure) isFinal() bool {
	switch f.Reason {
	case "invalid", "notFound", "resourcesExceeded":
		return true
	}
	return strings.Contains(strings.ToLower(f.Message), "too many partitions")
}

func (f *Failure) explain(name table.Name) error {
	cause := fmt.Errorf("the last load job for %s failed, and the next interval's will have its rows: %s: %s", name, f.Reason, f.Message)
	switch f.Reason {
	case "accessDenied":
		return fault.Hold(fault.PermissionDenied, cause, "grant weir's account bigquery.tables.updateData, and storage.objects.get and storage.buckets.get on the staging bucket")
	case "quotaExceeded", "rateLimitExceeded", "jobRateLimitExceeded":
		return fault.Wait(fault.Quota, cause)
	}
	return fault.Wait(fault.Unavailable, cause)
}

// jobs is BigQuery, for one table.
type jobs interface {
	// where returns a job without an id, in the place where the table's must run. It has no location if the dataset is gone.
	where(ctx context.Context) (Job, error)
	// run starts a job on some of the folder's objects, unless one has its id. It reports whether that job has ended, and how.
	run(ctx context.Context, job Job, files []string) (ended bool, _ *Failure, _ error)
}

type bigQuery struct {
	table   *table.Table
	project string
	folder  string
}

func (b bigQuery) where(ctx context.Context) (Job, error) {
	location, err := b.table.Location(ctx)
	return Job{Project: b.project, Location: location}, err
}

func (b bigQuery) run(ctx context.Context, job Job, files []string) (bool, *Failure, error) {
	status, err := b.table.JobStatus(ctx, job)
	if status == nil && err == nil {
		err = b.start(ctx, job, files)
	}
	switch {
	case err != nil || status == nil || status.State != "DONE":
		return false, nil, err
	case status.ErrorResult == nil:
		return true, nil, nil
	}
	return true, &Failure{status.ErrorResult.Reason, status.ErrorResult.Message}, nil
}

func (b bigQuery) start(ctx context.Context, job Job, files []string) error {
	uris := make([]string, len(files))
	for i, name := range files {
		uris[i] = "gs://" + b.folder + name
	}
	err := b.table.StartLoad(ctx, job, uris)
	// Another pod's request for the same job may yet be taken. Only a job that has the id, and fails, proves that the files were not loaded.
	if errors.Is(err, table.ErrLoadRefused) {
		return b.table.StartLoad(ctx, job, []string{"gs://" + b.folder + "none"})
	}
	return err
}
