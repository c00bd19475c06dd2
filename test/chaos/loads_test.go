//go:build interop

package chaos

import (
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

const staging = "gs://acme-weir/staging"

func failedJobs(s fakebq.Stats) int64 { return s.FailedLoadJobs }
func jobGets(s fakebq.Stats) int64    { return s.JobGets }

func on(object string, how fakebq.Failure) fakebq.Failure {
	how.Object = object
	return how
}

// loadAilments are those of the bucket and of jobs.
var loadAilments = []ailment{
	{"outage", fakebq.Faults{Outage: true}, nil, injected},
	{"tables.get fails", failing(fakebq.CallGetTable, unavailable), nil, injected},
	{"tables.patch applied, fails", failing(fakebq.CallPatchTable, unanswered), (*world).addColumn, injected},
	{"datasets.get fails", failing(fakebq.CallGetDataset, unavailable), nil, injected},

	{"a file's upload fails", failing(fakebq.CallInsertObject, on(".avro", unavailable)), nil, injected},
	{"a file's upload applied, fails", failing(fakebq.CallInsertObject, on(".avro", unanswered)), nil, injected},
	{"a file's upload stalls", failing(fakebq.CallInsertObject, on(".avro", fakebq.Failure{Stall: true})), nil, injected},
	{"an offer applied, fails", failing(fakebq.CallInsertObject, on("offers/", unanswered)), nil, injected},
	{"the chain's write applied, fails", failing(fakebq.CallInsertObject, on("chain.json", unanswered)), nil, injected},
	{"the chain's write stalls", failing(fakebq.CallInsertObject, on("chain.json", fakebq.Failure{Stall: true})), nil, injected},
	{"the chain's read comes late", failing(fakebq.CallGetObject, fakebq.Failure{Stall: true, Applied: true}), nil, injected},
	{"a listing fails", failing(fakebq.CallListObjects, unavailable), nil, injected},
	{"a listing comes late", failing(fakebq.CallListObjects, fakebq.Failure{Stall: true, Applied: true}), nil, injected},
	{"a delete fails", failing(fakebq.CallDeleteObject, unavailable), nil, injected},
	{"a delete applied, fails", failing(fakebq.CallDeleteObject, unanswered), nil, injected},
	{"storage.objects.create denied", denying(fakebq.ObjectsCreate), nil, injected},

	{"jobs.create denied", denying(fakebq.JobsCreate), nil, injected},
	{"jobs.insert fails", failing(fakebq.CallInsertJob, unavailable), nil, injected},
	{"jobs.insert applied, fails", failing(fakebq.CallInsertJob, unanswered), nil, injected},
	{"jobs.insert stalls", failing(fakebq.CallInsertJob, fakebq.Failure{Stall: true}), nil, injected},
	{"jobs.get fails", failing(fakebq.CallGetJob, unavailable), nil, injected},
	{"a job runs on", fakebq.Faults{LoadRunning: untilLifted}, nil, jobGets},
	{"a job fails", failing(fakebq.CallLoad, fakebq.Failure{Code: codes.Internal, Reason: "jobBackendError"}), nil, failedJobs},
	{"the jobs' quota is spent", failing(fakebq.CallLoad, fakebq.Failure{Code: codes.ResourceExhausted, Reason: "quotaExceeded"}), nil, failedJobs},
	{"a job is refused", failing(fakebq.CallLoad, fakebq.Failure{Code: codes.InvalidArgument, Reason: "invalid", Times: 2}), nil, failedJobs},
	{"staged files are deleted", fakebq.Faults{LoadPending: untilLifted}, (*world).deleteStaged, jobGets},
	{"rows are too old", fakebq.Faults{}, (*world).sendTooOld, appended},
}

func (w *world) stagedFiles() []string {
	return slices.DeleteFunc(w.BigQuery.Objects(staging), func(name string) bool { return !strings.HasSuffix(name, ".avro") })
}

func (w *world) deleteStaged() {
	w.Await(func() error {
		deleted := 0
		for _, name := range w.stagedFiles() {
			if w.BigQuery.DeleteObject(name) == nil {
				deleted++
			}
		}
		return rig.Want(deleted > 0, "there is no file to delete")
	})
}

// expectNothingStaged gives each partition one more job, which sweeps up after its former owners.
func (w *world) expectNothingStaged() {
	w.traffic.send(w.t.Context(), partitions)
	must(w.t, w.traffic.err)
	w.topic.AwaitCommitted()
	if files := w.stagedFiles(); len(files) > 0 {
		w.t.Errorf("these files are left behind: %v", files)
	}
}
