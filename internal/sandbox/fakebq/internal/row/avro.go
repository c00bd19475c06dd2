package row

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/value"
)

// maxBlockBytes reads "16 MB" the stricter way, and holds for a block both compressed and not.
const maxBlockBytes = 16_000_000

// Load is what the files of one load job have in common.
type Load struct {
	Request
	// Table is the table's columns. Declared is the job's own schema, or nil if it has none.
	Table, Declared []*schema.Field
	LogicalTypes    bool
	DecimalTypes    []string
}

// avroColumn is a column, with the Avro field that feeds it. Its convert is nil if none does.
type avroColumn struct {
	*schema.Field
	path      string
	key       []byte
	source    string
	byDefault value.Default
	convert   avroConverter
}

// CheckDeclared refuses a job's schema that does not fit the table's.
func (l *Load) CheckDeclared() error {
	if l.Declared == nil {
		return nil
	}
	return checkDeclared(l.Declared, l.Table, "")
}

func checkDeclared(declared, table []*schema.Field, prefix string) error {
	for _, d := range declared {
		i := schema.Find(table, d.Name)
		path := prefix + d.Name
		switch {
		case i < 0 || table[i].Pending:
			return schema.Refusal("Cannot add fields (field: %s)", path)
		case d.Type != table[i].Type:
			return schema.Refusal("Field %s has changed type from %s to %s", path, table[i].Type, d.Type)
		case modeOf(d) != modeOf(table[i]) && (d.Mode != schema.Required || table[i].Mode == schema.Repeated):
			return schema.Refusal("Field %s has changed mode from %s to %s", path, modeOf(table[i]), modeOf(d))
		}
		if err := checkDeclared(d.Fields, table[i].Fields, path+"."); err != nil {
			return err
		}
	}
	for _, f := range table {
		if f.Mode == schema.Required && f.Default == "" && schema.Find(declared, f.Name) < 0 {
			return schema.Refusal("Field %s is missing in new schema", prefix+f.Name)
		}
	}
	return nil
}

func modeOf(f *schema.Field) string { return cmp.Or(f.Mode, schema.Nullable) }

// ReadAvro returns the rows of an Avro container file, with values as Decode gives them.
func (l *Load) ReadAvro(file io.Reader) (rows [][]any, err error) {
	reader, err := ocf.NewReader(file, ocf.WithMaxBlockBytes(maxBlockBytes), ocf.WithMaxDecompressedBlockBytes(maxBlockBytes))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	root := reader.Schema().Root()
	columns, err := l.bind(root.ExpandReferences(), l.Table, l.Declared, "")
	if err != nil {
		return nil, err
	}
	for {
		var record any
		err := reader.Decode(&record)
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return nil, err
		}
		values, err := l.values(columns, record)
		if err != nil {
			return nil, err
		}
		rows = append(rows, values)
	}
}

// bind matches an Avro record's fields to columns by name.
func (l *Load) bind(record *avro.SchemaNode, fields, declared []*schema.Field, prefix string) ([]avroColumn, error) {
	if record.Type != "record" {
		return nil, fmt.Errorf("the Avro type %s is not a record", record.Type)
	}
	columns := make([]avroColumn, len(fields))
	for i, f := range fields {
		byDefault, err := value.ParseDefault(f)
		if err != nil {
			return nil, err
		}
		columns[i] = avroColumn{Field: f, path: prefix + f.Name, key: value.AppendKey(nil, f.Name), byDefault: byDefault}
	}
	for _, source := range record.Fields {
		var members []*schema.Field
		if l.Declared != nil {
			i := schema.Find(declared, source.Name)
			if i < 0 {
				continue // BigQuery has been seen to drop such a field without a word.
			}
			members = declared[i].Fields
		}
		i := slices.IndexFunc(fields, func(f *schema.Field) bool { return strings.EqualFold(f.Name, source.Name) && !f.Pending })
		if i < 0 {
			return nil, schema.Refusal("Cannot add fields (field: %s)", prefix+source.Name)
		}
		c := &columns[i]
		if c.convert != nil {
			return nil, fmt.Errorf("the fields %s and %s both name the column %s", c.source, source.Name, c.path)
		}
		convert, err := l.fieldConverter(c, &source.Type, members)
		if err != nil {
			return nil, blame(c.path, err)
		}
		c.source = source.Name
		c.convert = convert
	}
	return columns, nil
}

// withoutNull returns the other branch of a union with null, and any other type as it is.
func withoutNull(node *avro.SchemaNode) *avro.SchemaNode {
	if len(node.Branches) == 2 {
		for i, branch := range node.Branches {
			if branch.Type == "null" {
				return &node.Branches[1-i]
			}
		}
	}
	return node
}

func (l *Load) fieldConverter(c *avroColumn, node *avro.SchemaNode, declared []*schema.Field) (avroConverter, error) {
	inner := withoutNull(node)
	switch {
	case (inner.Type == "array") != (c.Mode == schema.Repeated):
		return nil, errors.New("one of the Avro field and the column is repeated, and the other is not")
	case l.Declared == nil && c.Mode == schema.Required && inner != node:
		return nil, errors.New("it has changed mode from REQUIRED to NULLABLE")
	case inner.Type != "array":
		return l.valueConverter(c, inner, declared)
	}
	convert, err := l.valueConverter(c, withoutNull(inner.Items), declared)
	return func(v any) (any, error) {
		elements, _ := v.([]any)
		out := []byte{'['}
		for i, element := range elements {
			if element == nil {
				return nil, errors.New("an array cannot hold NULL")
			}
			stored, err := convert(element)
			if err != nil {
				return nil, err
			}
			if i > 0 {
				out = append(out, ',')
			}
			out = value.AppendJSON(out, stored, value.IsJSON(c.Type))
		}
		return string(append(out, ']')), nil
	}, err
}

func (l *Load) valueConverter(c *avroColumn, node *avro.SchemaNode, declared []*schema.Field) (avroConverter, error) {
	if c.Type != schema.Record {
		return l.scalarConverter(c.Field, node)
	}
	members, err := l.bind(node, c.Fields, declared, c.path+".")
	return func(v any) (any, error) {
		values, err := l.values(members, v)
		if err != nil {
			return nil, err
		}
		out := []byte{'{'}
		for i, member := range members {
			out = appendMember(out, member.key, member.Field, values[i])
		}
		return string(append(out, '}')), nil
	}, err
}

func (l *Load) values(columns []avroColumn, record any) ([]any, error) {
	fields, _ := record.(map[string]any)
	values := make([]any, len(columns))
	for i := range columns {
		c := &columns[i]
		var err error
		switch v := fields[c.source]; {
		case v != nil:
			values[i], err = c.convert(v)
		case c.convert == nil && c.byDefault != nil:
			values[i] = c.byDefault(l.Now)
		case c.Mode == schema.Repeated:
			values[i] = "[]"
		case c.Mode == schema.Required:
			err = errRequired
		}
		if err != nil {
			return nil, blame(c.path, err)
		}
	}
	return values, nil
}
