package conformance

import (
	"errors"
	"testing"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

func TestNewAndRecreatedTablesCanTakeTimeToAppear(t *testing.T) {
	e := standIn(t)
	old := e.idTable()
	e.server.SetFaults(fakebq.Faults{NewTableDelay: forever, RecreatedTableDelay: forever})
	e.ok(e.appendOnce(old, idField, nil).err)
	e.ok(e.dataset.Table(old).Delete(t.Context()))
	for table, want := range map[string]codes.Code{"fresh": codes.PermissionDenied, old: codes.NotFound} {
		e.ok(errors.Join(errOf(e.insert(table, withColumns(col("id", "INT64")))), errOf(e.get(table))))
		e.fails(e.appendOnce(table, idField, nil).err, want)
	}
	e.server.SetFaults(fakebq.Faults{})
	e.ok(e.appendOnce(old, idField, nil).err)
	e.server.SetFaults(fakebq.Faults{NewTableDelay: fakebq.Duration(10 * time.Millisecond)})
	e.ok(errOf(e.insert("brief", withColumns(col("id", "INT64")))))
	e.until("the delay has passed", func() bool { return e.appendOnce("brief", idField, nil).err == nil })
}

func TestNewAndRelaxedColumnsCanTakeTimeToBeAccepted(t *testing.T) {
	e := standIn(t)
	table := e.table(mode("REQUIRED", col("id", "INT64")))
	stream := e.defaultStream(table)
	inBand := fakebq.Outcomes{Channel: fakebq.InBand}
	e.server.SetFaults(fakebq.Faults{NewColumnDelay: forever, RelaxedColumnDelay: forever, Outcomes: inBand})
	e.ok(errOf(e.patch(table, withColumns(col("id", "INT64"), col("note", "STRING")))))
	described, err := e.getStream(stream)
	e.gives(2)(int64(len(described.GetTableSchema().GetFields())), err)
	early := e.dial(stream)
	e.equal(storageCode(early.append(e.request(stream, noteField, nil)).err), storagepb.StorageError_SCHEMA_MISMATCH_EXTRA_FIELDS)
	e.badRows(e.appendOnce(table, idField, varint(1, 1), nil), 1)

	e.outcomes(inBand)
	e.fails(early.append(e.request("", "", nil)).err, codes.InvalidArgument) // until it sends the descriptor again
	e.ok(early.append(e.request(stream, noteField, text(2, "x"))).err)
	e.equal(e.query("select * from "+table), `[[null,"x"]]`)
}

func TestANewTableCanBeSeenByOneCallAndDeniedToTheNext(t *testing.T) {
	e := standIn(t)
	table, stream := e.buffered(1)
	e.server.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.TablesUpdateData, Table: table, Times: 1}}})
	e.fails(errOf(e.flush(stream, 0)), codes.PermissionDenied)
	e.gives(0)(e.flush(stream, 0))
}

func TestUpdatedSchemaComesOnceWhenAcceptedAndNeverOnADuplicate(t *testing.T) {
	e := standIn(t)
	table := e.idTable()
	stream := e.stream(table, storagepb.WriteStream_COMMITTED)
	c := e.dial(stream)
	announced := func(offset int64, want codes.Code) int {
		r := c.append(at(offset, e.request(stream, idField, nil)))
		e.fails(r.err, want)
		return len(r.GetUpdatedSchema().GetFields())
	}
	e.equal(announced(0, codes.OK), 0)
	e.server.SetFaults(fakebq.Faults{NewColumnDelay: forever})
	e.ok(errOf(e.patch(table, withColumns(col("id", "INT64"), col("note", "STRING")))))
	e.equal(announced(1, codes.OK), 0)
	e.server.SetFaults(fakebq.Faults{})
	e.equal([]int{announced(1, codes.AlreadyExists), announced(2, codes.OK), announced(3, codes.OK)}, []int{0, 2, 0})
}

func TestAReconnectCanSeeAStaleEndOfTheStream(t *testing.T) {
	e := standIn(t)
	table := e.idTable()
	stream := e.stream(table, storagepb.WriteStream_COMMITTED)
	e.server.SetFaults(fakebq.Faults{StaleEndDelay: forever})
	first := e.dial(stream)
	e.ok(first.append(at(0, e.request(stream, idField, ids(1)...))).err)
	e.ok(first.append(at(1, e.request(stream, idField, ids(2, 3)...))).err)

	second := e.dial(stream)
	next := at(3, e.request(stream, idField, ids(4)...))
	stale := second.append(next).err
	e.fails(stale, codes.OutOfRange)
	e.says(stale, "expected offset 1, received 3")
	e.fails(second.append(at(1, e.request(stream, idField, ids(2, 3)...))).err, codes.AlreadyExists)
	e.server.SetFaults(fakebq.Faults{StaleEndDelay: fakebq.Duration(time.Millisecond)})
	e.until("the delay has passed", func() bool { return second.append(next).err == nil })
	e.holds(table, 1, 2, 3, 4)
}
