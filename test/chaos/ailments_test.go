//go:build interop

package chaos

import (
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

// ailment is a fault of the BigQuery stand-in.
type ailment struct {
	name   string
	faults fakebq.Faults
	// provoke brings about the calls that meet it, where the traffic alone would not.
	provoke func(*world)
	// sign is the counter whose rise shows that it took effect.
	sign func(fakebq.Stats) int64
}

func injected(s fakebq.Stats) int64    { return s.InjectedFailures }
func rejected(s fakebq.Stats) int64    { return s.RejectedRequests }
func appended(s fakebq.Stats) int64    { return s.AppendRequests }
func reconnected(s fakebq.Stats) int64 { return s.ConnectionsOpened }
func newStreams(s fakebq.Stats) int64  { return s.StreamsCreated }

const (
	moment = fakebq.Duration(700 * time.Millisecond)
	// untilLifted is a delay that outlasts its round.
	untilLifted = fakebq.Duration(time.Hour)
)

// failing returns the faults in which every such call goes wrong.
func failing(call fakebq.Call, how fakebq.Failure) fakebq.Faults {
	how.Call = call
	return fakebq.Faults{Failures: []fakebq.Failure{how}}
}

func denying(permission fakebq.Permission) fakebq.Faults {
	return fakebq.Faults{Denials: []fakebq.Denial{{Permission: permission}}}
}

func with(faults fakebq.Faults, outcomes fakebq.Outcomes) fakebq.Faults {
	faults.Outcomes = outcomes
	return faults
}

var (
	unavailable = fakebq.Failure{Code: codes.Unavailable}
	unanswered  = fakebq.Failure{Code: codes.DeadlineExceeded, Applied: true}
)

// opening meets the first members, which create the dataset and the table.
var opening = fakebq.Faults{NewTableDelay: moment, Failures: []fakebq.Failure{
	{Call: fakebq.CallInsertDataset, Times: 1, Code: codes.Unavailable, Applied: true},
	{Call: fakebq.CallInsertTable, Times: 1, Code: codes.Unavailable, Applied: true},
}}

var ailments = []ailment{
	{"outage", fakebq.Faults{Outage: true}, nil, injected},
	{"stall", fakebq.Faults{Stall: true}, nil, injected},
	{"quota, in band", with(fakebq.Faults{QuotaExhausted: true}, fakebq.Outcomes{Channel: fakebq.InBand}), nil, injected},
	{"quota, at RPC level", with(fakebq.Faults{QuotaExhausted: true}, fakebq.Outcomes{Channel: fakebq.RPCLevel}), nil, injected},
	{"quota of bytes", fakebq.Faults{Quotas: fakebq.Quotas{BytesPerSecond: 100}}, nil, rejected},
	{"quota of connections", fakebq.Faults{Quotas: fakebq.Quotas{Connections: 1}}, func(w *world) { w.cut(w.toBigQuery) }, rejected},
	{"latency", fakebq.Faults{AppendLatency: moment}, nil, appended},
	{"slow connections", fakebq.Faults{ConnectionBytesPerSecond: 200_000}, nil, appended},
	{"idle close", fakebq.Faults{IdleClose: fakebq.Duration(10 * time.Millisecond)}, nil, reconnected},
	{"tables.updateData denied", denying(fakebq.TablesUpdateData), nil, injected},
	{"tables.get denied", denying(fakebq.TablesGet), (*world).join, injected},
	{"tables.update denied", denying(fakebq.TablesUpdate), (*world).addColumn, injected},

	{"append fails in band", failing(fakebq.CallAppend, fakebq.Failure{Code: codes.Internal, InBand: true}), nil, injected},
	{"append fails at RPC level", failing(fakebq.CallAppend, unavailable), nil, injected},
	{"append meets EOF", failing(fakebq.CallAppend, fakebq.Failure{EOF: true}), nil, injected},
	{"append is delayed", failing(fakebq.CallAppend, fakebq.Failure{Delay: moment}), nil, injected},
	{"append applied, fails in band", failing(fakebq.CallAppend, fakebq.Failure{Code: codes.Internal, InBand: true, Applied: true, Times: 8}), nil, injected},
	{"append applied, fails at RPC level", failing(fakebq.CallAppend, fakebq.Failure{Code: codes.Aborted, Applied: true, Times: 8}), nil, injected},
	{"append applied, stalls", failing(fakebq.CallAppend, fakebq.Failure{Stall: true, Applied: true}), nil, injected},
	{"append applied, EOF and a stale end", fakebq.Faults{StaleEndDelay: moment, Failures: []fakebq.Failure{
		{Call: fakebq.CallAppend, EOF: true, Applied: true, Times: 8},
	}}, nil, injected},
	{"rows refused, one listed", fakebq.Faults{MaxRowErrors: 1}, (*world).sendTooOld, rejected},
	{"rows refused, none listed", with(fakebq.Faults{}, fakebq.Outcomes{UnlistedRowErrors: true}), (*world).sendTooOld, rejected},

	{"get_stream fails", failing(fakebq.CallGetStream, unavailable), (*world).join, injected},
	{"tables.get fails", failing(fakebq.CallGetTable, unavailable), (*world).join, injected},
	{"tables.patch applied, fails", failing(fakebq.CallPatchTable, unanswered), (*world).addColumn, injected},
	{"a new column is late", fakebq.Faults{NewColumnDelay: untilLifted}, (*world).addColumn, rejected},
}

// streamAilments concern buffered streams, which only exactly-once has.
var streamAilments = []ailment{
	{"flush fails", failing(fakebq.CallFlush, unavailable), nil, injected},
	{"flush stalls", with(failing(fakebq.CallFlush, fakebq.Failure{Stall: true}), fakebq.Outcomes{LowerFlushOK: true}), nil, injected},
	{"flush is delayed", failing(fakebq.CallFlush, fakebq.Failure{Delay: moment}), nil, injected},
	{"flush applied, fails", failing(fakebq.CallFlush, unanswered), nil, injected},
	{"flush applied, fails, then already exists", with(failing(fakebq.CallFlush, unanswered), fakebq.Outcomes{RepeatedFlushAlreadyExists: true}), nil, injected},
	{"flush applied, stalls", failing(fakebq.CallFlush, fakebq.Failure{Stall: true, Applied: true}), nil, injected},
	{"create_stream fails", failing(fakebq.CallCreateStream, unavailable), (*world).join, injected},
	{"create_stream is refused", failing(fakebq.CallCreateStream, fakebq.Failure{Code: codes.FailedPrecondition}), (*world).join, injected},
	{"create_stream applied, fails", failing(fakebq.CallCreateStream, unanswered), (*world).join, injected},
	{"finalize fails", failing(fakebq.CallFinalize, unavailable), (*world).replaceMember, injected},
	{"finalize applied, fails", failing(fakebq.CallFinalize, unanswered), (*world).replaceMember, injected},
	{"streams expire", fakebq.Faults{}, endStreams((*fakebq.Server).ExpireStreams), newStreams},
	{"streams are finalized", fakebq.Faults{}, endStreams((*fakebq.Server).FinalizeStreams), newStreams},
}

// afflict sets an ailment, and waits until it has taken effect.
func (w *world) afflict(a ailment) {
	before := a.sign(w.BigQuery.Stats())
	w.setFaults(with(a.faults, w.outcomes))
	if a.provoke != nil {
		a.provoke(w)
	}
	w.Await(func() error { return rig.Want(a.sign(w.BigQuery.Stats()) > before, "%q has had no effect", a.name) })
}

// drawOutcomes picks an answer for each case that these runs can meet, and in which BigQuery's is not known.
func drawOutcomes(random *rand.Rand) fakebq.Outcomes {
	toss := func() bool { return random.IntN(2) == 0 }
	return fakebq.Outcomes{
		Channel:         []fakebq.Channel{"", fakebq.InBand, fakebq.RPCLevel}[random.IntN(3)],
		NoStorageErrors: toss(), AbsentTableNotFound: toss(), RepeatedFlushAlreadyExists: toss(), LowerFlushOK: toss(),
		SecondFinalizeFails: toss(), FinalizeCountsFlushed: toss(), ExpiredStreamInvalid: toss(), LenientWire: toss(), PatchKeepsOmitted: toss(),
	}
}

// addColumn begins a rolling upgrade to a schema with one more field.
func (w *world) addColumn() {
	w.addedColumns++
	w.configure()
	w.join()
}

func (w *world) replaceMember() {
	w.leave(w.takeBusy())
	w.join()
}

func (w *world) sendTooOld() { w.traffic.paused(func() { w.traffic.tooOld = 2 * partitions }) }

// endStreams acts while no stored intent names a stream, since that would allow duplicates.
func endStreams(end func(*fakebq.Server, string) (int, error)) func(*world) {
	return func(w *world) {
		w.traffic.paused(func() {
			w.topic.AwaitCommitted()
			ended, err := end(w.BigQuery, rig.Table)
			must(w.t, err)
			must(w.t, rig.Want(ended > 0, "there was no stream to end"))
		})
	}
}
