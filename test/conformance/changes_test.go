package conformance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	"cloud.google.com/go/bigquery/storage/managedwriter"
	bq "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

const (
	pseudoFields = `field {name: "_CHANGE_TYPE" number: 8 label: LABEL_OPTIONAL type: TYPE_STRING} ` +
		`field {name: "_CHANGE_SEQUENCE_NUMBER" number: 9 label: LABEL_OPTIONAL type: TYPE_STRING} `
	changeFields = idField + noteField + pseudoFields
)

// change adds the pseudo-columns to a row's fields. An empty sequence number is left out.
func change(kind, sequence string, fields ...[]byte) []byte {
	row := append(slices.Concat(fields...), text(8, kind)...)
	if sequence != "" {
		row = append(row, text(9, sequence)...)
	}
	return row
}

func upsert(id int64, note, sequence string) []byte {
	return change("UPSERT", sequence, varint(1, id), text(2, note))
}

func remove(id int64, sequence string) []byte { return change("DELETE", sequence, varint(1, id)) }

func keyed(table *bq.Table, key ...string) *bq.Table {
	table.TableConstraints = &bq.TableConstraints{PrimaryKey: &bq.TableConstraintsPrimaryKey{Columns: key}}
	return table
}

func notes() *bq.Table { return withColumns(col("id", "INT64"), col("note", "STRING")) }

func (e *env) mirror() string { return e.create(keyed(notes(), "id")) }

// apply sends each change in a request of its own, on one connection.
func (e *env) apply(table string, changes ...[]byte) {
	e.Helper()
	stream := e.defaultStream(table)
	c := e.dial(stream)
	for _, row := range changes {
		e.ok(c.append(e.request(stream, changeFields, row)).err)
	}
}

// shows reads with a query, the one way in which BigQuery is sure to merge.
func (e *env) shows(table string, want ...string) {
	e.Helper()
	var got []string
	for _, row := range e.job(table, "SELECT id, note FROM $t ORDER BY id, note") {
		got = append(got, fmt.Sprintf("%v=%v", row[0], row[1]))
	}
	e.equal(got, want)
}

func TestGooglesClientsUpsertWholeRowsAndDelete(t *testing.T) {
	e := anywhere(t)
	e.ok(e.dataset.Table("mirror").Create(t.Context(), &bigquery.TableMetadata{
		Schema:           bigquery.Schema{{Name: "id", Type: bigquery.IntegerFieldType}, {Name: "note", Type: bigquery.StringFieldType}},
		TableConstraints: &bigquery.TableConstraints{PrimaryKey: &bigquery.PrimaryKey{Columns: []string{"id"}}},
	}))
	metadata, err := e.dataset.Table("mirror").Metadata(t.Context())
	e.ok(err)
	e.equal(metadata.TableConstraints.PrimaryKey.Columns, []string{"id"})
	e.settled("the Write API sees the table", func() bool { return errOf(e.getStream(e.defaultStream("mirror"))) == nil })
	e.ok(e.appendOnce("mirror", changeFields, varint(1, 1), change("INSERT", "", varint(1, 2), text(2, "plain"))).err)

	stream, err := e.managed.NewManagedStream(t.Context(), managedwriter.WithDestinationTable(e.path("mirror")),
		managedwriter.WithType(managedwriter.DefaultStream), managedwriter.WithSchemaDescriptor(e.descriptor(changeFields)))
	e.ok(err)
	for _, rows := range [][][]byte{
		{upsert(2, "b", ""), upsert(3, "c", ""), upsert(4, "d", "")},
		{remove(1, ""), change("UPSERT", "", varint(1, 3)), remove(4, ""), remove(5, "")},
		{upsert(4, "again", "")},
	} {
		result, err := stream.AppendRows(t.Context(), rows)
		e.ok(err)
		e.ok(errOf(result.GetResult(t.Context())))
	}
	e.shows("mirror", "2=b", "3=<nil>", "4=again")
	for _, sql := range []string{"SELECT _CHANGE_TYPE FROM $t", "DELETE FROM $t WHERE id = 2", "UPDATE $t SET note = 'x' WHERE id = 2"} {
		e.refused(errOf(e.startJob("mirror", sql, 0)), 400, "invalidQuery")
	}
}

