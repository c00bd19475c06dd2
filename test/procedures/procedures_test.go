package procedures

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

var stories = map[string]func(*operator){
	"Migrate a table":               migrate,
	"Rewind":                        rewind,
	"Skip":                          skip,
	"Reload yesterday":              reloadADay,
	"Move to another Kafka cluster": moveCluster,
	"A view without duplicates":     viewOnce,
	"Erase a user":                  erase,
}

func TestEachProcedureWorksAsItIsWritten(t *testing.T) {
	procedures := readProcedures(t)
	if len(procedures) != len(stories) {
		t.Errorf("the runbook has %d procedures, and %d are followed", len(procedures), len(stories))
	}
	for heading, follow := range stories {
		t.Run(heading, func(t *testing.T) {
			t.Parallel()
			o := newOperator(t, procedures[heading])
			follow(o)
			if len(o.blocks) > 0 {
				t.Errorf("these blocks were not followed: %v", o.blocks)
			}
		})
	}
}

func migrate(o *operator) {
	o.configure()
	o.order(3, 5)
	o.expectIDs("orders_v2", "5")
	o.order(3, 6) // which may or may not be delivered by the time of the backfill
	o.run()
	o.expectIDs("orders_v2", "1 2 3 4 5 6")
	o.configure()
	o.order(3, 7)
	o.expectIDs("orders_v2", "1 2 3 4 5 6 7")
	o.expectIDs("orders", "1 2 3 4 5 6")
	o.expect("the new table's partitions", o.partitioningOf("orders_v2").Field, "message_timestamp")
}

func rewind(o *operator) {
	o.configure()
	o.run()
	o.configure()
	o.expectIDs("orders", "1 2 3 3 4 4")
}

func skip(o *operator) {
	o.configure()
	o.order(3, 5, 6)
	o.run()
	o.configure()
	o.order(4, 7)
	o.expectIDs("orders", "1 2 3 4 7")
	o.expectSaid(o.command(1, "verify"), "2 missing")
	o.run()
	o.expectIDs("orders", "1 2 3 4 5 6 7")
}

func reloadADay(o *operator) {
	o.change(rig.Keys{"outputs": []rig.Keys{{"table": "orders", "columns": rig.Keys{"add": rig.Keys{"mended": "true"}}}}})
	o.order(3, 5)
	o.topic.AwaitCommitted()
	o.run()
	o.query(o.next("sql"))
	o.expectIDs("orders", "1 2 5")
	o.run()
	o.expect("the rows", o.Query("select id, mended from orders order by id"), "[[1 <nil>] [2 <nil>] [3 true] [4 true] [5 true]]")

	// The first check must warn of a day that Kafka has begun to delete.
	o.topic.DeleteBefore(1, 2)
	o.expectSaid(o.command(0, "verify --from 2026-03-02 --to 2026-03-03"), "Kafka has deleted")
}

func moveCluster(o *operator) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	o.must(err)
	o.t.Cleanup(cluster.Close)
	there := rig.On(o.t, cluster.ListenAddrs()[0])
	there.Name = o.Name
	there.Group = o.Group
	o.blanks = append(o.blanks, "new-kafka:9092", there.Broker)
	name := o.topic.Name
	o.topic = there.Topic(2)
	o.expect("the new topic", o.topic.Name, name)
	o.order(2, 3, 4) // the mirror began late, so its offsets are others
	o.order(3, 5, 6)

	o.run()
	o.configure()
	o.configure()
	o.run()
	o.configure()
	o.expectIDs("orders", "1 2 3 4 5 6")
	o.expectSaid(o.run(), "0 missing, 0 duplicated, 0 unverifiable; 2 stored")
	o.weir.Stop() // before its cluster
}

// viewOnce runs the view's query, since the stand-in keeps no views.
func viewOnce(o *operator) {
	o.command(0, "backfill --all --from 2026-03-02 --to now")
	o.expectIDs("orders", "1 2 3 3 4 4")
	_, view, _ := strings.Cut(o.next("sql"), " AS\n")
	o.expect("the view", o.query("SELECT id FROM ("+view+") ORDER BY id"), "[[1] [2] [3] [4]]")
}

func erase(o *operator) {
	for _, value := range []string{`{"id":5,"user_id":"u-1042"}`, `{"id":6,"user_id":"u-7"}`, `{"user_id":"u-1042",`, `{"user_id":"u-7",`} {
		o.topic.Produce(&kgo.Record{Value: []byte(value), Timestamp: noonOf(3)})
	}
	o.expectIDs("orders", "1 2 3 4 5 6")
	o.configure()
	o.query(o.next("sql"))
	o.expectSaid(o.run(), "1 dead letter erased")

	o.command(0, "verify")
	for _, flags := range []string{"", "--table copied", "--all"} {
		o.command(0, "backfill --from 2026-03-01 --to now "+flags)
	}
	outputs := o.pipeline["outputs"].([]any)
	o.change(rig.Keys{"outputs": append(outputs, rig.Keys{"table": "added", "filter": "has(record.id) && record.id == 1"})})
	o.command(0, "backfill --from 2026-03-01 --to now --output added")
	o.command(0, "verify --output added")
	o.command(0, "backfill --from 2026-03-01 --to now --output added --all")
	o.command(1, "dead-letters replay")
	o.expectIDs("orders", "1 1 2 2 3 3 4 4 6 6")
	o.expectIDs("copied", "1 2 3 4 6")
	letters := o.Query("select distinct cast(message_value as text) from %s where not replayed", rig.DeadLetters)
	o.expect("the dead letters", letters, `[[{"user_id":"u-7",]]`)
}
