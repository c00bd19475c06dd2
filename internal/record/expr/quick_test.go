package expr

import (
	"fmt"
	"math"
	"testing"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

func TestAFieldGivesTheSameVerdictsWithAndWithoutTheShortcut(t *testing.T) {
	values := new(tape.Tape)
	text := func(kind model.Kind, s string) tape.Cell { return values.Keep(kind, append(values.Scratch(), s...)) }
	cells := []tape.Cell{
		{}, tape.ExplicitNull, {Kind: model.Bool}, {Kind: model.List}, {Kind: model.List, Word: 1 << 32, Link: 3}, {Kind: model.List, Word: 2 << 32, Link: 2},
		{Kind: model.Uint, Word: 2}, {Kind: model.Timestamp},
		tape.Signed(model.Int, 2), tape.Signed(model.Int, -3), tape.Signed(model.Int, 1<<53+1),
		{Kind: model.Float, Word: math.Float64bits(2.5)}, {Kind: model.Float, Word: math.Float64bits(math.NaN())},
		text(model.Number, "2.0"), text(model.Number, "2.00000000000000000001"), text(model.Number, "1e9"), text(model.Decimal, "2.5"),
		text(model.String, ""), text(model.String, "éa"), text(model.String, "a"), text(model.Bytes, "a"), text(model.JSON, "[]"), text(model.JSON, `"a"`),
	}
	in := &Input{Tape: values, Type: &model.Type{Kind: model.Record, Fields: []*model.Field{{Name: "f", Type: model.Scalar(model.JSON)}}}}
	forms := []string{`%s in ["a", ""]`, `%s == "a"`, `%s != "a"`, `%s.startsWith("a")`, `%s.matches("^.a$")`, `has(%s)`, `%s.all(x, x > 0)`, `%s.exists(x, x > 0)`, `%s.all(x, x != 2)`}
	for _, operator := range []string{"<", "<=", "==", "!=", ">=", ">"} {
		for _, number := range []string{"2", "2u", "2.5", "9007199254740992"} {
			forms = append(forms, "%s "+operator+number, "size(%s) "+operator+number[:1])
		}
	}
	var ev Evaluator
	for _, form := range forms {
		quick, quickErr := Compile(fmt.Sprintf(form, "record.f"))
		general, generalErr := Compile(fmt.Sprintf(form, "dyn(record).f"))
		if quickErr != nil || generalErr != nil {
			t.Fatal(quickErr, generalErr)
		}
		for _, cell := range cells {
			values.Cells = []tape.Cell{cell, {Link: 2}, {Kind: model.Int, Word: 2, Link: 3}, {Kind: model.Int}}
			got, gotErr := ev.Bool(quick, in)
			if want, wantErr := ev.Bool(general, in); got != want || (gotErr == nil) != (wantErr == nil) {
				t.Errorf("%s on %+v gives %t, %v; want %t, %v", form, cell, got, gotErr, want, wantErr)
			}
		}
	}
}
