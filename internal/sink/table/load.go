package table

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	rest "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/option"
	cloudstorage "google.golang.org/api/storage/v1"

	"github.com/weir/weir/internal/client/googleauth"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
)

// This file makes the calls that load jobs need. Package load decides when.

// Job names a job. Its JSON is a stored format.
type Job struct {
	Project  string `json:"project"`
	Location string `json:"location"`
	ID       string `json:"id"`
}

// ErrLoadRefused is in the error for a request that BigQuery will not make a job of.
var ErrLoadRefused = errors.New("BigQuery refuses the job")

// Storage returns a client of Cloud Storage for the same account. With an emulator, that serves it too.
func (c *Client) Storage() (*cloudstorage.Service, error) { return c.cloudStorage() }

func (c *Client) connectToStorage(config Config) (*cloudstorage.Service, error) {
	if c.transport != nil {
		return cloudstorage.NewService(c.ctx,
			option.WithHTTPClient(&http.Client{Transport: c.transport}), option.WithEndpoint("http://"+config.EmulatorHTTP+"/storage/v1/"))
	}
	found, err := config.Account.Credentials(cloudstorage.DevstorageReadWriteScope)
	if err != nil {
		return nil, err
	}
	return cloudstorage.NewService(c.ctx, option.WithAuthCredentials(found), option.WithLogger(googleauth.Silent), option.WithTelemetryDisabled())
}

// Takes reports whether the table has every column of a layout. A job would drop the others in silence.
func (t *Table) Takes(ctx context.Context, rows *layout.Layout) (bool, error) {
	columns, _, err := t.Columns(ctx)
	return fits(rows.Columns, columns), err
}

// Location returns that of the table's dataset, or nothing if there is no such dataset. Without it a job can be started, but not found again.
func (t *Table) Location(ctx context.Context) (string, error) {
	dataset, err := call(ctx, t.client, func(ctx context.Context) (*rest.Dataset, error) {
		return t.client.rest.Datasets.Get(t.name.Project, t.name.Dataset).Context(ctx).Do()
	})
	if hasStatus(err, http.StatusNotFound) {
		return "", nil
	}
	if err != nil {
		return "", classifyREST(err, "read the dataset of "+t.name.String(), "bigquery.datasets.get")
	}
	return dataset.Location, nil
}

// JobStatus returns nil if there is no such job.
func (t *Table) JobStatus(ctx context.Context, job Job) (*rest.JobStatus, error) {
	found, err := call(ctx, t.client, func(ctx context.Context) (*rest.Job, error) {
		return t.client.rest.Jobs.Get(job.Project, job.ID).Location(job.Location).Fields("status").Context(ctx).Do()
	})
	if hasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, classifyREST(err, "read the load job "+job.ID, "bigquery.jobs.get")
	}
	if found.Status != nil && found.Status.ErrorResult != nil {
		t.Invalidate() // the table may have changed under the rows
	}
	return found.Status, nil
}

// StartLoad starts a job that appends Avro files to the table, unless a job has that id already.
func (t *Table) StartLoad(ctx context.Context, job Job, uris []string) error {
	resource, err := t.get(ctx)
	if err != nil {
		return err
	}
	settings := &rest.JobConfigurationLoad{
		DestinationTable: &rest.TableReference{ProjectId: t.name.Project, DatasetId: t.name.Dataset, TableId: t.name.Table},
		SourceUris:       uris, SourceFormat: "AVRO", UseAvroLogicalTypes: true, DecimalTargetTypes: []string{"NUMERIC", "BIGNUMERIC"},
		CreateDisposition: "CREATE_NEVER", WriteDisposition: "WRITE_APPEND",
	}
	// A job drops in silence what its schema lacks. The table's own has every column, as Takes has found.
	if resource != nil {
		settings.Schema = resource.Schema
	}
	_, err = call(ctx, t.client, func(ctx context.Context) (*rest.Job, error) {
		return t.client.rest.Jobs.Insert(job.Project, &rest.Job{
			JobReference:  &rest.JobReference{ProjectId: job.Project, Location: job.Location, JobId: job.ID},
			Configuration: &rest.JobConfiguration{Load: settings},
		}).Fields("status").Context(ctx).Do()
	})
	if hasStatus(err, http.StatusConflict) {
		return nil
	}
	if err != nil && (reasonOf(err) == "invalid" || reasonOf(err) == "notFound") {
		t.Invalidate() // so that the next record makes a table that is gone
		return fault.Hold(fault.RequestRefused, fmt.Errorf("load %s: %w: %w", t.name, ErrLoadRefused, err), "create the table and its dataset again if they are gone, as with `weir apply`")
	}
	return classifyREST(err, "start a load job for "+t.name.String(), "bigquery.jobs.create")
}
