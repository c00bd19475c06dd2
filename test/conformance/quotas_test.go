package conformance

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

func (e *env) quotas(q fakebq.Quotas) { e.server.SetFaults(fakebq.Faults{Quotas: q}) }

// in returns e with a new dataset in another location. It is for the stand-in only.
func (e *env) in(location string) *env {
	moved := *e
	moved.dataset = e.client.Dataset("in_" + strings.ReplaceAll(location, "-", "_"))
	e.ok(moved.dataset.Create(e.Context(), &bigquery.DatasetMetadata{Location: location}))
	return &moved
}

func (e *env) says(err error, want string) {
	e.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		e.Fatalf("got %v, want an error that says %q", err, want)
	}
}

func TestOpenConnectionsCountAgainstTheirLocation(t *testing.T) {
	e := standIn(t)
	one := e.idTable()
	two := e.idTable()
	abroad := e.in("europe-west1")
	e.quotas(fakebq.Quotas{Connections: 1})
	c := e.pipeline(one, 1)
	e.ok(c.receive().err)
	e.ok(c.append(e.request(e.defaultStream(two), idField, ids(2)...)).err)
	e.fails(e.appendOnce(two, idField, ids(3)...).err, codes.ResourceExhausted)
	e.ok(abroad.appendOnce(abroad.idTable(), idField, nil).err)

	e.ok(c.rpc.CloseSend())
	e.equal(errors.Is(c.receive().err, io.EOF), true)
	e.ok(e.appendOnce(two, idField, ids(4)...).err)
	e.holds(two, 2, 4)
}

func TestAppendsPastTheThroughputQuotaAreRefused(t *testing.T) {
	e := standIn(t)
	table := e.table(col("id", "INT64"), col("note", "STRING"))
	abroad := e.in("EU")
	e.quotas(fakebq.Quotas{BytesPerSecond: 1})
	e.ok(e.appendOnce(table, idField+noteField, text(2, strings.Repeat("x", 1000))).err)
	over := e.appendOnce(table, idField, nil).err
	e.fails(over, codes.ResourceExhausted)
	e.says(over, "Exceeds 'AppendRows throughput' quota")
	e.ok(abroad.appendOnce(abroad.idTable(), idField, nil).err)
	e.quotas(fakebq.Quotas{})
	e.ok(e.appendOnce(table, idField, nil).err)
	e.rows(table, 2)
}

func TestStreamsAreLimitedByTheHourAndByTheTable(t *testing.T) {
	e := standIn(t)
	const kind = storagepb.WriteStream_BUFFERED
	table := e.idTable()
	sameLocation := e.in("us")
	abroad := e.in("EU")
	e.quotas(fakebq.Quotas{StreamsPerHour: 3, UnfinalizedStreams: 1})
	first := e.stream(table, kind)
	e.fails(errOf(e.createStream(table, kind)), codes.FailedPrecondition)
	e.ok(errOf(e.finalize(first)))
	e.stream(table, kind)
	sameLocation.stream(sameLocation.idTable(), kind)
	e.fails(errOf(e.createStream(e.idTable(), kind)), codes.ResourceExhausted)

	described, err := abroad.getStream(abroad.stream(abroad.idTable(), kind))
	e.ok(err)
	e.equal([]any{described.GetType(), described.GetLocation()}, []any{kind, "eu"})
}

func TestASlowConnectionCarriesOneRequestAfterAnother(t *testing.T) {
	e := standIn(t)
	stream := e.defaultStream(e.table(col("note", "STRING")))
	e.server.SetFaults(fakebq.Faults{ConnectionBytesPerSecond: 1_000_000})
	c := e.dial(stream)
	sent := time.Now()
	for range 3 {
		c.send(e.request(stream, noteField, text(2, strings.Repeat("x", 20_000))))
	}
	e.ok(errors.Join(c.receive().err, c.receive().err, c.receive().err))
	e.equal(time.Since(sent) >= 60*time.Millisecond, true)
}

func TestAnyCallCanBeDelayed(t *testing.T) {
	e := standIn(t)
	table := e.idTable()
	const delay = 30 * time.Millisecond
	e.inject(fakebq.Failure{Call: fakebq.CallCreateStream, Delay: fakebq.Duration(delay)})
	sent := time.Now()
	e.stream(table, storagepb.WriteStream_BUFFERED)
	e.equal(time.Since(sent) >= delay, true)

	e.inject(fakebq.Failure{Call: fakebq.CallGetTable, Delay: forever})
	done := make(chan error)
	go func() { done <- errOf(e.get(table)) }()
	e.until("the call is held", func() bool { return e.server.Stats().InjectedFailures == 2 })
	e.inject()
	e.ok(<-done)
}

func TestARESTQuotaIsToldFromARateLimitAndADenialByItsReason(t *testing.T) {
	e := standIn(t)
	table := e.idTable()
	e.inject(
		fakebq.Failure{Call: fakebq.CallGetTable, Times: 1, Code: codes.ResourceExhausted},
		fakebq.Failure{Call: fakebq.CallGetTable, Times: 1, Code: codes.ResourceExhausted, Reason: "rateLimitExceeded"},
		fakebq.Failure{Call: fakebq.CallGetTable, Times: 1, Code: codes.PermissionDenied},
	)
	for _, reason := range []string{"quotaExceeded", "rateLimitExceeded", "accessDenied"} {
		e.refused(errOf(e.get(table)), 403, reason)
	}
	e.ok(errOf(e.get(table)))
}