func TestTheHighestSequenceNumberWinsSectionBySection(t *testing.T) {
	e := anywhere(t)
	const top = "FFFFFFFFFFFFFFFF"
	for _, pair := range [][2]string{
		{"9", "10"}, {"a", "B"}, {"00F", "1F"}, {"C/D", "C/10"}, {"1/" + top, "2"}, {"2", "3/0"},
		{"7FFFFFFFFFFFFFFF", "8000000000000000"}, {"0/0/0/0", "0/0/0/1"}, {top + "/" + top + "/" + top + "/0", top + "/" + top + "/" + top + "/" + top},
	} {
		e.run(pair[0], func(e *env) {
			table := e.mirror()
			low := pair[0]
			high := pair[1]
			e.apply(table,
				upsert(1, "old", low), upsert(1, "new", high),
				upsert(2, "new", high), upsert(2, "old", low),
				upsert(3, "new", high), remove(3, low),
				remove(4, high), upsert(4, "old", low),
				remove(5, low), upsert(5, "new", high),
				upsert(6, "first", high), upsert(6, "tied", high))
			e.shows(table, "1=new", "2=new", "3=new", "5=new", "6=tied")
		})
	}
}

func TestArrivalOrdersWhatSequenceNumbersDoNot(t *testing.T) {
	e := standIn(t)
	table := e.mirror()
	e.ok(e.appendOnce(table, changeFields, ids(5, 5)...).err)
	e.apply(table,
		upsert(1, "first", "F"), upsert(1, "later", ""),
		upsert(2, "first", ""), upsert(2, "later", "0"),
		upsert(3, "first", "A/0"), upsert(3, "later", "A"),
		upsert(4, "longer", "A/1"), upsert(4, "later", "A"),
		upsert(5, "both", "1"))
	e.ok(e.appendOnce(table, changeFields, varint(1, 1)).err)
	e.shows(table, "1=<nil>", "1=later", "2=later", "3=later", "4=longer", "5=both")
	e.equal(e.server.Stats().StaleChanges, int64(1))
}

func TestADeleteIsForgottenAfterItsRetentionAndAnUpsertNever(t *testing.T) {
	e := standIn(t)
	table := e.mirror()
	e.apply(table, remove(1, "5"), upsert(2, "new", "5"), upsert(1, "old", "4"))
	e.shows(table, "2=new")
	e.server.SetFaults(fakebq.Faults{DeleteRetention: fakebq.Duration(time.Nanosecond)})
	e.until("the delete is forgotten", func() bool {
		e.apply(table, upsert(1, "old", "4"), upsert(2, "old", "4"))
		return len(e.job(table, "SELECT id FROM $t")) == 2
	})
	e.shows(table, "1=old", "2=new")
}

func TestANewTableOfTheSameNameRemembersNoChange(t *testing.T) {
	e := standIn(t)
	table := e.mirror()
	e.apply(table, remove(1, "5"))
	e.ok(e.dataset.Table(table).Delete(t.Context()))
	e.ok(errOf(e.insert(table, keyed(notes(), "id"))))
	e.apply(table, upsert(1, "a", "1"))
	e.shows(table, "1=a")
}

