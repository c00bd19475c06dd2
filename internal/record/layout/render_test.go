package layout

import (
	"math"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

func varintAt(number protowire.Number, value int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(value))
}

func bytesAt(number protowire.Number, value string) []byte {
	return protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

func TestEachTypeIsRenderedAsJSON(t *testing.T) {
	float := func(value float64) []byte {
		return protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(value))
	}
	const lastMicro = 23<<32 | 59<<26 | 58<<20 | 999_999
	for _, c := range []struct {
		typ  Type
		row  []byte
		want string
	}{
		{Int64, nil, "null"},
		{Int64, varintAt(1, math.MinInt64), "-9223372036854775808"},
		{Bool, varintAt(1, 0), "false"},
		{Float64, float(0.1), "0.1"},
		{Float64, float(math.NaN()), `"NaN"`},
		{Float64, float(math.Inf(-1)), `"-Infinity"`},
		{String, bytesAt(1, ""), `""`},
		{String, bytesAt(1, "é\"\n"), `"é\"\u000a"`},
		{Geography, bytesAt(1, "POINT(1 2)"), `"POINT(1 2)"`},
		{Bytes, bytesAt(1, "\xff\x00"), `"/wA="`},
		{JSON, bytesAt(1, "{\"a\":\r\n\"\\n\"}"), `{"a":  "\n"}`},
		{Numeric, bytesAt(1, "\x00"), `"0"`},
		{Numeric, bytesAt(1, "\xff"), `"-0.000000001"`},
		{Numeric, bytesAt(1, "\x00\xe4\x0b\x54\x02"), `"10"`},
		{BigNumeric, bytesAt(1, "\x80\x00"), `"0.00000000000000000000000000000000000128"`},
		{Timestamp, varintAt(1, -1_250_000), `"1969-12-31T23:59:58.75Z"`},
		{Date, varintAt(1, -1), `"1969-12-31"`},
		{Time, varintAt(1, lastMicro), `"23:59:58.999999"`},
		{DateTime, varintAt(1, 9999<<46|12<<42|31<<37|lastMicro), `"9999-12-31T23:59:58.999999"`},
		{DateTime, varintAt(1, 1<<46|1<<42|1<<37), `"0001-01-01T00:00:00"`},
	} {
		rows := Layout{Columns: []*Column{column("v", c.typ)}}
		same(t, string(rows.AppendJSON(nil, c.row)), `{"v":`+c.want+`}`)
	}
}

func TestARenderedRowHasEveryColumnInOrder(t *testing.T) {
	rows := Layout{Columns: []*Column{
		column("größe", Int64), array(column("items", Record, column("sku", String), array(column("sizes", Int64)))), column("buyer", Record, column("id", Int64)),
	}}
	item := slices.Concat(varintAt(2, 1), bytesAt(1, "tea"), varintAt(2, 2))
	row := slices.Concat(bytesAt(2, string(item)), varintAt(1, 7), bytesAt(2, ""))
	same(t, string(rows.AppendJSON([]byte("row: "), row)), `row: {"größe":7,"items":[{"sku":"tea","sizes":[1,2]},{"sku":null,"sizes":[]}],"buyer":null}`)
}
