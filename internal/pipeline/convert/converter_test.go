package convert

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

// compile takes a pipeline's keys besides its name, topics and format.
func compile(t *testing.T, keys string) *Definition {
	t.Helper()
	text := "kafka: {brokers: [127.0.0.1:1]}\nbigquery: {project: acme, dataset: events}\npipelines: [{name: shop, topics: [orders], format: json, " + keys + "}]"
	c, err := config.Parse("weir.yaml", []byte(text), config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	definitions, findings := Compile(t.Context(), c)
	if len(findings) > 0 {
		t.Fatal(findings)
	}
	return definitions[0]
}

// begin starts a conversion for tables that exist only in memory.
func begin(t *testing.T, d *Definition, gates ...Gate) *Conversion {
	c := New(d.Source, d.Outputs, table.Rehearse(nil), Options{}).Begin(Origin{Topic: "orders", Received: time.Now(), Gates: gates})
	t.Cleanup(c.End)
	return c
}

// recordOf takes key=value, in which an empty value stands for a tombstone.
func recordOf(offset int, text string) *raw.Record {
	key, value, _ := strings.Cut(text, "=")
	record := &raw.Record{Offset: int64(offset), Key: []byte(key)}
	if value != "" {
		record.Value = []byte(value)
	}
	return record
}

func add(t *testing.T, c *Conversion, records ...string) {
	t.Helper()
	for _, text := range records {
		if err := c.Add(t.Context(), recordOf(c.Records, text)); err != nil {
			t.Fatal(err)
		}
	}
}

var verdictNames = map[Verdict]string{Written: "written", Partial: "partial", Filtered: "filtered", Tombstone: "tombstone", Visible: "visible", Bad: "bad"}

// expectOutcomes takes a line for each: the record, the output, and the verdict with a row's own fields or an error's id.
func expectOutcomes(t *testing.T, c *Conversion, want ...string) {
	t.Helper()
	var got []string
	for _, o := range c.Outcomes {
		line := fmt.Sprintf("%d %d %s", o.Record, o.Output, verdictNames[o.Verdict])
		if o.Route != nil {
			row, _ := o.Route.JSON(c.Rows[o.Start:o.End])
			fields, _, _ := strings.Cut(string(row[1:]), `,"message_topic"`)
			line += " " + fields
		}
		if o.Reason != nil {
			line += " " + string(fault.Of(o.Reason).ID)
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestEachRecordGetsAnOutcomeAtEveryOutput(t *testing.T) {
	c := begin(t, compile(t, `dead_letters: {table: dead}, outputs: [{table: all}, {table: large, filter: "record.n > 5", columns: {drop: [pin]}}]`))
	add(t, c, `a={"n":1,"pin":"x"}`, `b={"n":9,"pin":"y"}`, `c=`, `d={"n":`)
	expectOutcomes(t, c,
		`0 0 written "n":1,"pin":"x"`, `0 1 filtered`,
		`1 0 written "n":9,"pin":"y"`, `1 1 written "n":9`,
		`2 0 tombstone`, `2 1 tombstone`,
		`3 0 bad undecodable`, `3 1 bad undecodable`)
}

func TestARuleThatDeadLettersDoesSoAtEveryOutput(t *testing.T) {
	c := begin(t, compile(t, `quality: {rules: [{name: small, expect: "record.n < 5", on_fail: dead-letter}, {name: odd, expect: "record.n % 2 == 1"}]}, outputs: [{table: a}, {table: b}]`))
	add(t, c, `a={"n":2}`, `b={"n":7}`)
	expectOutcomes(t, c, `0 0 written "n":2`, `0 1 written "n":2`, `1 0 bad rule-failed`, `1 1 bad rule-failed`)
	if len(c.FailedRules) != 1 || c.FailedRules[0].Name != "small" {
		t.Errorf("the last record fails %v", c.FailedRules)
	}
}

func TestARecordThatIsHeldAtOneOutputLeavesNothingAtAnother(t *testing.T) {
	d := compile(t, `envelope: debezium, outputs: [{table: log}, {table: mirror, mode: upsert, primary_key: [id]}]`)
	c := begin(t, d)
	add(t, c, `{"id":1}={"op":"c","after":{"id":1}}`)
	rows := len(c.Rows)
	bytes := c.Bytes
	err := c.Add(t.Context(), recordOf(1, `={"op":"t"}`))
	if output, _ := Culprit(err); output != "mirror" || fault.Of(err).Class != fault.NeedsPerson {
		t.Errorf("a truncate gave %v, at the output %q", err, output)
	}
	if c.Records != 1 || len(c.Outcomes) != 2 || len(c.Rows) != rows || c.Bytes != bytes {
		t.Errorf("%d records, %d outcomes and %d bytes of rows are left", c.Records, len(c.Outcomes), len(c.Rows))
	}
}

func TestDecidingAgreesWithConvertingAndReadiesNoTable(t *testing.T) {
	d := compile(t, `outputs: [{table: large, filter: "record.n > 5"}, {table: mirror, mode: upsert, primary_key: [n]}]`)
	converted := begin(t, d)
	decided := begin(t, d)
	var decisions []Decision
	for offset, text := range []string{`1={"n":1}`, `9={"n":9}`, `9=`, `x={"n":`} {
		add(t, converted, text)
		var err error
		if decisions, err = decided.Decide(t.Context(), decisions, recordOf(offset, text)); err != nil {
			t.Fatal(err)
		}
	}
	for i, outcome := range converted.Outcomes {
		if decisions[i].Verdict != outcome.Verdict || decisions[i].Deletes != (i == 5) {
			t.Errorf("record %d at output %d: decided %+v, and was %s", outcome.Record, outcome.Output, decisions[i], verdictNames[outcome.Verdict])
		}
	}
	if _, exists, _ := decided.converter.tables.Table(d.Outputs[0].template).Columns(t.Context()); exists || len(decided.Rows) > 0 {
		t.Error("deciding made a table or a row")
	}
}

// oddOffsets admits every record but the first, and lets only those at odd offsets through.
type oddOffsets struct{}

func (oddOffsets) Admits(record *raw.Record) bool { return record.Offset > 0 }

func (oddOffsets) Review(c *Conversion, _ *OutputSpec, decision Decision) Decision {
	if c.Record().Offset%2 == 0 {
		return Decision{Verdict: Visible}
	}
	return decision
}

func TestAGateNarrowsRowsAndDeadLettersAlike(t *testing.T) {
	c := begin(t, compile(t, `outputs: [{table: all}]`), oddOffsets{})
	add(t, c, `={"n":0}`, `={"n":1}`, `={"n":2}`, `={`, `={`)
	expectOutcomes(t, c, `0 0 filtered`, `1 0 written "n":1`, `2 0 visible`, `3 0 bad undecodable`, `4 0 visible`)
}

func TestConvertersOfOneSourceKeepToTheirOwnOutputs(t *testing.T) {
	d := compile(t, `outputs: [{table: first, filter: "record.n == 1"}, {table: second, filter: "record.n == 2"}]`)
	both := begin(t, d)
	second := begin(t, &Definition{d.Source, d.Outputs[1:]})
	add(t, second, `={"n":2}`)
	add(t, both, `={"n":2}`)
	expectOutcomes(t, second, `0 0 written "n":2`)
	expectOutcomes(t, both, `0 0 filtered`, `0 1 written "n":2`)
}

func TestATableNameIsFilledInAndMayNotBeTheDeadLetters(t *testing.T) {
	d := compile(t, `outputs: [{table: "{type}"}]`)
	if name, err := d.TableFor(d.Outputs[0], "orders", "shop.Order"); err != nil || name.String() != "acme.events.shop_Order" {
		t.Errorf("got %s, %v", name, err)
	}
	if _, err := d.TableFor(d.Outputs[0], "orders", "weir.dead.letters"); fault.Of(err).Class != fault.NeedsPerson {
		t.Errorf("got %v, want a hold", err)
	}
}
