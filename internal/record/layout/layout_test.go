package layout

import (
	"fmt"
	"strings"
	"testing"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/weir/weir/internal/record/model"
)

func TestALayoutGrowsByAppendingAndLeavesOutUnfedColumns(t *testing.T) {
	table := []*Column{column("unfed", Int64), column("a", Int64), column("r", Record, column("x", Int64), column("y", Int64))}
	v1 := mustBind(t, record(nested("r", field("y", model.Int))), table, Policy{})
	v2 := mustBind(t, record(field("A", model.Int), nested("r", field("x", model.Int))), table, Policy{})

	first := (*Layout)(nil).Extend(v1)
	second := first.Extend(v2)
	same(t, fmt.Sprint(second.Generation, " ", show(second.Columns)), "1 r RECORD(y INT64, x INT64), a INT64")
	same(t, fmt.Sprint(first.Generation, " ", show(first.Columns)), "0 r RECORD(y INT64)")
	if second.Extend(v1) != second || second.Extend(v2) != second {
		t.Error("interleaved versions make new layouts")
	}
}

func TestARetypedColumnStartsANewLine(t *testing.T) {
	bind := func(f *model.Field, c *Column) *Binding {
		return mustBind(t, record(nested("r", f)), []*Column{column("r", Record, c)}, Policy{})
	}
	old := (*Layout)(nil).Extend(bind(field("w", model.Int), column("w", Int64))).Extend(bind(field("x", model.Int), column("x", Int64)))
	for want, binding := range map[string]*Binding{
		"0 r RECORD(x NUMERIC)":      bind(field("x", model.Int), column("x", Numeric)),
		"0 r RECORD(x ARRAY<INT64>)": bind(list(field("x", model.Int)), array(column("x", Int64))),
	} {
		fresh := old.Extend(binding)
		same(t, fmt.Sprint(fresh.Generation, " ", show(fresh.Columns)), want)
	}
}

// link proves that the descriptor stands alone, and lists its fields as BigQuery would name them.
func link(t *testing.T, columns ...*Column) string {
	t.Helper()
	root := (&Layout{Columns: columns}).Descriptor()
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{Name: new("row.proto"), MessageType: []*descriptorpb.DescriptorProto{root}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return showFields(file.Messages().Get(0).Fields())
}

func showFields(fields protoreflect.FieldDescriptors) string {
	var parts []string
	for i := range fields.Len() {
		fd := fields.Get(i)
		name := string(fd.Name())
		if flexible := proto.GetExtension(fd.Options(), storagepb.E_ColumnName).(string); flexible != "" {
			name = "`" + flexible + "`"
		}
		part := fmt.Sprintf("%d:%s %s", fd.Number(), name, fd.Kind())
		if fd.Cardinality() != protoreflect.Optional {
			part += " " + fd.Cardinality().String()
		}
		if fd.Message() != nil {
			part += "(" + showFields(fd.Message().Fields()) + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func TestDescriptorGivesEachTypeItsWireType(t *testing.T) {
	for typ, want := range map[Type]string{
		Bool: "bool", Int64: "int64", Float64: "double", Numeric: "bytes", BigNumeric: "bytes", String: "string", Bytes: "bytes",
		Timestamp: "int64", DateTime: "int64", Date: "int32", Time: "int64", JSON: "string", Geography: "string", Interval: "string",
	} {
		same(t, link(t, required(column("a", typ)), array(column("b", typ))), "1:a "+want+", 2:b "+want+" repeated")
	}
}

func TestDescriptorCarriesNamesThatProtobufCannot(t *testing.T) {
	same(t,
		link(t, column("größe", Int64), column("weir0_column_1", Int64), column("a_b", Int64), column("aB", Int64),
			array(column("Row", Record, column("unit-price", Bool), column("weir00_record_1", Record, column("unit-price", String))))),
		"1:`größe` int64, 2:weir0_column_1 int64, 3:a_b int64, 4:aB int64, "+
			"5:Row message repeated(1:`unit-price` bool, 2:weir00_record_1 message(1:`unit-price` string))")
}
