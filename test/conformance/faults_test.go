package conformance

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

// forever is a delay that only clearing the fault ends.
const forever = fakebq.Duration(time.Hour)

// pipeline sends each id in a request of its own, and reads no answer.
func (e *env) pipeline(table string, numbers ...int64) conn {
	stream := e.defaultStream(table)
	c := e.dial(stream)
	for _, row := range ids(numbers...) {
		c.send(e.request(stream, idField, row))
	}
	return c
}

func TestLatencyDelaysAnswersWithoutDelayingTheNextRequest(t *testing.T) {
	e := standIn(t)
	table := e.idTable()
	const latency = 30 * time.Millisecond
	e.server.SetFaults(fakebq.Faults{AppendLatency: fakebq.Duration(latency)})
	sent := time.Now()
	e.ok(e.appendOnce(table, idField, ids(1)...).err)
	e.equal(time.Since(sent) >= latency, true)

	e.server.SetFaults(fakebq.Faults{AppendLatency: forever})
	e.pipeline(table, 2, 3, 4)
	e.until("all are stored though none is answered", func() bool { return e.server.Stats().Rows == 4 })
}

func TestAStallHoldsAppendsUntilItIsCleared(t *testing.T) {
	e := standIn(t)
	table := e.idTable()
	e.server.SetFaults(fakebq.Faults{Stall: true})
	c := e.pipeline(table, 1, 2)
	e.until("both have arrived", func() bool { return e.server.Stats().AppendRequests == 2 })
	e.holds(table)
	e.server.SetFaults(fakebq.Faults{})
	e.ok(errors.Join(c.receive().err, c.receive().err))
	e.holds(table, 1, 2)
}

func TestOneTableCanHangWithItsRowStored(t *testing.T) {
	e := standIn(t)
	hung := e.idTable()
	other := e.idTable()
	e.inject(fakebq.Failure{Call: fakebq.CallAppend, Table: hung, Stall: true, Applied: true, Code: codes.Internal})
	c := e.pipeline(hung, 1)
	e.until("the row is stored", func() bool { return e.server.Stats().Rows == 1 })
	e.ok(e.appendOnce(other, idField, ids(2)...).err)
	e.inject()
	e.fails(c.receive().err, codes.Internal)
	e.holds(hung, 1)
}

func TestAnOutageAndAnExhaustedQuota(t *testing.T) {
	e := standIn(t)
	table, stream := e.buffered(1)
	e.server.SetFaults(fakebq.Faults{Outage: true})
	e.refused(errOf(e.get(table)), 503, "backendError")
	e.fails(errOf(e.flush(stream, 0)), codes.Unavailable)
	e.fails(e.appendOnce(table, idField, nil).err, codes.Unavailable)
	e.equal(e.query("select count(*) from "+table), `[[0]]`)

	e.server.SetFaults(fakebq.Faults{QuotaExhausted: true})
	e.fails(e.appendOnce(table, idField, nil).err, codes.ResourceExhausted)
	e.fails(errOf(e.createStream(table, storagepb.WriteStream_BUFFERED)), codes.ResourceExhausted)
	e.gives(0)(e.flush(stream, 0))
}

func TestAFailureCanSkipCallsAndRunOut(t *testing.T) {
	e := standIn(t)
	table := e.idTable()
	e.inject(fakebq.Failure{Call: fakebq.CallAppend, Skip: 1, Times: 2, Code: codes.Internal, StorageError: "KMS_SERVICE_ERROR", InBand: true})
	c := e.pipeline(table, 1, 2, 3, 4)
	e.ok(c.receive().err)
	e.equal(storageCode(c.receive().err), storagepb.StorageError_KMS_SERVICE_ERROR)
	e.fails(c.receive().err, codes.Internal)
	e.ok(c.receive().err)
	e.holds(table, 1, 4)
}

