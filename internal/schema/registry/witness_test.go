package registry

import (
	"fmt"
	"maps"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/fault"
)

func TestAMissingSchemaIsTheRecordsFaultOnlyBesideAWitness(t *testing.T) {
	const schema = `{"id":1,"schema":"\"int\""}`
	served := map[string]string{"/schemas/ids/1": schema, "/subjects": `["other"]`}
	withSubject := map[string]string{"/schemas/ids/1": schema, "/subjects/t-value/versions/latest": schema}
	empty := map[string]string{"/subjects": `[]`}
	for name, c := range map[string]struct {
		bodies map[string]string
		id     int
		beside Neighbours
		blamed bool
	}{
		"an empty registry":                     {empty, 2, Neighbours{Names: []Name{{ID: 1}}}, false},
		"only other topics' schemas":            {served, 2, Neighbours{}, false},
		"a subject whose id is not served":      {map[string]string{"/subjects/t-value/versions/latest": schema}, 2, Neighbours{}, false},
		"the topic's subject":                   {withSubject, 2, Neighbours{}, true},
		"another record's schema":               {served, 2, Neighbours{Names: []Name{{ID: 9}, {ID: 1}}}, true},
		"many records with the next id":         {withSubject, 2, Neighbours{Alike: manyRecords}, false},
		"many records with a made-up id":        {withSubject, 4242, Neighbours{Alike: manyRecords}, true},
		"one among unframed records":            {empty, 2, Neighbours{Alike: 1, Unframed: true}, true},
		"some among unframed records":           {served, 2, Neighbours{Alike: 2, Unframed: true}, true},
		"some among unframed records, if empty": {empty, 2, Neighbours{Alike: 2, Unframed: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			client := answering(t, withQueries(c.bodies))
			clock := stopClock(&client.misses)
			ask := func() error {
				_, err := client.Named(t.Context(), Name{ID: c.id, Subject: "t-value"}, func() Neighbours { return c.beside })
				return err
			}
			wantFault(t, ask(), fault.Passing, fault.Propagating, "yet")
			for range 3 {
				clock.pass(time.Minute)
				if c.blamed {
					wantFault(t, ask(), fault.BadRecord, fault.Undecodable, "no schema")
				} else {
					wantFault(t, ask(), fault.NeedsPerson, fault.NotFound, "no schema")
				}
			}
		})
	}
}

// withQueries adds the query with which subjects are listed.
func withQueries(bodies map[string]string) map[string]string {
	all := map[string]string{"/subjects?limit=1": bodies["/subjects"]}
	maps.Copy(all, bodies)
	return all
}

func TestARegistryThatRecoversBeforeItsWitnessBlamesNoRecord(t *testing.T) {
	var recovered atomic.Bool
	client := connect(t, Config{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/subjects/t-value/versions/latest" {
			recovered.Store(true)
		}
		if !recovered.Load() {
			http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
			return
		}
		fmt.Fprint(w, `{"id":1,"schema":"\"int\""}`)
	})})
	if _, err := client.byID(t.Context(), 2*farIDs, "t-value"); err != nil {
		t.Error(err)
	}
}
