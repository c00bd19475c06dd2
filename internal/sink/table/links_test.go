package table_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/worker"
)

func TestMoreStreamsThanOneConnectionServesAreWrittenAndPublished(t *testing.T) {
	w := newWorld(t, worker.Config{})
	w.client.UnpaceStreams()
	const partitions = 120
	to := w.prepare("t")
	for id := range partitions {
		stream := table.NewBuffered(to.Stream)
		if err := stream.Write(t.Context(), [][]byte{row(id, "x")}); err != nil {
			t.Fatalf("stream %d: %v", id, err)
		}
		if err := w.client.Publish(t.Context(), stream.Token(), 1); err != nil {
			t.Fatalf("stream %d: %v", id, err)
		}
	}
	w.expectRows("t", partitions)
	if open := w.server.Stats().ConnectionsOpen; open != partitions {
		t.Errorf("%d appends are open, want %d", open, partitions)
	}
}

func TestAppendsOutsideTheUSNameTheirStreamInAHeader(t *testing.T) {
	w := newWorld(t, worker.Config{})
	w.rest("POST", "", `{"datasetReference": {"projectId": "p", "datasetId": "far"}, "location": "asia-south1"}`)
	w.server.SetFaults(fakebq.Faults{Outcomes: fakebq.Outcomes{RoutingHeaderRequired: true}})
	to, err := w.client.Table(table.Name{Project: "p", Dataset: "far", Table: "größe"}).Prepare(t.Context(), recordType(), evolve, table.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	for _, destination := range []worker.Destination{to.Stream, table.NewBuffered(to.Stream)} {
		if err := destination.Write(t.Context(), rows(1, "x")); err != nil {
			t.Errorf("%T: %v", destination, err)
		}
	}
	// This one tries the shared link, which has no header.
	w.expect(w.send(to, row(1, "x"))(), 1)
}

func TestRowsAreNotSentToAColumnThatWouldMisreadThem(t *testing.T) {
	t.Parallel()
	one := protowire.AppendBytes([]byte{1<<3 | 2}, []byte{0x00, 0xca, 0x9a, 0x3b}) // as a NUMERIC
	amount := &model.Type{Kind: model.Record, Fields: []*model.Field{{Name: "v", Type: model.Scalar(model.Uint)}}}
	nested := &model.Type{Kind: model.Record, Fields: []*model.Field{{Name: "outer", Type: amount}}}
	count := &model.Type{Kind: model.Record, Fields: []*model.Field{{Name: "v", Type: model.Scalar(model.Int)}}}
	for name, c := range map[string]struct {
		record   *model.Type
		row      []byte
		from, to string
		buffered bool
	}{
		"a wider decimal":      {amount, one, "NUMERIC", "BIGNUMERIC", false},
		"in a record":          {nested, protowire.AppendBytes([]byte{1<<3 | 2}, one), "NUMERIC", "BIGNUMERIC", false},
		"on a buffered stream": {amount, one, "NUMERIC", "BIGNUMERIC", true},
		"a number as a time":   {count, row(1, ""), "INTEGER", "TIMESTAMP", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, worker.Config{})
			old, err := w.client.Table(named("t")).Prepare(t.Context(), c.record, evolve, table.Spec{})
			if err != nil {
				t.Fatal(err)
			}
			w.expect(w.send(old, c.row)(), 1)
			// The stand-in runs no DDL.
			resource := w.rest("GET", "/d/tables/t", "")
			w.rest("DELETE", "/d/tables/t", "")
			w.rest("POST", "/d/tables", strings.Replace(resource, `"`+c.from+`"`, `"`+c.to+`"`, 1))

			var to worker.Destination = old.Stream
			if c.buffered {
				to = table.NewBuffered(old.Stream)
			}
			w.expectStale(w.sendTo(to, c.row)(), 1)
			if stored := w.server.Stats().Rows; stored != 1 || old.Current() {
				t.Errorf("%d rows were stored, and the old route is current: %t", stored, old.Current())
			}
		})
	}
}

func TestAnOpenLinkAsksForTheTypesAgainOnlyOnceTheyAreOld(t *testing.T) {
	t.Parallel()
	for _, old := range []bool{false, true} {
		t.Run(fmt.Sprint(old), func(t *testing.T) {
			w := newWorld(t, worker.Config{})
			if old {
				w.client.SetTypesHoldFor(0)
			}
			stream := table.NewBuffered(w.prepare("t").Stream)
			w.expect(w.sendTo(stream, row(0, "x"))(), 1)
			w.server.SetFaults(fakebq.Faults{Failures: []fakebq.Failure{{Call: fakebq.CallGetStream, Code: codes.Unavailable}}})
			if err := stream.Write(t.Context(), [][]byte{row(1, "x")}); (err != nil) != old {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestChangesAreNotBlamedForAConnectionInInsertMode(t *testing.T) {
	inEachChannel(t, func(w *world, _ fakebq.Outcomes) {
		policy := layout.Policy{Evolve: true, OnUnmapped: layout.Drop, NoMetadata: true, PrimaryKey: []string{"id"}}
		to, err := w.client.Table(named("t")).Prepare(w.Context(), recordType(), policy, table.Spec{Unpartitioned: true})
		if err != nil {
			w.Fatal(err)
		}
		// Rows without a change type put the shared link in that mode.
		w.expect(w.send(to, row(0, "x"))(), 1)
		w.expect(w.send(to, row(1, "x"))(), 1)
		w.expect(w.send(to, protowire.AppendString(append(row(2, "x"), 4<<3|2), "UPSERT"))(), 1)
		w.awaitFailure(fault.NeedsPerson, fault.RequestRefused)
		w.expectRows("t", 3)
	})
}