func TestAReplyCanBeLostAfterTheWorkIsDone(t *testing.T) {
	e := standIn(t)
	table, stream := e.buffered(1)
	e.inject(
		fakebq.Failure{Call: fakebq.CallAppend, Times: 1, EOF: true},
		fakebq.Failure{Call: fakebq.CallAppend, Applied: true, Code: codes.Unavailable},
		fakebq.Failure{Call: fakebq.CallFlush, Applied: true, Code: codes.DeadlineExceeded},
		fakebq.Failure{Call: fakebq.CallInsertTable, Table: "events.fresh", Applied: true, Code: codes.Internal},
	)
	e.equal(errors.Is(e.appendOnce(table, idField, ids(2)...).err, io.EOF), true)
	lost := e.pipeline(table, 3, 4).receive()
	e.fails(lost.err, codes.Unavailable)
	e.equal(lost.inBand, false)
	e.fails(errOf(e.flush(stream, 0)), codes.DeadlineExceeded)
	e.holds(table, 1, 3)
	e.refused(errOf(e.insert("fresh", withColumns())), 500, "backendError")
	e.ok(errOf(e.get("fresh")))
}

func TestEachPermissionCanBeDeniedForOneTable(t *testing.T) {
	e := standIn(t)
	table := e.idTable()
	other := e.idTable()
	deny := func(permission fakebq.Permission, table string) {
		e.server.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: permission, Table: table}}})
	}
	deny(fakebq.TablesUpdateData, table)
	e.fails(e.appendOnce(table, idField, nil).err, codes.PermissionDenied)
	e.ok(errors.Join(e.appendOnce(other, idField, nil).err, errOf(e.get(table))))
	deny(fakebq.TablesGet, table)
	e.refused(errOf(e.get(table)), 403, "accessDenied")
	e.refused(errOf(e.patch(table, &bq.Table{})), 403, "accessDenied")
	deny(fakebq.TablesUpdate, "events."+table)
	e.refused(errOf(e.patch(table, &bq.Table{})), 403, "accessDenied")
	deny(fakebq.TablesCreate, "fresh")
	e.refused(errOf(e.insert("fresh", withColumns())), 403, "accessDenied")
	deny(fakebq.DatasetsCreate, "")
	e.refused(e.client.Dataset("fresh").Create(t.Context(), nil), 403, "accessDenied")
}

func TestRowErrorListsCanBeTruncated(t *testing.T) {
	e := standIn(t)
	e.server.SetFaults(fakebq.Faults{MaxRowErrors: 2})
	bad := []byte{0xff}
	e.badRows(e.appendOnce(e.idTable(), idField, bad, nil, bad, bad), 0, 2)
}

func TestAnIdleConnectionIsAbortedAndItsStreamSurvives(t *testing.T) {
	e := standIn(t)
	stream := e.stream(e.idTable(), storagepb.WriteStream_COMMITTED)
	c := e.dial(stream)
	e.ok(c.append(at(0, e.request(stream, idField, nil))).err)
	e.server.SetFaults(fakebq.Faults{IdleClose: fakebq.Duration(time.Millisecond)})
	e.fails(c.receive().err, codes.Aborted)
	e.server.SetFaults(fakebq.Faults{})
	e.ok(e.dial(stream).append(at(1, e.request(stream, idField, nil))).err)
}

