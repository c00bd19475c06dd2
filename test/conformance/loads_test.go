package conformance

import (
	"bytes"
	"crypto/rand"
	"slices"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

type record = map[string]any

// stage writes an Avro file whose records have the given fields, and returns its URI.
func (b bucket) stage(codec ocf.Codec, fields string, records ...record) string {
	b.Helper()
	var file bytes.Buffer
	writer, err := ocf.NewWriter(&file, avro.MustParse(`{"type":"record","name":"Row","fields":[`+fields+`]}`), ocf.WithCodec(codec))
	b.ok(err)
	for _, r := range records {
		b.ok(writer.Encode(r))
	}
	b.ok(writer.Close())
	name := rand.Text() + ".avro"
	b.ok(errOf(b.put(name, 0, file.Bytes())))
	return b.uri(name)
}

const avroID = `{"name":"id","type":["null","long"]}`

func (b bucket) stageID(id int64) string { return b.stage(nil, avroID, record{"id": id}) }

// loadJob describes a load that declares the table's own schema.
func (e *env) loadJob(table string, uris ...string) *bq.Job {
	load := &bq.JobConfigurationLoad{
		SourceFormat: "AVRO", SourceUris: uris, CreateDisposition: "CREATE_NEVER", WriteDisposition: "WRITE_APPEND",
		UseAvroLogicalTypes: true, DecimalTargetTypes: []string{"NUMERIC", "BIGNUMERIC"},
		DestinationTable: &bq.TableReference{ProjectId: e.project, DatasetId: e.dataset.DatasetID, TableId: table},
	}
	if found, err := e.get(table); err == nil {
		load.Schema = found.Schema
	}
	return &bq.Job{JobReference: &bq.JobReference{JobId: rand.Text(), Location: "US"}, Configuration: &bq.JobConfiguration{Load: load}}
}

func (e *env) submit(job *bq.Job) error { return errOf(e.rest.Jobs.Insert(e.project, job).Do()) }

func (e *env) await(job *bq.Job, state string) (found *bq.Job) {
	e.Helper()
	e.until("the job is "+state, func() bool {
		var err error
		found, err = e.rest.Jobs.Get(e.project, job.JobReference.JobId).Location(job.JobReference.Location).Do()
		e.ok(err)
		return found.Status.State == state
	})
	return found
}

// ends waits for a job, and checks the reason of its errorResult. No reason means success.
func (e *env) ends(job *bq.Job, reason string) *bq.Job {
	e.Helper()
	found := e.await(job, "DONE")
	result := found.Status.ErrorResult
	if result == nil && reason != "" || result != nil && result.Reason != reason {
		e.Fatalf("the job ended with %+v, want the reason %q", result, reason)
	}
	return found
}

func (e *env) loads(job *bq.Job, reason string) *bq.Job {
	e.Helper()
	e.ok(e.submit(job))
	return e.ends(job, reason)
}

func TestALoadAddsTheRowsOfAllItsFiles(t *testing.T) {
	b := anywhere(t).bucket()
	table := b.idTable()
	var uris []string
	for i, codec := range []ocf.Codec{nil, ocf.SnappyCodec(), ocf.DeflateCodec(1), ocf.MustZstdCodec(nil, nil)} {
		uris = append(uris, b.stage(codec, avroID, record{"id": i}))
	}
	b.equal(b.loads(b.loadJob(table, uris...), "").Statistics.Load.OutputRows, int64(4))
	b.holds(table, 0, 1, 2, 3)
	b.loads(b.loadJob(table, b.uri("*.avro")), "")
	b.holds(table, 0, 1, 2, 3, 0, 1, 2, 3)
}

func TestAFailedLoadAddsNothingAndKeepsItsID(t *testing.T) {
	b := anywhere(t).bucket()
	table := b.table(mode("REQUIRED", col("id", "INT64")))
	good := b.stageID(1)
	failed := b.loadJob(table, good, b.stage(nil, avroID, record{"id": 2}, record{"id": nil}))
	b.loads(failed, "invalid")
	b.loads(b.loadJob(table, good, b.uri("absent")), "notFound")
	b.loads(b.loadJob("absent", good), "notFound")
	b.holds(table)
	succeeded := b.loadJob(table, good)
	b.loads(succeeded, "")
	b.refused(b.submit(failed), 409, "duplicate")
	b.refused(b.submit(succeeded), 409, "duplicate")
	b.holds(table, 1)
}

func TestAJobIsFoundOnlyInItsLocation(t *testing.T) {
	b := standIn(t).bucket()
	b.dataset = b.client.Dataset("european")
	b.ok(errOf(b.rest.Datasets.Insert(b.project, &bq.Dataset{Location: "EU", DatasetReference: &bq.DatasetReference{DatasetId: "european"}}).Do()))
	job := b.loadJob(b.idTable(), b.stageID(1))
	b.refused(b.submit(job), 404, "notFound")
	job.JobReference.Location = ""
	b.ok(b.submit(job))
	b.refused(errOf(b.rest.Jobs.Get(b.project, job.JobReference.JobId).Do()), 404, "notFound")
	dataset, err := b.rest.Datasets.Get(b.project, "european").Do()
	b.ok(err)
	job.JobReference.Location = dataset.Location
	b.ends(job, "")
}

func TestAMalformedLoadIsRefusedAtTheInsert(t *testing.T) {
	b := anywhere(t).bucket()
	table := b.idTable()
	badID := b.loadJob(table, b.uri("a"))
	badID.JobReference.JobId = "a.b"
	for _, job := range []*bq.Job{badID, b.loadJob(table), b.loadJob(table, slices.Repeat([]string{b.uri("a")}, 10_001)...)} {
		b.refused(b.submit(job), 400, "invalid")
	}
}

func TestALoadDropsAFieldThatItsSchemaLacks(t *testing.T) {
	b := anywhere(t).bucket()
	table := b.idTable()
	file := b.stage(nil, avroID+`,{"name":"extra","type":"long"}`, record{"id": 1, "extra": 2})
	b.loads(b.loadJob(table, file), "")
	for _, declared := range []*bq.TableSchema{nil, {Fields: columns{col("id", "INT64"), col("extra", "INT64")}}} {
		job := b.loadJob(table, file)
		job.Configuration.Load.Schema = declared
		b.loads(job, "invalid")
	}
	b.holds(table, 1)
}

func TestCancellingStopsOnlyAPendingLoad(t *testing.T) {
	b := standIn(t).bucket()
	table := b.idTable()
	b.server.SetFaults(fakebq.Faults{LoadPending: forever})
	early := b.loadJob(table, b.stageID(1))
	late := b.loadJob(table, b.stageID(2))
	b.ok(b.submit(early))
	b.ok(b.submit(late))
	b.await(early, "PENDING")
	b.ok(errOf(b.rest.Jobs.Cancel(b.project, early.JobReference.JobId).Do()))
	b.server.SetFaults(fakebq.Faults{LoadRunning: forever})
	b.await(late, "RUNNING")
	b.ok(errOf(b.rest.Jobs.Cancel(b.project, late.JobReference.JobId).Do()))
	b.holds(table)
	b.inject()
	b.ends(early, "stopped")
	b.ends(late, "")
	b.holds(table, 2)
}

func TestJobsSurviveARestart(t *testing.T) {
	b := standIn(t).bucket()
	table := b.idTable()
	finished := b.loadJob(table, b.stageID(1))
	b.loads(finished, "")
	b.server.SetFaults(fakebq.Faults{LoadRunning: forever})
	interrupted := b.loadJob(table, b.stageID(2))
	b.ok(b.submit(interrupted))
	b.await(interrupted, "RUNNING")
	b.restart()
	b.refused(b.submit(finished), 409, "duplicate")
	b.equal(b.ends(finished, "").Statistics.Load.OutputRows, int64(1))
	b.ends(interrupted, "")
	b.holds(table, 1, 2)
}

func TestALoadMeetsFaultsBeforeAndAfterItsWork(t *testing.T) {
	b := standIn(t).bucket()
	table := b.idTable()
	job := b.loadJob(table, b.stageID(1))
	b.inject(fakebq.Failure{Call: fakebq.CallInsertJob, Table: table, Code: codes.Unavailable})
	b.refused(b.submit(job), 503, "backendError")
	b.inject(fakebq.Failure{Call: fakebq.CallInsertJob, Code: codes.Unavailable, Applied: true})
	b.refused(b.submit(job), 503, "backendError")
	b.ends(job, "")
	b.inject(fakebq.Failure{Call: fakebq.CallGetJob, Table: table, Code: codes.Unavailable})
	b.refused(errOf(b.rest.Jobs.Get(b.project, job.JobReference.JobId).Do()), 503, "backendError")
	b.inject(fakebq.Failure{Call: fakebq.CallLoad, Code: codes.Unavailable})
	b.loads(b.loadJob(table, b.stageID(2)), "jobBackendError")
	b.server.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.JobsCreate, Times: 1}, {Permission: fakebq.ObjectsGet}}})
	b.refused(b.submit(b.loadJob(table, b.stageID(3))), 403, "accessDenied")
	b.loads(b.loadJob(table, b.stageID(4)), "accessDenied")
	b.holds(table, 1)
	stats := b.server.Stats()
	b.equal([]int64{stats.LoadJobs, stats.FailedLoadJobs, stats.LoadedRows, stats.ObjectsWritten}, []int64{3, 2, 1, 4})
}

