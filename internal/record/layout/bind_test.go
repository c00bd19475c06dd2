package layout

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/record/model"
)

func TestANewTable(t *testing.T) {
	binding := mustBind(t, record(field("id", model.Int), field("big", model.Uint), list(nested("items", field("at", model.Timestamp))), nested("empty")), nil, Policy{})
	same(t, show(binding.Columns), "id INT64, big NUMERIC, items ARRAY<RECORD>(at TIMESTAMP), empty BOOL")
	same(t, targets(binding.Metadata), "message_topic message_partition message_offset message_timestamp load_time")
	same(t, binding.Rescued.Describe(), "JSON")

	binding = mustBind(t, named("id"), nil, Policy{OnUnmapped: Drop, Metadata: Metadata{Namespace: "kafka", Key: true, Headers: true}})
	same(t, show(binding.Columns), "id INT64, kafka RECORD(message_key BYTES, message_headers ARRAY<RECORD>(key STRING, value BYTES))")
	if len(binding.Columns) != 2 || len(binding.Namespace.Fields) != HeadersCell+1 {
		t.Errorf("%d columns, %d of metadata", len(binding.Columns), len(binding.Namespace.Fields))
	}
}

func TestDecimalsGetTheSmallestColumnThatHoldsThem(t *testing.T) {
	for digits, want := range map[[2]int]Type{{20, 4}: Numeric, {38, 9}: Numeric, {30, 0}: BigNumeric, {12, 10}: BigNumeric, {0, 0}: BigNumeric} {
		typ := record(&model.Field{Name: "d", Type: &model.Type{Kind: model.Decimal, Precision: digits[0], Scale: digits[1]}})
		if got := mustBind(t, typ, nil, Policy{}).Columns[0].Type; got != want {
			t.Errorf("%v: got %s, want %s", digits, got, want)
		}
	}
}

func TestDocsBecomeDescriptions(t *testing.T) {
	documented := &model.Type{Kind: model.String, Doc: strings.Repeat("é", 2000)}
	columns := mustBind(t, record(&model.Field{Name: "a", Doc: "Own.", Type: documented}, &model.Field{Name: "b", Type: documented}), nil, Policy{}).Columns
	same(t, columns[0].Description, "Own.")
	same(t, columns[1].Description, strings.Repeat("é", 1024))
}

func TestRecursionAndDepthEndInJSON(t *testing.T) {
	node := record(field("label", model.String))
	node.Fields = append(node.Fields, &model.Field{Name: "next", Type: node, Nullable: true})
	same(t, show(mustBind(t, node, nil, Policy{}).Columns), "label STRING, next JSON")

	unrolled := []*Column{column("label", String), column("next", Record, column("label", String))}
	same(t, changes(mustBind(t, node, unrolled, evolve)), "add next.next JSON")

	deep := field("r", model.Int)
	for range 20 {
		deep = nested("r", deep)
	}
	same(t, show(mustBind(t, record(deep), nil, Policy{}).Columns), strings.Repeat("r RECORD(", 15)+"r JSON"+strings.Repeat(")", 15))
}

func TestColumnsAreAddedAtAnyDepth(t *testing.T) {
	version := func(more ...*model.Field) *model.Type {
		return record(nested("order", list(nested("items", append(more, field("sku", model.String))...))))
	}
	table := mustBind(t, version(), nil, Policy{}).Columns
	binding := mustBind(t, version(field("state", model.String), nested("size", field("cm", model.Int))), table, evolve)
	same(t, changes(binding), "add order.items.state STRING; add order.items.size RECORD")
	same(t, show(binding.Columns), "order RECORD(items ARRAY<RECORD>(sku STRING, state STRING, size RECORD(cm INT64)))")
	same(t, show(table), "order RECORD(items ARRAY<RECORD>(sku STRING))")
	if old := mustBind(t, version(), binding.Columns, evolve); len(old.Changes) > 0 {
		t.Errorf("the old version asks for %v", old.Changes)
	}
}

func TestColumnsAreRelaxedOnlyWhenARowCouldLackThem(t *testing.T) {
	withDefault := required(column("made", Timestamp))
	withDefault.HasDefault = true
	table := []*Column{
		required(column("id", Int64)), required(column("note", String)), required(column("legacy", String)), withDefault,
		column("r", Record, required(column("kept", Int64)), required(column("gone", Int64))), column("unfed", Record, required(column("x", Int64))),
	}
	typ := record(field("id", model.Int), nullable(field("note", model.String)), nested("r", field("kept", model.Int)), field("tier", model.Int))
	binding := mustBind(t, typ, table, evolve)
	same(t, changes(binding), "relax note to NULLABLE; add tier INT64; relax legacy to NULLABLE; relax r.gone to NULLABLE")
	same(t, show(binding.Columns), "id INT64!, note STRING, legacy STRING, made TIMESTAMP!, r RECORD(kept INT64!, gone INT64), unfed RECORD(x INT64!), tier INT64")

	t.Run("without evolve", func(t *testing.T) {
		wantHold(t, typ, table, Policy{}, "column legacy is REQUIRED", "column r.gone is REQUIRED", "set evolve: true")
	})
}

