package conformance

import (
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

func TestChangesNeedAKeyTheDefaultStreamAndAConnectionOfTheirOwn(t *testing.T) {
	e := anywhere(t)
	table := e.mirror()
	unkeyed := e.create(notes())
	e.fails(e.appendOnce(unkeyed, changeFields, upsert(1, "a", "")).err, codes.InvalidArgument)
	for _, kind := range []storagepb.WriteStream_Type{storagepb.WriteStream_COMMITTED, storagepb.WriteStream_BUFFERED} {
		stream := e.stream(table, kind)
		e.fails(e.dial(stream).append(e.request(stream, changeFields, upsert(1, "a", ""))).err, codes.InvalidArgument)
	}
	e.fails(e.appendOnce(table, changeFields, upsert(1, "a", ""), varint(1, 2)).err, codes.InvalidArgument)
	e.fails(e.appendOnce(table, changeFields, change("INSERT", "", varint(1, 2)), remove(1, "")).err, codes.InvalidArgument)
	e.fails(e.appendOnce(table, changeFields, change("UPDATE", "", varint(1, 2))).err, codes.InvalidArgument)
	e.fails(e.appendOnce(table, changeFields, upsert(1, "a", "G")).err, codes.InvalidArgument)
	e.shows(table)
	e.shows(unkeyed)
}

func TestAConnectionKeepsItsFirstKindOfRowForEveryTable(t *testing.T) {
	e := standIn(t)
	first := e.mirror()
	second := e.mirror()
	plain := e.create(notes())
	changeTo := func(table string, id int64) *storagepb.AppendRowsRequest {
		return e.request(e.defaultStream(table), changeFields, upsert(id, "a", ""))
	}
	c := e.dial(e.defaultStream(first))
	e.ok(c.append(changeTo(first, 1)).err)
	e.ok(c.append(changeTo(second, 2)).err)
	e.badRows(c.append(e.request(e.defaultStream(plain), idField, ids(3)...)), 0)

	c = e.dial(e.defaultStream(plain))
	e.ok(c.append(e.request(e.defaultStream(plain), idField, ids(4)...)).err)
	e.badRows(c.append(changeTo(first, 5)), 0)
	e.shows(first, "1=a")
	e.shows(second, "2=a")
	e.shows(plain, "4=<nil>")
}

func TestABadChangeRejectsItsRequestAndLeavesNoSequenceNumber(t *testing.T) {
	e := standIn(t)
	table := e.mirror()
	bad := map[string][]byte{
		"lower case": change("upsert", "", varint(1, 2)), "an empty type": change("", "", varint(1, 2)),
		"an upsert with no key": change("UPSERT", "1", text(2, "a")), "a delete with no key": change("DELETE", "1"),
		"an empty number": slices.Concat(upsert(2, "a", ""), text(9, "")),
	}
	for _, sequence := range []string{"1/2/3/4/5", "1//2", "/1", "1/", "-1", "+1", "0x1", "1_0", " 1", "00000000000000001"} {
		bad[sequence] = upsert(2, "a", sequence)
	}
	for name, row := range bad {
		e.run(name, func(e *env) {
			e.outcomes(fakebq.Outcomes{})
			e.badRows(e.appendOnce(table, changeFields, upsert(1, "refused", "F"), row), 1)
			e.outcomes(fakebq.Outcomes{UnlistedRowErrors: true})
			e.badRows(e.appendOnce(table, changeFields, upsert(1, "refused", "F"), row))
		})
	}
	e.outcomes(fakebq.Outcomes{})
	e.badRows(e.appendOnce(table, changeFields, slices.Concat(varint(1, 1), text(9, "1"))), 0)
	e.apply(table, upsert(1, "a", "1"))
	e.shows(table, "1=a")
}

func TestPseudoColumnsAreTopLevelStringsInAnyCase(t *testing.T) {
	e := standIn(t)
	table := e.create(keyed(withColumns(col("id", "INT64"), col("note", "STRING"), col("r", "RECORD", col("x", "INT64"))), "id"))
	for _, field := range []string{
		`field {name: "_CHANGE_SEQUENCE_NUMBER" number: 9 label: LABEL_OPTIONAL type: TYPE_INT64}`,
		`field {name: "_CHANGE_TYPE" number: 8 label: LABEL_OPTIONAL type: TYPE_BYTES}`,
		`field {name: "_CHANGE_TYPE" number: 8 label: LABEL_REPEATED type: TYPE_STRING}`,
		`field {name: "_CHANGE_TYPE" number: 8 label: LABEL_OPTIONAL type: TYPE_ENUM type_name: "E"} enum_type {name: "E" value {name: "UPSERT" number: 0}}`,
		`field {name: "r" number: 3 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: "R"} nested_type {name: "R" ` + pseudoFields + `}`,
	} {
		e.badRows(e.appendOnce(table, idField+field, ids(1)...))
	}
	lower := strings.NewReplacer("_CHANGE_TYPE", "_change_type", "_CHANGE_SEQUENCE_NUMBER", "_change_sequence_number").Replace(changeFields)
	e.ok(e.appendOnce(table, lower, upsert(1, "new", "2"), upsert(1, "old", "1")).err)
	e.shows(table, "1=new")
}

func TestADeleteMustSetRequiredColumns(t *testing.T) {
	e := standIn(t)
	table := e.create(keyed(withColumns(col("id", "INT64"), mode("REQUIRED", col("note", "STRING"))), "id"))
	e.apply(table, upsert(1, "a", ""))
	e.badRows(e.appendOnce(table, changeFields, remove(1, "")), 0)
	e.shows(table, "1=a")
	e.apply(table, change("DELETE", "", varint(1, 1), text(2, "")))
	e.shows(table)
}

func TestChangesMoveARowBetweenPartitionsWithinTheWindow(t *testing.T) {
	e := standIn(t)
	spec := keyed(withColumns(col("id", "INT64"), col("note", "DATE")), "id")
	spec.TimePartitioning = &bq.TimePartitioning{Field: "note", ExpirationMs: (30 * 24 * time.Hour).Milliseconds()}
	table := e.create(spec)
	ago := func(days int) string { return time.Now().AddDate(0, 0, -days).Format(time.DateOnly) }
	recent := ago(5)
	e.apply(table, upsert(1, ago(0), "1"), upsert(1, recent, "2"), upsert(2, ago(0), "1"), upsert(2, ago(100), "2"))
	e.badRows(e.appendOnce(table, changeFields, upsert(1, "1970-01-01", "3"), change("DELETE", "3", varint(1, 1), text(2, "1970-01-01"))), 0, 1)
	e.shows(table, "1="+recent)
}

func TestSomeTablesTakeNoChangesAndNoPatchMakesOneOfAMirror(t *testing.T) {
	e := standIn(t)
	wide := func(n int) *bq.Table { return withColumns(append(notes().Schema.Fields, numbered(n-2)...)...) }
	partitioned := func(requireFilter bool) *bq.Table {
		table := keyed(notes(), "id")
		table.TimePartitioning = &bq.TimePartitioning{Type: "DAY"}
		table.RequirePartitionFilter = requireFilter
		return table
	}
	for _, table := range []*bq.Table{notes(), keyed(wide(2001), "id"), partitioned(true)} {
		e.badRows(e.appendOnce(e.create(table), changeFields, upsert(1, "a", "")))
	}

	widest := e.create(keyed(wide(2000), "id"))
	e.apply(widest, upsert(1, "a", ""))
	e.refused(errOf(e.patch(widest, wide(2001))), 400, "invalid")

	table := e.create(partitioned(false))
	unkey := &bq.Table{NullFields: []string{"TableConstraints"}}
	for _, patch := range []*bq.Table{keyed(new(bq.Table), "note"), unkey, keyed(new(bq.Table), "id")} {
		e.ok(errOf(e.patch(table, patch)))
	}
	e.refused(errOf(e.patch(table, keyed(new(bq.Table), "absent"))), 400, "invalid")
	e.apply(table, upsert(1, "a", ""))
	e.restart()
	for _, patch := range []*bq.Table{keyed(new(bq.Table), "id", "note"), unkey, {RequirePartitionFilter: true}} {
		e.refused(errOf(e.patch(table, patch)), 400, "invalid")
	}
	e.ok(errOf(e.patch(table, keyed(wide(3), "id"))))

	e.outcomes(fakebq.Outcomes{ChangesNeedClustering: true})
	e.badRows(e.appendOnce(table, changeFields, upsert(1, "b", "")))
	e.ok(errOf(e.patch(table, &bq.Table{Clustering: &bq.Clustering{Fields: []string{"id"}}})))
	e.apply(table, upsert(1, "c", ""))
	e.shows(table, "1=c")
}