func TestFailedLoadsSpendQuotaToo(t *testing.T) {
	for _, quotas := range []fakebq.Quotas{{LoadsPerTable: 2}, {LoadsPerProject: 2}} {
		b := standIn(t).bucket()
		table := b.idTable()
		file := b.stageID(1)
		b.server.SetFaults(fakebq.Faults{NoLoadRateLimit: true, Quotas: quotas})
		b.loads(b.loadJob(table, b.uri("absent")), "notFound")
		b.loads(b.loadJob(table, file), "")
		b.loads(b.loadJob(table, file), "quotaExceeded")
		b.server.SetFaults(fakebq.Faults{NoLoadRateLimit: true, Quotas: quotas, Outcomes: fakebq.Outcomes{LoadQuotaAtInsert: true}})
		job := b.loadJob(table, file)
		b.refused(b.submit(job), 403, "quotaExceeded")
		b.inject()
		b.loads(job, "")
		b.holds(table, 1, 1)
	}
}

func TestLoadsShareATablesRateOfUpdates(t *testing.T) {
	b := standIn(t).bucket()
	table := b.idTable()
	file := b.stageID(1)
	b.until("a load is too fast", func() bool {
		job := b.loadJob(table, file)
		b.ok(b.submit(job))
		result := b.await(job, "DONE").Status.ErrorResult
		return result != nil && result.Reason == "jobRateLimitExceeded"
	})
}

