package expr

import (
	"math"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
)

func TestUnsetAbsentAndNullAreAlike(t *testing.T) {
	tombstone := inputOf(fields{})
	tombstone.Tape = nil
	tombstone.Type = nil
	for name, in := range map[string]*Input{
		"unset":          inputOf(fields{"a", fields{"x", nil}}),
		"absent":         inputOf(fields{"a", fields{"y", 1}}),
		"parent unset":   inputOf(fields{"a", nil}),
		"parent absent":  inputOf(fields{"b", 1}),
		"parent scalar":  inputOf(fields{"a", 7}),
		"JSON null":      inputOf(fields{"a", rawJSON(`{"x":null}`)}),
		"JSON absent":    inputOf(fields{"a", rawJSON(`{}`)}),
		"map key absent": inputOf(fields{"a", entries{"y", 1}}),
		"tombstone":      tombstone,
	} {
		t.Run(name, func(t *testing.T) {
			holds(t, in,
				`record.a.x == null`, `record["a"]["x"] == null`, `record.a.x.y[0].z == null`,
				`record.a.x != "EU"`, `record.a.x != 0`, `record.a.x != ""`, `record.a.x != false`, `!(record.a.x in ["EU", 0])`,
				`!has(record.a.x)`, `!has(record.a.x.y)`, `!(has(record.a.x) && record.a.x > 0)`, `record.a.x > 0 || record.a.x == null`,
				`!record.a.x`, `!(record.a.x && true)`, `record.a.x ? false : true`,
				`size(record.a.x) == 0`, `!("a" in record.a.x)`, `!record.a.x.exists(e, true)`, `record.a.x.all(e, false)`)
			if got, err := new(Evaluator).Bool(mustCompile(t, `record.a.x`), in); got || err != nil {
				t.Errorf("a null condition gave %v, %v", got, err)
			}
		})
	}
}

func TestZeroValuesAreSet(t *testing.T) {
	holds(t, inputOf(fields{"n", 0, "s", "", "b", false, "r", fields{}, "l", list{}, "m", entries{}, "j", rawJSON(`{"l":[ ],"o":{}}`)}),
		`has(record.n) && has(record.s) && has(record.b) && has(record.r) && has(record.j.o)`,
		`record.n == 0 && record.s == "" && record.b == false && record.n != null`,
		`!has(record.l) && !has(record.m) && !has(record.j.l)`, `record.l == [] && record.m == {} && record.j.l == []`,
		`"n" in record && !("l" in record) && size(record) == 5`)
}

func TestNumbersCompareAcrossTypes(t *testing.T) {
	for _, twenty := range []any{20, uint64(20), 20.0, dec("2000e-2"), dec("20.00"), number("20"), number("2e1"), rawJSON("20.0")} {
		holds(t, inputOf(fields{"n", twenty, "d", dec("20.5"), "l", list{twenty}}),
			`record.n == 20 && record.n == 20u && record.n == 20.0`, `record.n != 21 && record.n != "20"`,
			`record.n > 19.5 && record.n >= 20u && record.n <= 20 && record.n < 21u && record.n > -1`, `record.n < record.d`,
			`record.n in [1, 20.0] && 20u in record.l && record.l == [20]`, `int(record.n) == 20 && string(record.n) == "20"`,
			`record.n * 1.5 == 30 && record.n + 1 == 21 && record.n - 21 == -1 && record.n / 8.0 == 2.5`, `record.n + record.d == 40.5`)
	}
	holds(t, inputOf(fields{"i", 7, "whole", dec("7.00"), "price", dec("1999e-2"), "json", number("19.99")}),
		`record.i / 2 == 3 && record.whole / 2 == 3.5 && record.whole % 2 == 1 && -record.price == -19.99`,
		`record.price * 2 == 39.98 && record.i * 2 * 0.5 == 7 && offset / 4.0 == 10.5`,
		`record.price == 19.99 && record.json == 19.99 && record.price == record.json && record.price < 20`)
}

func TestLargeNumbersCompareExactly(t *testing.T) {
	holds(t, inputOf(fields{
		"u", uint64(math.MaxUint64), "i", 1<<53 + 1, "json", number("9007199254740993"), "wide", number("18446744073709551616"),
		"a", dec("1234567890123456.7891"), "b", dec("12345678901234567892e-4"), "whole", dec("9007199254740993.00"),
		"huge", number("1e999999999999"), "tiny", number("1e-400"), "nan", math.NaN(), "inf", math.Inf(1),
	}),
		`record.u == 18446744073709551615u && record.u > 9223372036854775807 && record.u != -1 && record.u - 1 == 18446744073709551614u`,
		`record.i > 9007199254740992.0 && record.i == record.json && record.json != 9007199254740992`, `record.wide > record.u`,
		`record.a < record.b && record.a != record.b`, `record.whole > 9007199254740992 && record.whole % 2 == 1 && int(record.whole) == record.i`,
		`record.huge > record.u && record.tiny > 0 && record.inf > record.wide`,
		`!(record.nan > 0) && !(record.nan <= 0) && record.nan != record.nan`)
}

