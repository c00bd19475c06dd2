package layout

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
)

func record(fields ...*model.Field) *model.Type {
	return &model.Type{Kind: model.Record, Fields: fields}
}

func field(name string, kind model.Kind) *model.Field {
	return &model.Field{Name: name, Type: model.Scalar(kind)}
}

func nested(name string, fields ...*model.Field) *model.Field {
	return &model.Field{Name: name, Type: record(fields...), Nullable: true}
}

func list(f *model.Field) *model.Field {
	f.Repeated = true
	f.Nullable = false
	return f
}
func nullable(f *model.Field) *model.Field { f.Nullable = true; return f }

func column(name string, typ Type, fields ...*Column) *Column {
	return &Column{Name: name, Type: typ, Fields: fields}
}

func required(c *Column) *Column { c.Required = true; return c }
func array(c *Column) *Column    { c.Repeated = true; return c }

var evolve = Policy{Evolve: true}

func mustBind(t *testing.T, typ *model.Type, existing []*Column, policy Policy) *Binding {
	t.Helper()
	binding, err := Bind(typ, existing, policy)
	if err != nil {
		t.Fatal(err)
	}
	return binding
}

func wantHold(t *testing.T, typ *model.Type, existing []*Column, policy Policy, texts ...string) {
	t.Helper()
	_, err := Bind(typ, existing, policy)
	if err == nil || fault.Of(err).Class != fault.NeedsPerson || fault.Of(err).ID != fault.SchemaConflict {
		t.Fatalf("got %v, want a schema conflict", err)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q lacks %q", err, text)
		}
	}
}

func isOwn(name string) bool { return slices.Contains(Metadata{}.reserved(), name) }

// show describes columns, but for weir's own.
func show(columns []*Column) string {
	var parts []string
	for _, c := range columns {
		part := c.Name + " " + c.Describe()
		if c.Required {
			part += "!"
		}
		if c.Type == Record {
			part += "(" + show(c.Fields) + ")"
		}
		if !isOwn(c.Name) {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ", ")
}

func changes(b *Binding) string {
	var parts []string
	for _, change := range b.Changes {
		if !isOwn(change.Path) {
			parts = append(parts, change.String())
		}
	}
	return strings.Join(parts, "; ")
}

// targets names the column of each slot, with - for none.
func targets(slots []*Slot) string {
	names := make([]string, len(slots))
	for i, slot := range slots {
		names[i] = "-"
		if slot.Column != nil {
			names[i] = slot.Column.Name
		}
	}
	return strings.Join(names, " ")
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}
