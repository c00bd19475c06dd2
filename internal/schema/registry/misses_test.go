package registry

import (
	"fmt"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/fault"
)

type clock struct{ time.Time }

func stopClock(m *misses) *clock {
	c := &clock{time.Unix(1e9, 0)}
	m.now = func() time.Time { return c.Time }
	return c
}

func (c *clock) pass(d time.Duration) { c.Time = c.Add(d) }

// stall retries as a partition would, and returns how long it took to blame the record.
func (c *clock) stall(m *misses, key Name) time.Duration {
	start := c.Time
	for fault.Of(m.judge(key)).Class == fault.Passing {
		c.pass(time.Second)
	}
	return c.Sub(start)
}

func TestALateSchemaIsWaitedFor(t *testing.T) {
	r := newRig(t)
	clock := stopClock(&r.client.misses)
	for range 2 {
		_, err := r.client.byID(t.Context(), 1, "")
		wantFault(t, err, fault.Passing, fault.Propagating, "the record's id yet")
		clock.pass(grace - 1)
	}
	r.register(t, "s", sr.Schema{Schema: `"int"`})
	if _, err := r.client.byID(t.Context(), 1, ""); err != nil {
		t.Fatal(err)
	}
}

func TestABogusSchemaIsTheRecordsFaultUntilItIsRegistered(t *testing.T) {
	r := newRig(t)
	clock := stopClock(&r.client.misses)
	for _, err := range everyCall(t, r.client)[:2] {
		wantFault(t, err, fault.Passing, fault.Propagating, "")
	}
	for _, wait := range []time.Duration{grace, verdictLife} {
		clock.pass(wait)
		before := r.Requests()
		for range 50 {
			_, err := r.client.byID(t.Context(), 1, "")
			wantFault(t, err, fault.BadRecord, fault.Undecodable, "no schema with the record's id")
			_, err = r.client.byGUID(t.Context(), [16]byte{1})
			wantFault(t, err, fault.BadRecord, fault.Undecodable, "with the record's GUID;")
		}
		if requests := r.Requests() - before; requests != 5 {
			t.Errorf("%d requests for two schemas, each asked for twice, and the registry's health", requests)
		}
	}
	r.register(t, "s", sr.Schema{Schema: `"int"`})
	clock.pass(verdictLife)
	if _, err := r.client.byID(t.Context(), 1, ""); err != nil {
		t.Fatal(err)
	}
}

func TestImplausibleIDsGetNoGrace(t *testing.T) {
	r := newRig(t)
	if _, err := r.client.byID(t.Context(), r.register(t, "s", sr.Schema{Schema: `"int"`}), ""); err != nil {
		t.Fatal(err)
	}
	stopClock(&r.client.misses)
	before := r.Requests()
	for _, id := range []int{-1, math.MaxInt32 + 1, math.MaxInt32, farIDs + 2} {
		_, err := r.client.byID(t.Context(), id, "")
		wantFault(t, err, fault.BadRecord, fault.Undecodable, "no schema")
	}
	if requests := r.Requests() - before; requests != 5 {
		t.Errorf("%d requests for two ids that can exist, each asked for twice, and the registry's health", requests)
	}
}

func TestAGUIDDoesNotHoldOnARegistryWithoutGUIDs(t *testing.T) {
	client := connect(t, Config{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/subjects" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, "[]")
	})})
	clock := stopClock(&client.misses)
	_, err := client.byGUID(t.Context(), [16]byte{})
	wantFault(t, err, fault.Passing, fault.Propagating, "GUID")
	clock.pass(grace)
	_, err = client.byGUID(t.Context(), [16]byte{})
	wantFault(t, err, fault.BadRecord, fault.Undecodable, "GUID")
}

func TestGarbageStallsBrieflyAndLeavesTheNextIDItsGrace(t *testing.T) {
	var m misses
	clock := stopClock(&m)
	m.found(Name{ID: 100_001}, 100_001)
	var stalled time.Duration
	for i := range 20_000 {
		stalled += clock.stall(&m, Name{ID: i}) + clock.stall(&m, Name{IsGUID: true, GUID: [16]byte{byte(i), byte(i >> 8)}})
		if len(m.entries) > maxMisses {
			t.Fatalf("%d misses are kept", len(m.entries))
		}
	}
	if stalled != maxWasted*grace {
		t.Errorf("garbage stalled for %v", stalled)
	}
	if got := clock.stall(&m, Name{ID: 100_002}); got != grace {
		t.Errorf("the next id got %v", got)
	}
	clock.pass(wastePeriod)
	if got := clock.stall(&m, Name{ID: 50_000}); got != grace {
		t.Errorf("after the garbage, an id got %v", got)
	}
}

func TestManySchemasMayBeLateAtOnce(t *testing.T) {
	var m misses
	stopClock(&m)
	for id := 1; id <= 500; id++ {
		wantFault(t, m.judge(Name{ID: id}), fault.Passing, fault.Propagating, "")
	}
}

func TestAFloodDoesNotRestartARunningGrace(t *testing.T) {
	var m misses
	clock := stopClock(&m)
	wantFault(t, m.judge(Name{ID: 1}), fault.Passing, fault.Propagating, "")
	clock.pass(grace)
	for id := range maxMisses + 100 {
		_ = m.judge(Name{ID: 2 + id})
	}
	if len(m.entries) > maxMisses {
		t.Errorf("%d misses are kept", len(m.entries))
	}
	wantFault(t, m.judge(Name{ID: 1}), fault.BadRecord, fault.Undecodable, "")
}
