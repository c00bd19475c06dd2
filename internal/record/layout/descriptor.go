package layout

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

var wireTypes = map[Type]descriptorpb.FieldDescriptorProto_Type{
	Bool:       descriptorpb.FieldDescriptorProto_TYPE_BOOL,
	Int64:      descriptorpb.FieldDescriptorProto_TYPE_INT64,
	Timestamp:  descriptorpb.FieldDescriptorProto_TYPE_INT64,
	DateTime:   descriptorpb.FieldDescriptorProto_TYPE_INT64,
	Time:       descriptorpb.FieldDescriptorProto_TYPE_INT64,
	Date:       descriptorpb.FieldDescriptorProto_TYPE_INT32,
	Float64:    descriptorpb.FieldDescriptorProto_TYPE_DOUBLE,
	Numeric:    descriptorpb.FieldDescriptorProto_TYPE_BYTES,
	BigNumeric: descriptorpb.FieldDescriptorProto_TYPE_BYTES,
	Bytes:      descriptorpb.FieldDescriptorProto_TYPE_BYTES,
	String:     descriptorpb.FieldDescriptorProto_TYPE_STRING,
	JSON:       descriptorpb.FieldDescriptorProto_TYPE_STRING,
	Geography:  descriptorpb.FieldDescriptorProto_TYPE_STRING,
	Interval:   descriptorpb.FieldDescriptorProto_TYPE_STRING,
	Record:     descriptorpb.FieldDescriptorProto_TYPE_MESSAGE,
}

// Descriptor describes the layout's rows to the Storage Write API: proto2, no
// imports, and a message of its own for each RECORD, all nested in the root.
func (l *Layout) Descriptor() *descriptorpb.DescriptorProto {
	d := describer{root: &descriptorpb.DescriptorProto{Name: new("Row")}, prefix: "weir0"}
	for hasPrefix(l.Columns, d.prefix) {
		d.prefix += "0"
	}
	d.describe(d.root, l.Columns)
	return d.root
}

type describer struct {
	root *descriptorpb.DescriptorProto
	// prefix starts every name that is generated here. No column's name starts with it.
	prefix string
}

func (d *describer) describe(message *descriptorpb.DescriptorProto, columns []*Column) {
	for i, column := range columns {
		field := &descriptorpb.FieldDescriptorProto{
			Name:   new(column.Name),
			Number: new(int32(i + 1)),
			Type:   wireTypes[column.Type].Enum(),
			Label:  descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum(),
		}
		if column.Repeated {
			field.Label = descriptorpb.FieldDescriptorProto_LABEL_REPEATED.Enum()
		}
		if !identifier.MatchString(column.Name) {
			field.Name = new(d.prefix + "_column_" + strconv.Itoa(i+1))
			field.Options = &descriptorpb.FieldOptions{}
			proto.SetExtension(field.Options, storagepb.E_ColumnName, column.Name)
		}
		if column.Type == Record {
			nested := &descriptorpb.DescriptorProto{Name: new(d.prefix + "_record_" + strconv.Itoa(len(d.root.NestedType)+1))}
			d.root.NestedType = append(d.root.NestedType, nested)
			d.describe(nested, column.Fields)
			field.TypeName = nested.Name
		}
		message.Field = append(message.Field, field)
	}
}

func hasPrefix(columns []*Column, prefix string) bool {
	return slices.ContainsFunc(columns, func(column *Column) bool {
		return strings.HasPrefix(strings.ToLower(column.Name), prefix) || hasPrefix(column.Fields, prefix)
	})
}