func TestShuffledAndRepeatedChangesLeaveTheNewestAcrossRestarts(t *testing.T) {
	e := standIn(t)
	table := e.mirror()
	random := rand.New(rand.NewPCG(8, 24))
	var changes [][]byte
	model := map[int64]string{}
	for n := range 2000 {
		id := random.Int64N(300)
		sequence := fmt.Sprintf("%x/%X", n/100, n%100)
		if random.IntN(4) == 0 {
			changes = append(changes, remove(id, sequence))
			delete(model, id)
		} else {
			changes = append(changes, upsert(id, sequence, sequence))
			model[id] = sequence
		}
	}
	changes = append(changes, changes[:1000]...)
	random.Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
	for rows := range slices.Chunk(changes, 750) {
		e.ok(e.appendOnce(table, changeFields, rows...).err)
		e.restart()
	}
	e.ok(e.appendOnce(table, changeFields, changes[:500]...).err)

	var want []string
	for _, id := range slices.Sorted(maps.Keys(model)) {
		want = append(want, fmt.Sprintf("%d=%s", id, model[id]))
	}
	e.shows(table, want...)
	e.holds(table, slices.Collect(maps.Keys(model))...)
	resource, err := e.get(table)
	e.ok(err)
	e.equal(resource.NumRows, uint64(len(model)))
}

func TestKeysOfEveryTypeMatchByValue(t *testing.T) {
	e := anywhere(t)
	for _, c := range []struct {
		columnType, protoType string
		key, same, other      []byte
	}{
		{"BOOL", "BOOL", varint(1, 0), varint(1, 0), varint(1, 1)},
		{"STRING", "STRING", text(1, "1"), text(1, "1"), text(1, "01")},
		{"STRING", "STRING", text(1, "a"), text(1, "a"), text(1, "A")},
		{"BYTES", "BYTES", text(1, ""), text(1, ""), text(1, "\x00")},
		{"NUMERIC", "STRING", text(1, "1.50"), text(1, "1.5"), text(1, "15")},
		{"BIGNUMERIC", "STRING", text(1, "0"), text(1, "-0.0"), text(1, "0.1")},
		{"DATE", "STRING", text(1, "2024-02-09"), text(1, "2024-02-09"), text(1, "2024-02-10")},
		{"DATETIME", "STRING", text(1, "2024-02-09 01:02:03"), text(1, "2024-02-09T01:02:03.0"), text(1, "2024-02-09 01:02:03.000001")},
		{"TIMESTAMP", "INT64", varint(1, 5), varint(1, 5), varint(1, 6)},
	} {
		e.run(c.columnType, func(e *env) {
			table := e.create(keyed(withColumns(col("id", c.columnType), col("note", "STRING")), "id"))
			descriptor := `field {name: "id" number: 1 label: LABEL_OPTIONAL type: TYPE_` + c.protoType + `} ` + noteField + pseudoFields
			e.ok(e.appendOnce(table, descriptor, change("UPSERT", "1", c.key, text(2, "old")), change("UPSERT", "1", c.other, text(2, "other"))).err)
			e.ok(e.appendOnce(table, descriptor, change("UPSERT", "3", c.same, text(2, "new")), change("DELETE", "2", c.key)).err)
			e.equal(e.job(table, "SELECT note FROM $t ORDER BY note"), []cells{{"new"}, {"other"}})
		})
	}
}

func TestACompositeKeyMaySpanAWideTableThatGrows(t *testing.T) {
	e := standIn(t)
	fields := slices.Concat(columns{col("id", "INT64")}, numbered(1100), columns{col("note", "STRING")})
	table := e.create(keyed(withColumns(fields...), "note", "id"))
	e.apply(table, upsert(1, "a", "1"), upsert(1, "b", "1"), upsert(2, "a", "1"), upsert(2, "b", "1"),
		change("DELETE", "2", varint(1, 1), text(2, "b")), change("DELETE", "2", varint(1, 2), text(2, "b")))
	e.ok(errOf(e.patch(table, withColumns(append(fields, col("more", "INT64"))...))))
	more := `field {name: "more" number: 3 label: LABEL_OPTIONAL type: TYPE_INT64}`
	e.ok(e.appendOnce(table, changeFields+more, slices.Concat(upsert(1, "a", "2"), varint(3, 7))).err)
	e.equal(e.job(table, "SELECT id, note, more FROM $t ORDER BY id"), []cells{{int64(1), "a", int64(7)}, {int64(2), "a", nil}})
}
