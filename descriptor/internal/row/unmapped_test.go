package row_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/descriptor/internal/row"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

var (
	orderType = recordOf(&model.Field{Name: "items", Repeated: true, Type: recordOf(
		&model.Field{Name: "n", Type: model.Scalar(model.String)}, &model.Field{Name: "note", Type: model.Scalar(model.String), Nullable: true})})
	// itemsColumn has no place for a note.
	itemsColumn  = &layout.Column{Name: "items", Type: layout.Record, Repeated: true, Fields: []*layout.Column{{Name: "n", Type: layout.Int64}}}
	rescueColumn = &layout.Column{Name: "WEIR_Rescued", Type: layout.JSON}
)

func orderOf(items ...[2]scalar) *tape.Tape {
	t := &tape.Tape{Cells: make([]tape.Cell, 1)}
	for _, item := range items {
		t.Push(0, tape.Signed(model.Record, int64(t.NewFrame([]tape.Cell{item[0].put(t), item[1].put(t)}))))
	}
	return t
}

func wantRow(t *testing.T, filled *tape.Tape, typ *model.Type, columns []*layout.Column, policy layout.Policy, want map[string]any) {
	t.Helper()
	if got, err := write(t, filled, typ, columns, policy); !cmp.Equal(got, want) {
		t.Errorf("got %v, %v\nwant %v", got, err, want)
	}
}

func wantUnmapped(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || fault.Of(err).Class != fault.BadRecord || fault.Of(err).ID != fault.Unmapped || err.Error() != text {
		t.Errorf("got %v\nwant %s", err, text)
	}
}

func TestOnUnmappedForAFieldWithoutAColumn(t *testing.T) {
	order := orderOf([2]scalar{stringOf("1")}, [2]scalar{stringOf("2"), stringOf("gift")})
	items := []any{map[string]any{"n": int64(1)}, map[string]any{"n": int64(2)}}
	with := []*layout.Column{itemsColumn, rescueColumn}
	without := []*layout.Column{itemsColumn}

	wantRow(t, order, orderType, with, layout.Policy{}, map[string]any{"items": items, rescueColumn.Name: `{"items[1].note":"gift"}`})
	wantRow(t, order, orderType, with, layout.Policy{OnUnmapped: layout.Drop}, map[string]any{"items": items})
	_, err := write(t, order, orderType, with, layout.Policy{OnUnmapped: layout.DeadLetter})
	wantUnmapped(t, err, "field items.note: the table has no column for it; on_unmapped is dead-letter")
	_, err = write(t, order, orderType, without, layout.Policy{})
	wantUnmapped(t, err, "field items.note: the table has no column for it; add the missing column or a JSON column weir_rescued, or set evolve: true")

	// A null needs no column.
	wantRow(t, orderOf([2]scalar{stringOf("1")}), orderType, without, layout.Policy{OnUnmapped: layout.DeadLetter}, map[string]any{"items": items[:1]})
}

func TestOnUnmappedForDataThatTheSchemaLacks(t *testing.T) {
	order := orderOf()
	columns := []*layout.Column{itemsColumn}
	order.Unmapped = []byte(`"9":[{"varint":5}]`)

	if _, err := write(t, order, orderType, columns, layout.Policy{Evolve: true}); !errors.Is(err, row.ErrNeedsRescue) {
		t.Errorf("got %v", err)
	}
	wantRow(t, order, orderType, columns, layout.Policy{Evolve: true, NeedsRescue: true}, map[string]any{layout.RescuedColumn: `{"9":[{"varint":5}]}`})
	wantRow(t, order, orderType, columns, layout.Policy{Evolve: true, OnUnmapped: layout.Drop}, map[string]any{})
	_, err := write(t, order, orderType, columns, layout.Policy{OnUnmapped: layout.DeadLetter})
	wantUnmapped(t, err, "the record has data that its schema has no field for; on_unmapped is dead-letter")

	order = orderOf([2]scalar{stringOf("1"), stringOf("gift")})
	order.Unmapped = []byte(`"9":1`)
	wantRow(t, order, orderType, []*layout.Column{itemsColumn, {Name: layout.RescuedColumn, Type: layout.String}}, layout.Policy{},
		map[string]any{"items": []any{map[string]any{"n": int64(1)}}, layout.RescuedColumn: `{"9":1,"items[0].note":"gift"}`})
}

func TestAMisfitIsRescuedOnlyWithoutASchema(t *testing.T) {
	order := orderOf([2]scalar{stringOf("1")}, [2]scalar{stringOf("many")})
	columns := []*layout.Column{itemsColumn, rescueColumn}
	wantRow(t, order, orderType, columns, layout.Policy{Schemaless: true},
		map[string]any{"items": []any{map[string]any{"n": int64(1)}, map[string]any{}}, rescueColumn.Name: `{"items[1].n":"many"}`})
	if _, err := write(t, order, orderType, columns, layout.Policy{OnUnmapped: layout.Drop}); err == nil || fault.Of(err).ID != fault.InvalidValue || fault.Of(err).Field != "items.n" {
		t.Errorf("got %v", err)
	}
}

func TestAListWithANullKeepsItsValuesAndIsRescuedWhole(t *testing.T) {
	filled := &tape.Tape{Cells: make([]tape.Cell, 1)}
	for _, element := range []scalar{intOf(1), {}, intOf(3)} {
		filled.Push(0, element.put(filled))
	}
	typ := recordOf(&model.Field{Name: "l", Type: model.Scalar(model.Int), Repeated: true})
	wantRow(t, filled, typ, nil, layout.Policy{}, map[string]any{"l": []any{int64(1), int64(3)}, layout.RescuedColumn: `{"l":[1,null,3]}`})
	wantRow(t, filled, typ, []*layout.Column{{Name: "l", Type: layout.JSON, Repeated: true}}, layout.Policy{}, map[string]any{"l": []any{"1", "null", "3"}})
}
