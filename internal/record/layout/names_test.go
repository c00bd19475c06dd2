package layout

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/record/model"
	_ "github.com/weir/weir/internal/testkit/seeded"
)

func hashOf(name string) string { return fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(name))) }

func named(names ...string) *model.Type {
	typ := record()
	for _, name := range names {
		typ.Fields = append(typ.Fields, field(name, model.Int))
	}
	return typ
}

func TestMendName(t *testing.T) {
	long := strings.Repeat("é", 301)
	for name, want := range map[string]string{
		"unit-price": "unit_price", "a.b c$": "a_b_c_", "select": "select", "CamelCase": "CamelCase", "_id": "_id",
		"größe": "größe", "e\u0301": "e\u0301", "価格": "価格", "🙂": "_", "a\xffb": "a_b", "": "_", "2fa": "_2fa",
		"_PARTITIONTIME": "f_PARTITIONTIME", "_table_x": "f_table_x", "$file.name": "f_file_name", "_CHANGE_TYPE": "f_CHANGE_TYPE", "_table": "_table",
		long[2:]: long[2:], long: long[:2*291] + hashOf(long),
	} {
		same(t, MendName(name), want)
	}
}

func TestCollisionsGoToTheBetterClaimInAnyOrder(t *testing.T) {
	loser := "a_b" + hashOf("a-b")
	same(t, targets(mustBind(t, named("a-b", "a_b"), nil, Policy{}).Record), loser+" a_b")
	same(t, targets(mustBind(t, named("a_b", "a-b"), nil, Policy{}).Record), "a_b "+loser)
	same(t, targets(mustBind(t, named("id", "ID"), nil, Policy{}).Record), "id ID"+hashOf("ID"))
	same(t, targets(mustBind(t, named("id", "ID"), []*Column{column("ID", Int64)}, evolve).Record), "id"+hashOf("id")+" ID")
}

func TestAFieldThatLostACollisionStaysWhereItWent(t *testing.T) {
	table := mustBind(t, named("a_b", "a-b"), nil, Policy{}).Columns
	same(t, targets(mustBind(t, named("a-b"), table, evolve).Record), "a_b"+hashOf("a-b"))
}

func TestASuffixDoesNotCompleteAReservedPrefix(t *testing.T) {
	same(t, targets(mustBind(t, named("_file", "$file"), nil, Policy{}).Record), "_file f_file"+hashOf("$file"))
}

func TestAnExistingColumnKeepsItsSpelling(t *testing.T) {
	table := []*Column{column("unit_price", Int64), column("unit-price", Int64), column("UserID", Int64)}
	binding := mustBind(t, named("unit-price", "userid"), table, evolve)
	same(t, targets(binding.Record), "unit-price UserID")
	same(t, changes(binding), "")
}

func TestFieldsMakeWayForWeirsOwnColumns(t *testing.T) {
	typ := named("Load_Time", "weir_rescued", "message_key", "kafka")
	rescued := "weir_rescued" + hashOf("weir_rescued")
	same(t, targets(mustBind(t, typ, nil, Policy{}).Record), "Load_Time"+hashOf("Load_Time")+" "+rescued+" message_key kafka")
	same(t, targets(mustBind(t, typ, nil, Policy{Metadata: Metadata{Namespace: "kafka", Key: true}}).Record),
		"Load_Time "+rescued+" message_key kafka"+hashOf("kafka"))
	same(t, targets(mustBind(t, record(nested("r", field("load_time", model.Int))), nil, Policy{}).Record[0].Slots), "load_time")
}

func TestAnyNamesGiveLegalDistinctAndLastingColumns(t *testing.T) {
	legal := regexp.MustCompile(`^[\pL\pM\pN_]{1,300}$`)
	reserved := regexp.MustCompile(`(?i)^(_TABLE_|_FILE_|_PARTITION|__ROOT__|_CHANGE_TYPE)`)
	part := rapid.SampledFrom([]string{"a", "A", "_", "-", "1", "é", "É", "_table", "$table", "__root_", "_partition", "load_time", strings.Repeat("x", 299)})
	name := rapid.Map(rapid.SliceOfN(part, 0, 3), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		typ := named(rapid.SliceOfNDistinct(name, 1, 30, rapid.ID).Draw(t, "names")...)
		first, err := Bind(typ, nil, evolve)
		if err != nil {
			t.Fatal(err)
		}
		if len(Positions(first.Columns)) != len(typ.Fields)+6 {
			t.Fatalf("columns are shared or missing: %s", targets(first.Record))
		}
		for _, c := range first.Columns {
			if !legal.MatchString(c.Name) || reserved.MatchString(c.Name) {
				t.Fatalf("%q is illegal", c.Name)
			}
		}
		again, err := Bind(typ, first.Columns, evolve)
		if err != nil || len(again.Changes) > 0 || targets(again.Record) != targets(first.Record) {
			t.Fatalf("binding to its own table moved a field: %v, %v", again, err)
		}
	})
}
