package schemas

import (
	"testing"

	rest "google.golang.org/api/bigquery/v2"
)

const closedTag = "projects/acme/locations/us/taxonomies/1/policyTags/2"

// tagByHand puts closedTag on each column of the table events that has one of some names, at any depth.
func (w *world) tagByHand(names ...string) {
	w.Helper()
	var walk func([]*rest.TableFieldSchema)
	walk = func(columns []*rest.TableFieldSchema) {
		for _, column := range columns {
			walk(column.Fields)
			for _, name := range names {
				if column.Name == name {
					column.PolicyTags = &rest.TableFieldSchemaPolicyTags{Names: []string{closedTag}}
				}
			}
		}
	}
	w.alter(func(table *rest.Table) { walk(table.Schema.Fields) })
}

func TestATablesOwnPolicyTagKeepsItsValuesOutOfTheRescueColumn(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "id INTEGER", "n INTEGER", "pin INTEGER", "pins INTEGER REPEATED", "users RECORD REPEATED", "users.pin INTEGER")
	w.tagByHand("pin", "pins")
	for _, line := range []string{
		`{"id":1,"pin":"a@x"}`, `{"id":2,"pins":[1,"a@x"]}`, `{"id":3,"users":[{"pin":"a@x"}]}`, `{"id":4,"users":[{"pin":7},null]}`,
		`{"id":5,"users":{"pin":"a@x"}}`, `{"id":0,"id":6,"pin":7}`, `{"id":7,"pin":7,"n":"many"}`,
	} {
		w.sendInOrder([]byte(line))
	}
	w.drain(events(schemaless, "", ""))
	w.expectRows("events", `{"id":6,"pin":7}`, `{"id":7,"pin":7,"weir_rescued":{"n":"many"}}`)
	w.expectLetters("policy tag", "policy tag", "policy tag", "policy tag", "policy tag")
}

func TestATablesOwnPolicyTagGuardsAValueOutOfRange(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "id INTEGER", "slept TIME")
	w.tagByHand("slept")
	w.produce(avro, event(id, microTime.called("slept")), `{"id":1,"slept":90000000000}`)
	w.drain(events(avro, "", ""))
	w.expectRows("events")
	w.expectLetters("policy tag")
}

func TestATablesOwnPolicyTagGuardsAKeyThatTheSchemaLacks(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "id INTEGER", "email STRING")
	w.tagByHand("email")
	w.produce(jsonSchema, event(id), `{"id":1,"email":"a@x"}`)
	w.drain(events(jsonSchema, "", ""))
	w.expectRows("events", `{"id":1}`)
}

func TestARescueColumnWithTheSameTagTakesEverything(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "pin INTEGER", "weir_rescued JSON")
	w.tagByHand("pin", "weir_rescued")
	w.produce(schemaless, event(), `{"pin":"seven"}`)
	w.produce(jsonSchema, event(id), `{"id":1,"pin":7}`)
	w.drain(events(schemaless, "", ""))
	w.expectRows("events", `{"weir_rescued":{"pin":"seven"}}`, `{"id":1,"weir_rescued":{"pin":7}}`)
}

func TestATablesOwnPolicyTagFollowsItsFieldToEveryOtherColumn(t *testing.T) {
	w := newWorld(t)
	w.produce(schemaless, event(), `{"pay":1,"pin":1,"user":{"age":1}}`)
	w.drain(events(schemaless, "", ""))
	w.tagByHand("pay", "pin", "age")
	w.produce(schemaless, event(), `{"pay":1.5,"PAY":2,"pin":[1],"user":{"age":"old"}}`)
	w.drain(events(schemaless, "", "columns: {rename: {pin: pin_json}, types: {pin: JSON}}"))
	w.expectSame("the tagged columns", w.taggedColumns("events"),
		[]string{"pay", "pay_float64", suffixed("PAY", "PAY"), "pin", "pin_json", "user.age", "user.age_string"})
}

func TestAChangeLogWithAPolicyTagOfItsOwnLeavesOutTheStatement(t *testing.T) {
	w := newWorld(t)
	w.createTable("events", "email STRING")
	w.tagByHand("email")
	w.produce(schemaless, event(), `{"op":"c","after":{"email":"a@x"},"source":{"db":"shop","query":"insert into t values ('a@x')"}}`)
	w.drain(events(schemaless, "envelope: debezium", ""))
	w.expectResult(w.query("select change_source from events"), `{"change_source":{"db":"shop"}}`)
}
