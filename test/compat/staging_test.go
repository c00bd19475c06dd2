package compat

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"google.golang.org/api/option"
	storage "google.golang.org/api/storage/v1"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

const (
	bucket  = "acme-weir"
	loading = ordersPipeline + "    load: {staging: 'gs://" + bucket + "', every: 1s}\n    outputs: [{table: orders}]\n"
)

// writeStaging returns the bucket's objects and the group's commit, while a job waits to run.
func writeStaging(t *testing.T) files {
	w := newWorld(t)
	w.configure(loading)
	w.order(valued(threeOrders...)...)
	w.BigQuery.SetFaults(fakebq.Faults{LoadPending: fakebq.Duration(time.Hour)})
	w.Start("run")
	w.Await(func() error { return rig.Want(w.BigQuery.Stats().LoadJobs > 0, "there is no job") })
	written := files{"commit.json": toLines(t, []commit{w.commitOf("weir-orders")})}
	for _, uri := range w.BigQuery.Objects("gs://" + bucket) {
		content, err := w.BigQuery.ReadObject(uri)
		check(t, err)
		written[strings.TrimPrefix(uri, "gs://")] = content
	}
	return written
}

// newStagedWorld has a sample's objects and commit. Kafka has other values at those offsets, so the rows show where they came from.
func newStagedWorld(t *testing.T, stored files) *world {
	w := newWorld(t)
	w.configure(loading)
	w.order(valued(`{"id":7}`, `{"id":8}`, `{"id":9}`)...)
	w.run(0, "apply")
	service, err := storage.NewService(t.Context(), option.WithoutAuthentication(), option.WithEndpoint("http://"+w.BigQuery.HTTPAddr()+"/storage/v1/"))
	check(t, err)
	for path, content := range stored {
		if name, isObject := strings.CutPrefix(path, bucket+"/"); isObject {
			_, err := service.Objects.Insert(bucket, &storage.Object{Name: name}).Media(bytes.NewReader(content)).Do()
			check(t, err)
		}
	}
	c := fromJSON[commit](t, stored["commit.json"])
	// The sample's cluster and topic are not this broker's.
	c.Metadata = committer.Metadata{Intent: committer.ParseMetadata(c.Metadata, c.Offset).Intent}.String()
	w.restoreCommit("weir-orders", c)
	return w
}

func TestStagingV1(t *testing.T) {
	t.Parallel()
	// A job that was planned months ago is not started, so the sample's is given today's date.
	stored := sample(t, "staging/v1")
	for path, content := range stored {
		if strings.HasSuffix(path, "chain.json") {
			stored = stored.with(t, fromJSON[map[string]any](t, content)["last_job"].(string), time.Now().Format(time.RFC3339))
		}
	}
	w := newStagedWorld(t, stored)
	w.drain()
	expect(t, "the rows", w.Query("select id from orders order by 1"), [][]any{{int64(1)}, {int64(2)}, {int64(3)}})
	expect(t, "the objects that are left", len(w.BigQuery.Objects("gs://"+bucket)), 1)
}

func TestAPipelineHoldsAtALaterChain(t *testing.T) {
	t.Parallel()
	w := newStagedWorld(t, sample(t, "staging/v1").with(t, `"format":1`, `"format":99`))
	w.awaitHold(w.Start("run"), "newer-format")
	expect(t, "jobs", w.BigQuery.Stats().LoadJobs, int64(0))
}