func TestTheServerCanExpireOrFinalizeAStream(t *testing.T) {
	e := standIn(t)
	for name, c := range map[string]struct {
		end  func(table string) error
		want codes.Code
	}{
		"expired by a call":   {func(table string) error { return errOf(e.server.ExpireStreams(table)) }, codes.NotFound},
		"finalized by a call": {func(table string) error { return errOf(e.server.FinalizeStreams(table)) }, codes.InvalidArgument},
	} {
		e.run(name, func(e *env) {
			_, bystander := e.buffered(1)
			table, stream := e.buffered(1)
			e.ok(c.end(table))
			e.fails(errOf(e.flush(stream, 0)), c.want)
			e.gives(0)(e.flush(bystander, 0))
		})
	}
	onFlush := func(f fakebq.Failure) []fakebq.Failure { f.Call = fakebq.CallFlush; return []fakebq.Failure{f} }
	for name, c := range map[string]struct {
		faults fakebq.Faults
		want   storagepb.StorageError_StorageErrorCode
	}{
		"idle too long":        {fakebq.Faults{StreamExpiry: 1}, storagepb.StorageError_STREAM_NOT_FOUND},
		"expired on a flush":   {fakebq.Faults{Failures: onFlush(fakebq.Failure{ExpireStream: true})}, storagepb.StorageError_STREAM_NOT_FOUND},
		"finalized on a flush": {fakebq.Faults{Failures: onFlush(fakebq.Failure{FinalizeStream: true})}, storagepb.StorageError_STREAM_FINALIZED},
	} {
		e.run(name, func(e *env) {
			table, stream := e.buffered(1)
			e.server.SetFaults(c.faults)
			e.equal(storageCode(errOf(e.flush(stream, 0))), c.want)
			e.outcomes(fakebq.Outcomes{ExpiredStreamInvalid: true})
			e.fails(errOf(e.flush(stream, 0)), codes.InvalidArgument)
			e.holds(table)
		})
	}
}

func TestPerUserRateLimitsApplyOnRequest(t *testing.T) {
	e := standIn(t)
	e.server.SetFaults(fakebq.Faults{UserRateLimits: true})
	e.until("an insert is limited", func() bool {
		_, err := e.insert("a.b", withColumns())
		return strings.Contains(err.Error(), "rateLimitExceeded")
	})
}

// sandboxCall calls one of the stand-in's own routes.
func (e *env) sandboxCall(method, path, body string) (status int, answer string) {
	request, err := http.NewRequestWithContext(e.Context(), method, "http://"+e.server.HTTPAddr()+path, strings.NewReader(body))
	e.ok(err)
	response, err := http.DefaultClient.Do(request)
	e.ok(err)
	defer response.Body.Close()
	read, err := io.ReadAll(response.Body)
	e.ok(err)
	return response.StatusCode, strings.TrimSpace(string(read))
}

func TestFaultsAndCountersAreServedOverHTTP(t *testing.T) {
	e := standIn(t)
	table, _ := e.buffered(1, 2)
	for _, typo := range []string{
		`{"outtage": true}`, `{"failures": [{"call": "apend", "code": 14}]}`, `{"failures": [{"call": "append"}]}`, `{"denials": [{"permission": "get"}]}`,
		`{"failures": [{"call": "append", "code": 14, "times": -1}]}`, `{"failures": [{"call": "tables.get", "expire_stream": true}]}`,
		`{"denials": [{"permission": "tables.get", "times": -1}]}`,
	} {
		status, _ := e.sandboxCall("PUT", "/sandbox/faults", typo)
		e.equal(status, 400)
	}
	e.sandboxCall("PUT", "/sandbox/faults", `{"append_latency": "1ms", "failures": [{"call": "append", "code": "ABORTED"}]}`)
	_, faults := e.sandboxCall("GET", "/sandbox/faults", "")
	e.equal(faults, `{"append_latency":"1ms","failures":[{"call":"append","code":10}]}`)
	large := e.request(e.defaultStream(table), idField, make([]byte, 5000))
	e.fails(e.dial(large.GetWriteStream()).append(large).err, codes.Aborted)
	e.ok(errOf(e.patch(table, &bq.Table{})))

	stats := e.server.Stats()
	e.equal(stats, fakebq.Stats{
		AppendRequests: 2, RejectedRequests: 1, Rows: 2, ConnectionsOpened: 2, ConnectionsOpen: 1, StreamsCreated: 1,
		TablesCreated: 1, TablePatches: 1, InjectedFailures: 1, LargestRequestBytes: max(5000, stats.LargestRequestBytes),
	})
	_, served := e.sandboxCall("GET", "/sandbox/stats", "")
	e.equal(strings.HasPrefix(served, `{"append_requests":2,"rejected_requests":1,"rows":2,`), true)
}
