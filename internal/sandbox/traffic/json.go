package traffic

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/weir/weir/internal/sandbox/lax"
	"github.com/weir/weir/internal/support/textfile"
)

// A jsonEncoder leaves lines as they are, once they pass its schema if it has one.
type jsonEncoder struct {
	text       string
	references []Reference
	compiled   *jsonschema.Schema
}

func newJSONEncoder(text, dir string) (encoder, error) {
	e := jsonEncoder{text: text}
	var err error
	e.compiled, err = lax.CompileJSONSchema(text, func(name string) (string, error) {
		if strings.Contains(name, "://") || !filepath.IsLocal(filepath.FromSlash(name)) {
			return "", errors.New("a URL or an outside path is not read; refer to a file in or below the schema's folder")
		}
		content, err := textfile.Read(filepath.Join(dir, filepath.FromSlash(name)))
		e.references = append(e.references, Reference{name, string(content)})
		return string(content), err
	})
	return e, err
}

func (e jsonEncoder) schema() Schema {
	return Schema{Format: JSON, Text: e.text, References: e.references}
}

func (e jsonEncoder) encode(line []byte) ([]byte, error) {
	if e.compiled == nil {
		return line, nil
	}
	document, err := decodeJSON(line)
	if err != nil {
		return nil, err
	}
	err = e.compiled.Validate(document)
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return line, err
	}
	for len(failure.Causes) > 0 {
		failure = failure.Causes[len(failure.Causes)-1]
	}
	switch broken := failure.ErrorKind.(type) {
	case *kind.Required:
		return nil, misfitAt(failure.InstanceLocation, "lacks the required field %q", broken.Missing[0])
	case *kind.AdditionalProperties:
		return nil, misfitAt(append(failure.InstanceLocation, broken.Properties[0]), notInSchema)
	case *kind.Type:
		return nil, misfitAt(failure.InstanceLocation, "is not a valid %s", strings.Join(broken.Want, " or "))
	case *kind.FalseSchema, *kind.Not:
		return nil, misfitAt(failure.InstanceLocation, "is not allowed by the schema")
	default:
		return nil, misfitAt(failure.InstanceLocation, "breaks the schema's %s", strings.Join(broken.KeywordPath(), "/"))
	}
}

func (jsonEncoder) key(value []byte, field string) ([]byte, error) {
	document, err := decodeJSON(value)
	if err != nil {
		return nil, err
	}
	return keyOf(document, field)
}

const notInSchema = "is not in the schema"

// A misfit says where a record departs from its schema.
type misfit struct {
	path    []string
	problem string
}

func misfitAt(path []string, format string, args ...any) *misfit {
	return &misfit{path, fmt.Sprintf(format, args...)}
}

func (m *misfit) Error() string {
	if len(m.path) == 0 {
		return "the record " + m.problem
	}
	return fmt.Sprintf("field %q %s", strings.Join(m.path, "."), m.problem)
}

func (m *misfit) under(name string) *misfit {
	return &misfit{append([]string{name}, m.path...), m.problem}
}
