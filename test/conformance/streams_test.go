package conformance

import (
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/bigquery"
	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"cloud.google.com/go/bigquery/storage/managedwriter"
	"cloud.google.com/go/bigquery/storage/managedwriter/adapt"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

func TestManagedWriterWorksFromTheStreamsOwnSchema(t *testing.T) {
	e := anywhere(t)
	for _, kind := range []managedwriter.StreamType{managedwriter.DefaultStream, managedwriter.CommittedStream} {
		table := e.table(col("id", "INT64"), col("inner", "RECORD", mode("REPEATED", col("tags", "STRING"))))
		described, err := e.getStream(e.defaultStream(table))
		e.ok(err)
		e.equal([]any{described.GetType(), described.GetLocation()}, []any{storagepb.WriteStream_COMMITTED, "us"})
		message, err := adapt.StorageSchemaToProto2Descriptor(described.GetTableSchema(), "root")
		e.ok(err)
		descriptor, err := adapt.NormalizeDescriptor(message.(protoreflect.MessageDescriptor))
		e.ok(err)
		stream, err := e.managed.NewManagedStream(t.Context(),
			managedwriter.WithDestinationTable(e.path(table)), managedwriter.WithType(kind), managedwriter.WithSchemaDescriptor(descriptor))
		e.ok(err)
		row := slices.Concat(varint(1, 7), nested(2, text(1, "a")))
		for range 2 {
			result, err := stream.AppendRows(t.Context(), [][]byte{row})
			e.ok(err)
			e.ok(errOf(result.GetResult(t.Context())))
		}
		e.equal(e.rows(table, 2)[1], []bigquery.Value{int64(7), values{values{"a"}}})
	}
}

func TestTheFirstRequestNamesStreamAndSchemaAndLaterOnesNeedNot(t *testing.T) {
	e := anywhere(t)
	table := e.idTable()
	stream := e.defaultStream(table)
	e.fails(e.dial(stream).append(e.request("", idField, ids(1)...)).err, codes.InvalidArgument)
	e.fails(e.dial(stream).append(e.request(stream, "", ids(1)...)).err, codes.InvalidArgument)
	c := e.dial(stream)
	c.send(e.request(stream, idField, ids(1)...))
	c.send(e.request("", "", varint(1, 9), varint(1, 9)[:1]))
	c.send(e.request("", "", ids(2)...))
	first := c.receive()
	e.ok(first.err)
	e.equal(first.GetAppendResult().GetOffset() == nil, true)
	e.badRows(c.receive(), 1)
	e.ok(c.receive().err)
	e.holds(table, 1, 2)
}

func TestTheDefaultStreamHasNoOffsetsFlushOrFinalize(t *testing.T) {
	e := anywhere(t)
	stream := e.defaultStream(e.idTable())
	e.fails(e.dial(stream).append(at(0, e.request(stream, idField, ids(1)...))).err, codes.InvalidArgument)
	e.fails(errOf(e.flush(stream, 0)), codes.InvalidArgument)
	e.fails(errOf(e.finalize(stream)), codes.InvalidArgument)
}

func TestDefaultStreamsShareAConnection(t *testing.T) {
	e := anywhere(t)
	one := e.idTable()
	two := e.idTable()
	c := e.dial(e.defaultStream(one))
	for i, table := range []string{one, two, one} {
		r := c.append(e.request(e.defaultStream(table), idField, ids(int64(i))...))
		e.ok(r.err)
		e.equal(r.GetWriteStream(), e.defaultStream(table))
	}
	e.ok(c.append(e.request(e.defaultStream(one), "", ids(3)...)).err)
	e.holds(one, 0, 2, 3)
	e.holds(two, 1)
}

func TestBreakingAMultiplexingRuleEndsTheConnection(t *testing.T) {
	e := standIn(t)
	one := e.defaultStream(e.idTable())
	two := e.defaultStream(e.idTable())
	created := e.stream(e.idTable(), storagepb.WriteStream_COMMITTED)
	abroad := e.in("EU")
	for name, requests := range map[string][][2]string{
		"a switch without a schema":    {{one, idField}, {two, ""}},
		"no name after a switch":       {{one, idField}, {two, idField}, {"", ""}},
		"a new schema without a name":  {{one, idField}, {"", idField + noteField}},
		"a switch to a created stream": {{one, idField}, {created, idField}},
		"a switch from one":            {{created, idField}, {one, idField}},
		"a switch of location":         {{one, idField}, {abroad.defaultStream(abroad.idTable()), idField}},
	} {
		e.run(name, func(e *env) {
			c := e.dial(requests[0][0])
			last := reply{}
			for _, request := range requests {
				e.ok(last.err)
				last = c.append(e.request(request[0], request[1], ids(1)...))
			}
			e.fails(last.err, codes.InvalidArgument)
			e.equal(last.inBand, false)
		})
	}
}

func TestANewColumnIsAnnouncedAndTheDefaultStreamTakesItInPlace(t *testing.T) {
	e := anywhere(t)
	table := e.idTable()
	stream := e.defaultStream(table)
	c := e.dial(stream)
	sent := 1
	e.ok(c.append(e.request(stream, idField, ids(1)...)).err)
	e.ok(errOf(e.patch(table, withColumns(col("id", "INT64"), col("note", "STRING")))))
	e.settled("updated_schema arrives", func() bool {
		r := c.append(e.request("", "", ids(1)...))
		e.ok(r.err)
		sent++
		return len(r.GetUpdatedSchema().GetFields()) == 2
	})
	e.ok(c.append(e.request(stream, idField+noteField, text(2, "new"))).err)
	e.equal(slices.ContainsFunc(e.rows(table, sent+1), func(row values) bool { return row[1] == "new" }), true)
}

func TestACreatedStreamTakesANewDescriptorOnlyOnANewConnection(t *testing.T) {
	e := standIn(t)
	table := e.table(col("id", "INT64"), col("note", "STRING"))
	stream := e.stream(table, storagepb.WriteStream_COMMITTED)
	old := e.dial(stream)
	e.ok(old.append(at(0, e.request(stream, idField, ids(1)...))).err)
	wider := at(1, e.request(stream, idField+noteField, text(2, "new")))
	e.badRows(old.append(wider), 0)
	e.ok(e.dial(stream).append(wider).err)
	e.fails(old.append(at(2, e.request("", "", ids(3)...))).err, codes.Aborted)
	e.equal(e.query("select * from "+table), `[[1,null],[null,"new"]]`)
}

func TestARequestMustBeUnderTwentyMegabytes(t *testing.T) {
	e := anywhere(t)
	table := e.table(col("note", "STRING"))
	e.ok(e.appendOnce(table, noteField, text(2, strings.Repeat("x", 15<<20))).err)
	e.fails(e.appendOnce(table, noteField, text(2, strings.Repeat("x", 20<<20))).err, codes.InvalidArgument)
}

func TestAnOffsetMustBeTheEndOfTheStream(t *testing.T) {
	e := anywhere(t)
	table := e.idTable()
	stream := e.stream(table, storagepb.WriteStream_COMMITTED)
	c := e.dial(stream)
	e.ok(c.append(at(0, e.request(stream, idField, ids(1, 2)...))).err)

	low := c.append(at(1, e.request("", "", ids(9)...)))
	e.fails(low.err, codes.AlreadyExists)
	e.equal(storageCode(low.err), storagepb.StorageError_OFFSET_ALREADY_EXISTS)
	e.equal(strings.Contains(low.err.Error(), "expected offset 2, received 1"), true)

	e.badRows(c.append(at(2, e.request("", "", varint(1, 9)[:1]))), 0)
	queued := c.append(at(3, e.request("", "", ids(9)...)))
	e.fails(queued.err, codes.OutOfRange)
	e.equal(storageCode(queued.err), storagepb.StorageError_OFFSET_OUT_OF_RANGE)

	r := c.append(at(2, e.request("", "", ids(3, 4)...)))
	e.gives(2)(r.GetAppendResult().GetOffset().GetValue(), r.err)
	e.holds(table, 1, 2, 3, 4)
	e.fails(errOf(e.flush(stream, 0)), codes.InvalidArgument)
	e.gives(4)(e.finalize(stream))
	closed := c.append(at(4, e.request("", "", ids(5)...)))
	e.fails(closed.err, codes.InvalidArgument)
	e.equal(storageCode(closed.err), storagepb.StorageError_STREAM_FINALIZED)
}

func TestAFlushShowsRowsUpToAndIncludingItsOffset(t *testing.T) {
	e := anywhere(t)
	e.fails(errOf(e.flush(e.stream(e.idTable(), storagepb.WriteStream_BUFFERED), 0)), codes.OutOfRange)
	table, stream := e.buffered(0, 1, 2)
	e.ok(e.dial(stream).append(at(3, e.request(stream, idField, ids(3, 4)...))).err)
	e.holds(table)
	e.gives(0)(e.flush(stream, 0))
	e.holds(table, 0)
	e.gives(3)(e.flush(stream, 3))
	e.fails(errOf(e.flush(stream, 5)), codes.OutOfRange)
	e.holds(table, 0, 1, 2, 3)
}

func TestFinalizeFlushesNothingAndFailsEveryLaterFlush(t *testing.T) {
	e := anywhere(t)
	table, stream := e.buffered(0, 1)
	e.gives(0)(e.flush(stream, 0))
	e.ok(errOf(e.finalize(stream)))
	e.fails(errOf(e.flush(stream, 0)), codes.InvalidArgument)
	e.fails(errOf(e.flush(stream, 1)), codes.InvalidArgument)
	e.holds(table, 0)
}

func TestAMadeUpStreamIsInvalidAndAnAbsentTableIsDenied(t *testing.T) {
	e := anywhere(t)
	e.fails(errOf(e.getStream(e.path(e.idTable())+"/streams/made-up")), codes.InvalidArgument)
	e.fails(errOf(e.getStream(e.defaultStream("absent"))), codes.PermissionDenied)
	e.fails(e.appendOnce("absent", idField, ids(1)...).err, codes.PermissionDenied)
}

func TestOutcomesChooseTheAnswersToRepeatedCalls(t *testing.T) {
	e := standIn(t)
	table, stream := e.buffered(0, 1, 2)
	e.gives(1)(e.flush(stream, 1))
	e.gives(1)(e.flush(stream, 1))
	e.fails(errOf(e.flush(stream, 0)), codes.AlreadyExists)
	e.outcomes(fakebq.Outcomes{RepeatedFlushAlreadyExists: true, LowerFlushOK: true, FinalizeCountsFlushed: true, SecondFinalizeFails: true})
	e.fails(errOf(e.flush(stream, 1)), codes.AlreadyExists)
	e.gives(1)(e.flush(stream, 0))
	e.gives(2)(e.finalize(stream))
	e.fails(errOf(e.finalize(stream)), codes.InvalidArgument)
	e.outcomes(fakebq.Outcomes{})
	e.gives(3)(e.finalize(stream))
	e.holds(table, 0, 1)
}

func TestOutcomesChooseTheChannelWhereItIsUnknown(t *testing.T) {
	e := standIn(t)
	table, finalized := e.buffered(0)
	e.ok(errOf(e.finalize(finalized)))
	for _, channel := range []fakebq.Channel{fakebq.InBand, fakebq.RPCLevel} {
		e.outcomes(fakebq.Outcomes{Channel: channel, AbsentTableNotFound: true, NoStorageErrors: true})
		absent := e.appendOnce("absent", idField, nil)
		e.fails(absent.err, codes.NotFound)
		for _, r := range []reply{absent, e.appendOnce(table, noteField, nil), e.dial(finalized).append(e.request(finalized, idField, nil))} {
			e.equal([]any{r.err != nil, r.inBand, int(storageCode(r.err))}, []any{true, channel == fakebq.InBand, 0})
		}
		e.badRows(e.appendOnce(table, idField, []byte{0xff}), 0)
	}
}

func TestADroppedTableTakesItsStreamsAndConnections(t *testing.T) {
	e := standIn(t)
	table, stream := e.buffered(1)
	c := e.dial(e.defaultStream(table))
	e.ok(c.append(e.request(e.defaultStream(table), idField, ids(2)...)).err)
	e.ok(e.dataset.Table(table).Delete(t.Context()))
	e.ok(errOf(e.insert(table, withColumns(col("id", "INT64")))))
	e.fails(errOf(e.flush(stream, 0)), codes.NotFound)
	e.fails(c.append(e.request("", "", ids(3)...)).err, codes.NotFound)
	e.ok(e.appendOnce(table, idField, ids(4)...).err)
	e.holds(table, 4)
}