func TestTimes(t *testing.T) {
	at := time.Date(2024, 2, 29, 12, 30, 0, 250_000_000, time.UTC)
	for _, v := range []any{at, tape.Signed(model.DateTime, at.UnixMicro()), "2024-02-29T13:30:00.25+01:00"} {
		holds(t, inputOf(fields{"at", v}),
			`record.at == timestamp("2024-02-29T12:30:00.25Z")`, `record.at < timestamp("2024-02-29T12:30:00.250000001Z")`,
			`record.at > timestamp && timestamp(record.at).getHours("+02:00") == 14`, `timestamp(record.at) - timestamp > duration("24h")`)
	}
	holds(t, inputOf(fields{"day", tape.Signed(model.Date, -1), "clock", tape.Signed(model.Time, 45_000e6), "old", time.UnixMicro(-1_250_000)}),
		`record.day == "1969-12-31" && record.day.getFullYear() == 1969 && record.day != "soon"`,
		`record.clock == duration("12h30m") && record.clock > "12:29:59"`, `record.old == timestamp("1969-12-31T23:59:58.75Z")`)
}

func TestCollectionsAreAlikeOnTheTapeAndInJSON(t *testing.T) {
	for _, order := range []any{
		fields{"tags", list{"a", `q"é`}, "attrs", entries{"x", 1, "y", 2}, "items", list{fields{"sku", "s1", "n", 2}, fields{"sku", "s2", "n", 0}}},
		rawJSON(` { "pad": ["]}", "\\", {"tags": 1}], "tags" : [ "a" , "q\"\u00e9" ], "attrs": {"\u0078":1, "y":2},
			"items":[{"sku":"s1","n":2},{"sku":"s2","n":0}] } `),
	} {
		holds(t, inputOf(fields{"o", order}),
			`record.o.tags == ["a", 'q"é'] && record.o.tags != ["a"] && record.o.tags[1].size() == 3`, `record.o.tags[2] == null && record.o.tags[-1] == null`,
			`"a" in record.o.tags && !("b" in record.o.tags)`, `record.o.tags + ["z"] == ["a", 'q"é', "z"]`,
			`record.o.attrs == {"y": 2, "x": 1} && record.o.attrs != {"x": 1, "y": 2, "z": 3}`, `record.o.attrs.x == 1 && "y" in record.o.attrs`,
			`record.o.attrs.all(k, record.o.attrs[k] > 0) && size(record.o.attrs) == 2`, `type(record.o.attrs) == map && type(record.o.tags) == list`,
			`record.o.items.exists_one(i, i.n == 0)`, `record.o.items.filter(i, i.n > 0).map(i, i.sku) == ["s1"]`,
			`record.o.items[0] == {"sku": "s1", "n": 2}`, `record.o.items.all(record, record.sku.startsWith("s") && has(.record.o))`)
	}
	holds(t, inputOf(fields{"byID", entries{7, "seven"}, "twice", rawJSON(`{"a":1,"a":2}`), "unit-price", 3}),
		`record.byID[7] == "seven" && record.byID[7u] == "seven" && record.byID["7"] == null`, `record.twice.a == 2`,
		`record["unit-price"] == 3 && has(record.`+"`unit-price`)")
}

func TestFieldsThatTheTypeLacksAreFoundInUnmappedData(t *testing.T) {
	in := inputOf(fields{"user", fields{"id", 1}})
	in.Tape.Unmapped = []byte(`"region":"EU","user.plan":{"tier":2},"user\\.plan":3`)
	holds(t, in, `record.region == "EU" && has(record.region)`, `record.user.plan.tier == 2`, `record.user.region == null`, `record["user.plan"] == 3`,
		`[record.user].all(record, record.region == null)`)
}

func TestCoordinatesKeyAndHeaders(t *testing.T) {
	in := inputOf(fields{"raw", []byte("abc")})
	holds(t, in, `topic == "orders" && partition == 3 && offset % 2 == 0 && timestamp == timestamp("2023-11-14T22:13:20.123Z")`,
		`timestamp > "2023-11-14"`, `key == null && key != "" && size(headers) == 0 && headers.a == null`, `record.raw == "abc"`)

	in.Record = &raw.Record{Timestamp: -1, Key: []byte("User-7"), Headers: []raw.Header{
		{Key: []byte("type"), Value: []byte("old")}, {Key: []byte("x-id"), Value: []byte{0xff, 0}},
		{Key: []byte("type"), Value: []byte("new")}, {Key: []byte("none")}, {Key: []byte("empty"), Value: []byte{}},
	}}
	holds(t, in, `timestamp == null`, `key == "User-7" && key == b"User-7" && key in ["User-7"] && key.matches("^U.*7$")`,
		`key.lowerAscii().split("-") == ["user", "7"]`, `headers.type == "new" && headers["x-id"] == b"\xff\x00"`,
		`"none" in headers && !has(headers.none) && headers.empty == ""`, `headers.map(name, name) == ["x-id", "type", "none", "empty"]`)
}

func TestOneExpressionServesInterleavedVersionsOnManyGoroutines(t *testing.T) {
	e := mustCompile(t, `record.region == "EU" && [1].map(x, x + 1) == [2]`)
	versions := map[*Input]bool{
		inputOf(fields{"region", "EU"}): true, inputOf(fields{"id", "EU", "region", "US"}): false,
		inputOf(fields{"id", "US", "note", "US", "region", "EU"}): true, inputOf(fields{"id", "EU"}): false,
	}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			var ev Evaluator
			for range 200 {
				for in, want := range versions {
					if got, err := ev.Bool(e, in); got != want || err != nil {
						t.Errorf("got %v, %v; want %v", got, err, want)
						return
					}
				}
			}
		})
	}
	group.Wait()
}