func TestALoadIsChargedForEachPartitionThatItTouches(t *testing.T) {
	b := standIn(t).bucket()
	partitioned := withColumns(col("id", "INT64"), col("day", "DATE"))
	partitioned.TimePartitioning = &bq.TimePartitioning{Type: "DAY", Field: "day"}
	table := b.create(partitioned)
	now := time.Now()
	daysAgo := func(days ...int) *bq.Job {
		var records []record
		for _, n := range days {
			records = append(records, record{"id": n, "day": now.UTC().AddDate(0, 0, -n)})
		}
		return b.loadJob(table, b.stage(nil, avroID+`,{"name":"day","type":{"type":"int","logicalType":"date"}}`, records...))
	}
	b.server.SetFaults(fakebq.Faults{Quotas: fakebq.Quotas{PartitionsPerLoad: 2, PartitionChanges: 3}})
	b.loads(daysAgo(1, 2, 3), "invalid")
	b.loads(daysAgo(1, 2, 2), "")
	b.loads(daysAgo(1, 2), "quotaExceeded")
	b.loads(daysAgo(5000), "invalid")
	b.server.SetFaults(fakebq.Faults{
		Quotas:   fakebq.Quotas{LoadsPerTable: 1},
		Outcomes: fakebq.Outcomes{LoadIgnoresPartitionWindow: true, PartitionQuotaOnly: true},
	})
	b.loads(daysAgo(5000), "")
	b.holds(table, 1, 2, 2, 5000)
}

func TestALoadMayWipeThePolicyTagsThatItOmits(t *testing.T) {
	b := standIn(t).bucket()
	table := b.table(&column{Name: "id", Type: "INT64", PolicyTags: &bq.TableFieldSchemaPolicyTags{Names: []string{"projects/p/locations/us/taxonomies/1/policyTags/2"}}})
	for _, wipes := range []bool{false, true} {
		b.outcomes(fakebq.Outcomes{LoadWipesPolicyTags: wipes})
		job := b.loadJob(table, b.stageID(1))
		job.Configuration.Load.Schema.Fields[0].PolicyTags = nil
		b.loads(job, "")
		found, err := b.get(table)
		b.ok(err)
		b.equal(found.Schema.Fields[0].PolicyTags == nil, wipes)
	}
}