func TestWithoutEvolveTheTableIsLeftAlone(t *testing.T) {
	binding := mustBind(t, named("id", "new"), []*Column{column("id", Int64), column("message_offset", Int64)}, Policy{NeedsRescue: true})
	same(t, targets(binding.Record), "id -")
	same(t, targets(binding.Metadata), "message_offset")
	if len(binding.Changes) > 0 || binding.Rescued != nil {
		t.Errorf("got %v and %v", binding.Changes, binding.Rescued)
	}
}

func TestAnExistingTableGetsTheRescueColumnOnlyOnceItIsNeeded(t *testing.T) {
	for _, needed := range []bool{false, true} {
		binding := mustBind(t, named("id"), []*Column{column("id", Int64)}, Policy{Evolve: true, NeedsRescue: needed})
		if got := Find(binding.Columns, RescuedColumn); (got != nil) != needed || got != binding.Rescued {
			t.Errorf("needed %v, got %v", needed, got)
		}
	}
}

func TestColumnsOfAnotherTypeStayAsTheyAre(t *testing.T) {
	binding := mustBind(t, record(field("updated", model.Timestamp), field("n", model.Int), field("s", model.String), list(field("l", model.Int)), field("new", model.Bool)),
		[]*Column{column("updated", DateTime), column("n", Numeric), column("s", Int64), column("l", JSON)}, evolve)
	same(t, changes(binding), "add new BOOL")
	same(t, strings.Join(binding.Doubts, "; "), "field s (string) has values that may not fit column s (INT64)")
}

func TestConflictsNameFieldTypesAndRemedy(t *testing.T) {
	for want, c := range map[string]struct {
		field  *model.Field
		column *Column
	}{
		"field r.a (bytes) does not fit column r.a (INT64); give the field a new column":                   {field("a", model.Bytes), required(column("a", Int64))},
		"field r.a (list of integer) does not fit column r.a (INT64)":                                      {list(field("a", model.Int)), column("a", Int64)},
		"field r.a (integer) does not fit column r.a (ARRAY<JSON>)":                                        {field("a", model.Int), array(column("a", JSON))},
		"field r.a (record) does not fit column r.a (STRING)":                                              {nested("a", field("b", model.Int)), column("a", String)},
		"field r.a (string) does not fit column r.a (RECORD)":                                              {field("a", model.String), column("a", Record, column("b", Int64))},
		"field r.a (date) does not fit column r.a (RANGE)":                                                 {field("a", model.Date), column("a", "RANGE")},
		"(TIMESTAMP); say what the numbers count, as in columns.types: {r.a: {type: TIMESTAMP, unit: ms}}": {field("a", model.Int), column("a", Timestamp)},
	} {
		wantHold(t, record(nested("r", c.field)), []*Column{column("r", Record, c.column)}, evolve, want)
	}
	wantHold(t, named("id"), []*Column{column("kafka", String)}, Policy{Metadata: Metadata{Namespace: "kafka"}}, "choose another metadata.namespace")
	wantHold(t, named("id"), []*Column{column("message_offset", Date)}, evolve, "column message_offset (DATE)")
}

func TestRenameTypesAndTimeUnitSettleConflicts(t *testing.T) {
	typ := record(nested("r", field("a", model.Float), field("b", model.Float), field("at", model.Int), nested("blob", field("x", model.Int))))
	binding := mustBind(t, typ, []*Column{column("s", Record, column("a", Int64), column("b", Int64), column("at", Timestamp))}, Policy{
		Evolve: true, TimeUnit: "ms", Rename: map[string]string{"r": "s", "r.a": "a2"}, Types: map[string]Type{"r.b": Int64, "r.blob": JSON},
	})
	same(t, changes(binding), "add s.a2 FLOAT64; add s.blob JSON")
	same(t, targets(binding.Record[0].Slots), "a2 b at blob")
	wantHold(t, named("id"), nil, Policy{Types: map[string]Type{"id": Time}}, "field id (integer) does not fit column id (TIME)")
}

func TestASchemaThatMultipliesAtEachLevelIsRefusedQuickly(t *testing.T) {
	typ := named("leaf")
	for range 15 {
		wider := record()
		for i := range 10 {
			wider.Fields = append(wider.Fields, &model.Field{Name: fmt.Sprint("f", i), Type: typ})
		}
		typ = wider
	}
	wantHold(t, typ, nil, Policy{}, "more than BigQuery's 10000 columns", "columns.types")
}

func TestSchemalessRecordsStopAtTheirCapAndNeverConflict(t *testing.T) {
	policy := Policy{Evolve: true, Schemaless: true, MaxColumns: 3}
	table := mustBind(t, named("a", "b"), nil, policy).Columns
	binding := mustBind(t, record(list(field("a", model.String)), nested("c", field("x", model.Int), field("y", model.Int)), field("d", model.Int)), table, policy)
	same(t, show(binding.Columns), "a INT64, b INT64, c RECORD(x INT64)")
	same(t, targets(binding.Record), "a c -")
}
