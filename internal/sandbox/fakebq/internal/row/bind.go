// Package row matches a Storage Write API descriptor to a table, and decodes
// rows under it into stored values. It does the same for a load's Avro files.
package row

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/value"
)

// ExtraFieldsError lists the descriptor's fields that have no column.
type ExtraFieldsError []string

func (e ExtraFieldsError) Error() string {
	return fmt.Sprintf("Input schema has more fields than BigQuery schema, extra fields: '%s'", strings.Join(e, ","))
}

// Decoder decodes the rows of one descriptor for one table schema. It keeps
// scratch space, so it serves one goroutine.
type Decoder struct {
	root *message
	// width counts the table's columns, which the pseudo-columns may follow in root.
	width int
	// Omitted lists the REQUIRED columns, without defaults, that the descriptor lacks.
	Omitted []string
}

// message is a table or a RECORD, with the descriptor's fields that feed it.
type message struct {
	columns  []column
	byNumber map[protowire.Number]*column
}

type column struct {
	*schema.Field
	path      string
	key       []byte // as a JSON object's key
	isJSON    bool
	byDefault value.Default

	// These are unset when the descriptor lacks the column.
	source   protoreflect.FieldDescriptor
	kind     protoreflect.Kind
	wireType protowire.Type
	packed   bool
	convert  converter

	// What the row being decoded holds.
	seen  bool
	last  wireValue
	array []byte
}

// NewDecoder checks descriptor against a table's fields.
func NewDecoder(descriptor *descriptorpb.DescriptorProto, fields []*schema.Field) (*Decoder, error) {
	root, err := resolve(descriptor)
	if err != nil {
		return nil, schema.Refusal("Invalid proto schema: %w", err)
	}
	b := binder{flexible: map[protoreflect.FullName]string{}}
	bound, err := b.bind(root, slices.Concat(fields, pseudoColumns), "")
	if err != nil {
		return nil, err
	}
	if len(b.extra) > 0 {
		return nil, b.extra
	}
	if err := bound.dropUnusedPseudoColumns(len(fields)); err != nil {
		return nil, err
	}
	return &Decoder{root: bound, width: len(fields), Omitted: b.omitted}, nil
}

// resolve reads descriptor as the only message of a proto2 file with no package and no imports.
func resolve(descriptor *descriptorpb.DescriptorProto) (protoreflect.MessageDescriptor, error) {
	if err := refuseOneofs(descriptor); err != nil {
		return nil, err
	}
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{
		Name:        new("row.proto"),
		MessageType: []*descriptorpb.DescriptorProto{descriptor},
	}, nil)
	if err != nil {
		return nil, fmt.Errorf("it must be one self-contained proto2 message: %w", err)
	}
	root := file.Messages().Get(0)
	return root, refuseRecursion(root, map[protoreflect.FullName]bool{})
}

func refuseOneofs(descriptor *descriptorpb.DescriptorProto) error {
	marked := len(descriptor.GetOneofDecl()) > 0
	for _, f := range descriptor.GetField() {
		marked = marked || f.OneofIndex != nil || f.GetProto3Optional()
	}
	if marked {
		return fmt.Errorf("message %s has oneof or proto3-optional markers; strip them", descriptor.GetName())
	}
	for _, nested := range descriptor.GetNestedType() {
		if err := refuseOneofs(nested); err != nil {
			return err
		}
	}
	return nil
}

// refuseRecursion marks each message false while inside it, and true once done.
func refuseRecursion(m protoreflect.MessageDescriptor, done map[protoreflect.FullName]bool) error {
	if finished, seen := done[m.FullName()]; seen {
		if !finished {
			return fmt.Errorf("message %s is recursive", m.FullName())
		}
		return nil
	}
	done[m.FullName()] = false
	for i := range m.Fields().Len() {
		if inner := m.Fields().Get(i).Message(); inner != nil {
			if err := refuseRecursion(inner, done); err != nil {
				return err
			}
		}
	}
	done[m.FullName()] = true
	return nil
}

