package conformance

import (
	"slices"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

const (
	innerField    = `field {name: "inner" number: 2 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: "Inner"} `
	flexibleField = `field {name: "placeholder" number: 1 label: LABEL_OPTIONAL type: TYPE_INT64
		options {[google.cloud.bigquery.storage.v1.column_name]: "a->b"}} `
	unpackedField = `field {name: "list" number: 1 label: LABEL_REPEATED type: TYPE_INT64} `
	packedField   = `field {name: "list" number: 1 label: LABEL_REPEATED type: TYPE_INT64 options {packed: true}} `
)

type values = []bigquery.Value

func TestFieldsMatchColumnsByNameIgnoringCase(t *testing.T) {
	e := anywhere(t)
	table := e.table(col("left_out", "STRING"), col("NOTE", "STRING"), col("Id", "INT64"), mode("REPEATED", col("list", "INT64")))
	e.ok(e.appendOnce(table, idField+noteField, slices.Concat(text(2, "x"), varint(1, 0))).err)
	e.equal(e.rows(table, 1)[0], values{nil, "x", int64(0), values{}})
}

func TestTheColumnNameOptionTakesPriority(t *testing.T) {
	e := anywhere(t)
	table := e.table(col("placeholder", "INT64"), col("a->b", "INT64"))
	e.ok(e.appendOnce(table, flexibleField, varint(1, 5)).err)
	e.equal(e.rows(table, 1)[0], values{nil, int64(5)})
}

func TestAFieldWithoutAColumnIsASchemaMismatch(t *testing.T) {
	e := anywhere(t)
	table := e.table(col("id", "INT64"), col("inner", "RECORD", col("id", "INT64")))
	for _, descriptor := range []string{idField + noteField, innerField + `nested_type {name: "Inner" ` + noteField + "}"} {
		r := e.appendOnce(table, descriptor, nil)
		e.fails(r.err, codes.InvalidArgument)
		e.equal(storageCode(r.err), storagepb.StorageError_SCHEMA_MISMATCH_EXTRA_FIELDS)
	}
}

func (e *env) refusesDescriptors(descriptors map[string]string) {
	table := e.table(col("id", "INT64"),
		col("inner", "RECORD", col("id", "INT64"), col("a->b", "INT64")), col("twin", "RECORD", col("a->b", "INT64")))
	for name, descriptor := range descriptors {
		e.run(name, func(e *env) {
			r := e.appendOnce(table, descriptor, nil)
			e.badRows(r)
			e.equal(storageCode(r.err), storagepb.StorageError_STORAGE_ERROR_CODE_UNSPECIFIED)
		})
	}
}

func TestBadDescriptorsAreRefused(t *testing.T) {
	anywhere(t).refusesDescriptors(map[string]string{
		"a type that is not nested": innerField,
		"a type in a package":       `field {name: "inner" number: 2 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".shop.Row.Inner"} nested_type {name: "Inner"}`,
		"recursion":                 innerField + `nested_type {name: "Inner" ` + innerField + "}",
		"repeated for nullable":     `field {name: "id" number: 1 label: LABEL_REPEATED type: TYPE_INT64}`,
		"a scalar for a record":     `field {name: "inner" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING}`,
	})
}

func TestDoubtfulDescriptorsAreRefused(t *testing.T) {
	standIn(t).refusesDescriptors(map[string]string{
		"a oneof":         `field {name: "id" number: 1 label: LABEL_OPTIONAL type: TYPE_INT64 oneof_index: 0} oneof_decl {name: "choice"}`,
		"proto3 optional": `field {name: "id" number: 1 label: LABEL_OPTIONAL type: TYPE_INT64 proto3_optional: true}`,
		"a column twice":  idField + `field {name: "ID" number: 2 label: LABEL_OPTIONAL type: TYPE_INT64}`,
		"a wrapper type": `field {name: "id" number: 1 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: "Int64Value"}
			nested_type {name: "Int64Value" field {name: "value" number: 1 label: LABEL_OPTIONAL type: TYPE_INT64}}`,
		"a flexible name shared by two records": innerField + `nested_type {name: "Inner" ` + flexibleField + `}
			field {name: "twin" number: 3 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: "Inner"}`,
	})
}

func TestRepeatedScalarsArePackedOrNotAsTheDescriptorSays(t *testing.T) {
	e := anywhere(t)
	table := e.table(mode("REPEATED", col("list", "INT64")))
	e.ok(e.appendOnce(table, unpackedField, slices.Concat(varint(1, 1), varint(1, 2))).err)
	e.ok(e.appendOnce(table, packedField, text(1, "\x01\x02")).err)
	want := values{values{int64(1), int64(2)}}
	e.equal(e.rows(table, 2), []values{want, want})
}

func TestPackingThatDisagreesWithTheDescriptorIsARowError(t *testing.T) {
	e := standIn(t)
	table := e.table(mode("REPEATED", col("list", "INT64")))
	packed := text(1, "\x01")
	unpacked := varint(1, 1)
	truncated := text(1, "\x80")
	e.badRows(e.appendOnce(table, unpackedField, packed, unpacked), 0)
	e.badRows(e.appendOnce(table, packedField, packed, unpacked, truncated), 1, 2)
	e.outcomes(fakebq.Outcomes{LenientWire: true})
	e.ok(e.appendOnce(table, packedField, slices.Concat(packed, unpacked)).err)
	e.equal(e.query("select list from "+table), `[[[1,1]]]`)
}

func TestAnUnsetRequiredColumnIsARowError(t *testing.T) {
	e := standIn(t)
	table := e.table(mode("REQUIRED", col("id", "INT64")), col("inner", "RECORD", mode("REQUIRED", col("id", "INT64"))))
	inner := innerField + `nested_type {name: "Inner" ` + idField + "}"
	e.badRows(e.appendOnce(table, idField+inner, varint(1, 1), nil, slices.Concat(varint(1, 1), nested(2))), 1, 2)
	e.badRows(e.appendOnce(table, inner, nil), 0)
	e.outcomes(fakebq.Outcomes{OmittedRequiredFailsDescriptor: true})
	e.badRows(e.appendOnce(table, inner, nil))
}

func TestADescriptorsDefaultValueIsStoredInPlaceOfNull(t *testing.T) {
	e := anywhere(t)
	table := e.idTable()
	e.ok(e.appendOnce(table, `field {name: "id" number: 1 label: LABEL_OPTIONAL type: TYPE_INT64 default_value: "-4"}`, nil).err)
	e.holds(table, -4)
}

func withDefault(name, columnType, expression string) *column {
	return &column{Name: name, Type: columnType, DefaultValueExpression: expression}
}

func TestColumnsAbsentFromTheDescriptorTakeTheirDefaults(t *testing.T) {
	e := anywhere(t)
	table := e.table(col("id", "INT64"), withDefault("now", "TIMESTAMP", "CURRENT_TIMESTAMP()"),
		withDefault("s", "STRING", `'it\'s'`), withDefault("b", "BOOL", "TRUE"), withDefault("n", "NUMERIC", "NUMERIC '1.50'"),
		withDefault("d", "DATE", "DATE '2024-02-29'"), mode("REPEATED", withDefault("list", "STRING", `["a,b", 'c']`)))
	e.ok(e.appendOnce(table, idField, varint(1, 1)).err)
	row := e.rows(table, 1)[0]
	if age := time.Since(row[1].(time.Time)).Abs(); age > time.Hour {
		t.Errorf("CURRENT_TIMESTAMP() is %v from now", age)
	}
	e.equal([]string{show(row[2]), show(row[3]), show(row[4]), show(row[5]), show(row[6])}, []string{"it's", "true", "1.5", "2024-02-29", "[a,b c]"})
}

func TestAnUnsetFieldTakesTheColumnsDefaultOnlyOnRequest(t *testing.T) {
	e := anywhere(t)
	table := e.table(col("id", "INT64"), withDefault("note", "STRING", "'default'"))
	stream := e.defaultStream(table)
	c := e.dial(stream)
	type interpretation = storagepb.AppendRowsRequest_MissingValueInterpretation
	const null, byDefault = storagepb.AppendRowsRequest_NULL_VALUE, storagepb.AppendRowsRequest_DEFAULT_VALUE
	steps := []struct {
		all    interpretation
		byName map[string]interpretation
		want   bigquery.Value
	}{
		{want: nil},
		{byName: map[string]interpretation{"note": byDefault}, want: "default"},
		{want: nil}, // the map covered one request
		{all: byDefault, want: "default"},
		{byName: map[string]interpretation{"note": null}, want: nil},
		{want: "default"}, // the connection's default persists
		{all: null, want: nil},
	}
	for i, step := range steps {
		request := e.request(stream, idField+noteField, varint(1, int64(i)))
		request.DefaultMissingValueInterpretation = step.all
		request.MissingValueInterpretations = step.byName
		e.ok(c.append(request).err)
	}
	for _, row := range e.rows(table, len(steps)) {
		e.equal(row, values{row[0], steps[row[0].(int64)].want})
	}
}

func TestAnAppendNeedsRowsAndNamesOnlyTopLevelColumnsAsMissing(t *testing.T) {
	e := standIn(t)
	table := e.table(col("id", "INT64"), col("inner", "RECORD", col("id", "INT64")))
	e.badRows(e.appendOnce(table, idField))
	request := e.request(e.defaultStream(table), idField, nil)
	request.MissingValueInterpretations = map[string]storagepb.AppendRowsRequest_MissingValueInterpretation{"inner.id": storagepb.AppendRowsRequest_NULL_VALUE}
	e.badRows(e.dial(request.GetWriteStream()).append(request))
}

func partitionedBy(unit string, expiration time.Duration) *bq.Table {
	table := withColumns(col("id", "TIMESTAMP"))
	table.TimePartitioning = &bq.TimePartitioning{Type: unit, Field: "id", ExpirationMs: expiration.Milliseconds()}
	return table
}

func daysFromNow(days ...int) (rows [][]byte) {
	for _, n := range days {
		rows = append(rows, varint(1, time.Now().AddDate(0, 0, n).UnixMicro()))
	}
	return rows
}

func TestRowsOutsideThePartitionWindowAreRowErrors(t *testing.T) {
	e := standIn(t)
	table := e.create(partitionedBy("DAY", 0))
	rows := append(daysFromNow(-3660, -3640, 360, 370), varint(1, 0), nil)
	e.badRows(e.appendOnce(table, idField, rows...), 0, 3, 4)
	e.outcomes(fakebq.Outcomes{NarrowPartitionWindow: true})
	e.badRows(e.appendOnce(table, idField, rows...), 0, 1, 3, 4)
}

func TestRowsInAnExpiredPartitionAreAcceptedAndGone(t *testing.T) {
	e := anywhere(t)
	table := e.create(partitionedBy("DAY", 48*time.Hour))
	stream := e.stream(table, storagepb.WriteStream_BUFFERED)
	e.ok(e.dial(stream).append(e.request(stream, idField, daysFromNow(-5, 0, -9)...)).err)
	e.gives(2)(e.flush(stream, 2))
	e.rows(table, 1)
}

func TestADatasetCanSupplyThePartitionExpiry(t *testing.T) {
	e := standIn(t)
	e.dataset = e.client.Dataset("brief")
	e.ok(e.dataset.Create(t.Context(), &bigquery.DatasetMetadata{DefaultPartitionExpiration: 48 * time.Hour}))
	table := e.create(partitionedBy("DAY", 0))
	e.ok(e.appendOnce(table, idField, daysFromNow(-5, 0)...).err)
	e.rows(table, 1)
}

func TestATableHasAtMostTenThousandPartitions(t *testing.T) {
	e := standIn(t)
	table := e.create(partitionedBy("HOUR", 0))
	var rows [][]byte
	now := time.Now()
	for hours := range 10_001 {
		rows = append(rows, varint(1, now.Add(-time.Duration(hours)*time.Hour).UnixMicro()))
	}
	e.ok(e.appendOnce(table, idField, rows[:9_999]...).err)
	e.restart()
	e.badRows(e.appendOnce(table, idField, rows[9_998:]...), 2)
}
