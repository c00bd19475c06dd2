package expr

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/record/model"
)

func TestCheckTypesRefusesOnlyWhatNoRecordCouldMeet(t *testing.T) {
	scalar := func(name string, kind model.Kind) *model.Field {
		return &model.Field{Name: name, Type: model.Scalar(kind)}
	}
	item := &model.Type{Kind: model.Record, Fields: []*model.Field{scalar("price", model.Decimal)}}
	record := &model.Type{Kind: model.Record, Fields: []*model.Field{
		scalar("total", model.Float), scalar("name", model.String), scalar("paid", model.Bool), scalar("at", model.Timestamp),
		scalar("extra", model.JSON), {Name: "items", Type: item, Repeated: true},
	}}
	for text, want := range map[string]string{
		`record.total > 0 && record.paid && has(record.name) && record.name != null`:     "",
		`record.at > "2024-01-01" && record.at < timestamp + duration("1h")`:             "",
		`record.items.all(i, i.price * 2 <= record.total) && size(record.items) > 0`:     "",
		`record.extra.a > 1 || record.extra == "x" || record.name.trim() in ["a", "b"]`:  "",
		`record.name + "x" > "a" && (record.paid ? record.total : 0) - 1 > int("4")`:     "",
		`record.items.map(i, i.price).exists(p, p > 1) && record.items[0].price != 19.9`: "",

		`record.totl > 0`:                     `did you mean "total"`,
		`record.total`:                        "a condition cannot take record.total (a number)",
		`record.name > 0`:                     "record.name (text) does not compare with a number",
		`record.total != ""`:                  "record.total (a number) does not compare with text",
		`record.total in ["1", "2"]`:          "record.total (a number) does not compare with text",
		`record.at > "yesterday"`:             "record.at (a time) does not compare with text",
		`record.paid && record.name`:          "&& cannot take record.name (text)",
		`record.total.startsWith("1")`:        "startsWith cannot take record.total (a number)",
		`size(record.total) > 0`:              "size cannot take record.total (a number)",
		`record.name + 1 > 0`:                 "+ cannot take record.name (text)",
		`record.items.all(i, i.price > "0")`:  "record.items[].price (a number) does not compare with text",
		`record.total.exists(x, x == record)`: "a macro cannot take record.total (a number)",
	} {
		e, err := Compile(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if err := e.CheckTypes(record, false); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
		if err := e.CheckTypes(record, true); (err == nil) != (want == "" || strings.Contains(text, `!= ""`) || strings.Contains(text, " in ")) {
			t.Errorf("%s, where values may stray: got %v", text, err)
		}
	}
}