type binder struct {
	extra   ExtraFieldsError
	omitted []string
	// flexible says which RECORD uses each message type that has a column_name option.
	flexible map[protoreflect.FullName]string
}

func (b *binder) bind(descriptor protoreflect.MessageDescriptor, fields []*schema.Field, prefix string) (*message, error) {
	m := &message{columns: make([]column, len(fields)), byNumber: map[protowire.Number]*column{}}
	byName := make(map[string]*column, len(fields))
	for i, f := range fields {
		byDefault, err := value.ParseDefault(f)
		if err != nil {
			return nil, err
		}
		m.columns[i] = column{
			Field: f, path: prefix + f.Name, key: value.AppendKey(nil, f.Name),
			isJSON: value.IsJSON(f.Type), byDefault: byDefault,
		}
		if !f.Pending {
			byName[strings.ToLower(f.Name)] = &m.columns[i]
		}
	}
	for i := range descriptor.Fields().Len() {
		source := descriptor.Fields().Get(i)
		name, err := b.columnName(source, prefix)
		if err != nil {
			return nil, err
		}
		c := byName[strings.ToLower(name)]
		if c == nil {
			b.extra = append(b.extra, prefix+name)
			continue
		}
		if err := b.attach(c, source); err != nil {
			return nil, err
		}
		m.byNumber[source.Number()] = c
	}
	for i := range m.columns {
		if c := &m.columns[i]; c.source == nil && c.Mode == schema.Required && c.byDefault == nil {
			b.omitted = append(b.omitted, c.path)
		}
	}
	return m, nil
}

func (b *binder) columnName(source protoreflect.FieldDescriptor, prefix string) (string, error) {
	name, _ := proto.GetExtension(source.Options(), storagepb.E_ColumnName).(string)
	if name == "" {
		return string(source.Name()), nil
	}
	// BigQuery has been seen to store NULL here without a word. Refusing is louder.
	owner := source.ContainingMessage().FullName()
	if first, used := b.flexible[owner]; used && first != prefix {
		return "", schema.Refusal("Invalid proto schema: message %s has a column_name option and serves two RECORDs; give each its own message", owner)
	}
	b.flexible[owner] = prefix
	return name, nil
}

func (b *binder) attach(c *column, source protoreflect.FieldDescriptor) error {
	if c.source != nil {
		return schema.Refusal("Invalid proto schema: the fields %s and %s both name the column %s", c.source.Name(), source.Name(), c.path)
	}
	if (source.Cardinality() == protoreflect.Repeated) != (c.Mode == schema.Repeated) {
		return schema.Refusal("The proto field mismatched with BigQuery field at %s: one is repeated and the other is not", c.path)
	}
	c.source = source
	c.kind = source.Kind()
	c.wireType = wireTypeOf(source.Kind())
	c.packed = source.IsPacked()
	if (c.Type == schema.Record || c.Type == schema.Range) && c.kind == protoreflect.MessageKind {
		inner, err := b.bind(source.Message(), c.Members(), c.path+".")
		if err != nil {
			return err
		}
		c.convert = func(r *Request, v wireValue) (any, error) { return inner.record(r, v.bytes, c.Type == schema.Range) }
		return nil
	}
	c.convert = scalarConverter(c.Field, source)
	if c.convert == nil {
		return schema.Refusal("The proto field mismatched with BigQuery field at %s, the proto field type %s, BigQuery field type %s", c.path, c.kind, c.Type)
	}
	return nil
}

// Error is one row's fault.
type Error struct {
	Path  string
	Cause error
}

func (e *Error) Error() string {
	if e.Path == "" {
		return e.Cause.Error()
	}
	return fmt.Sprintf("Field %s: %v", e.Path, e.Cause)
}

func (e *Error) Unwrap() error { return e.Cause }

// undocumented wraps a fault to which BigQuery's exact answer is not known.
type undocumented struct{ error }

// IsUndocumented reports whether BigQuery might refuse err's row without naming it in row_errors.
func IsUndocumented(err error) bool { return errors.As(err, new(undocumented)) }
