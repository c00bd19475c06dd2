package schemas

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

func TestARowThatBringsAColumnAndIsRefusedUnnamedIsSettledByRowsWithoutIt(t *testing.T) {
	w := newWorld(t)
	w.box.BigQuery().SetFaults(fakebq.Faults{Outcomes: fakebq.Outcomes{UnlistedRowErrors: true}})
	usual := event(id, text.called("at"))
	line := func(id int) string {
		return fmt.Sprintf(`{"id":%d,"at":%q}`, id, time.Now().UTC().Format(time.RFC3339))
	}
	w.produce(avro, usual, line(0))
	p := w.start(events(avro, "", "partition_by: {column: at}, columns: {types: {at: TIMESTAMP}}"))
	w.catchUp()

	w.produce(avro, event(id, text.called("at"), text.called("note")), `{"id":-1,"at":"1971-01-01T00:00:00Z","note":"too old"}`)
	w.expectMentions(w.awaitTrouble(p).Cause, "names no row")
	good := 1
	w.await("the refused row's dead letter", func() bool {
		if p.counts().Written == int64(good) {
			w.produce(avro, usual, line(good))
			good++
		}
		return p.counts().DeadLetters > 0
	})
	w.catchUp()
	w.expectLetters("row-refused")
	w.expectResult(w.query("select count(*) as n, count(distinct id) as ids from events"), fmt.Sprintf(`{"n":%[1]d,"ids":%[1]d}`, good))
}
