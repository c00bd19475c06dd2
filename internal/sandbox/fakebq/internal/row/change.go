package row

import (
	"encoding/binary"
	"errors"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

// ChangeType is what a row does to its table.
type ChangeType string

// A row without a _CHANGE_TYPE is an Insert.
const (
	Insert ChangeType = "INSERT"
	Upsert ChangeType = "UPSERT"
	Delete ChangeType = "DELETE"
)

const (
	changeTypeColumn = "_CHANGE_TYPE"
	sequenceColumn   = "_CHANGE_SEQUENCE_NUMBER"
	maxSections      = 4
	maxSectionDigits = 16
)

// pseudoColumns may be in a descriptor, though no table has them.
var pseudoColumns = []*schema.Field{{Name: changeTypeColumn, Type: schema.String}, {Name: sequenceColumn, Type: schema.String}}

var (
	errChangeType = undocumented{errors.New("the given value is not a valid CHANGE_TYPE")}
	errSequence   = undocumented{errors.New("a sequence number is 1 to 4 sections of 1 to 16 hexadecimal digits, joined by /")}
	errUnordered  = undocumented{errors.New("only an UPSERT or a DELETE can have a sequence number")}
	errNullKey    = undocumented{errors.New("a column of the primary key is NULL")}
)

// Change is a row's pseudo-columns.
type Change struct {
	Type ChangeType
	// Sequence is nil or of one fixed width, so that it compares as bytes.
	Sequence []byte
}

// dropUnusedPseudoColumns spares most rows the two columns that follow the table's own.
func (m *message) dropUnusedPseudoColumns(width int) error {
	used := false
	for _, c := range m.columns[width:] {
		if c.source != nil && c.kind != protoreflect.StringKind {
			return schema.Refusal("The proto field mismatched with BigQuery field at %s, the proto field type %s, BigQuery field type STRING", c.path, c.kind)
		}
		used = used || c.source != nil
	}
	if !used {
		m.columns = m.columns[:width]
	}
	return nil
}

// parseChange reads the values of the pseudo-columns, of which there may be none.
func parseChange(values []any) (Change, error) {
	change := Change{Type: Insert}
	if len(values) == 0 {
		return change, nil
	}
	if text, set := values[0].(string); set {
		change.Type = ChangeType(text)
	}
	text, ordered := values[1].(string)
	switch {
	case change.Type != Insert && change.Type != Upsert && change.Type != Delete:
		return Change{}, &Error{Path: changeTypeColumn, Cause: errChangeType}
	case !ordered:
		return change, nil
	case change.Type == Insert:
		return Change{}, &Error{Path: sequenceColumn, Cause: errUnordered}
	}
	change.Sequence = parseSequence(text)
	if change.Sequence == nil {
		return Change{}, &Error{Path: sequenceColumn, Cause: errSequence}
	}
	return change, nil
}

// parseSequence takes absent sections for zero, and returns nil for a malformed number.
func parseSequence(text string) []byte {
	sequence := make([]byte, 8*maxSections)
	for i, section := range strings.SplitN(text, "/", maxSections) {
		n, err := strconv.ParseUint(section, 16, 64)
		if err != nil || len(section) > maxSectionDigits {
			return nil
		}
		binary.BigEndian.PutUint64(sequence[8*i:], n)
	}
	return sequence
}

// WrongMode is the fault of a row that its connection, in "insert" or "upsert" mode, does not take.
func WrongMode(mode string, given ChangeType) error {
	return undocumented{schema.Refusal("The given value is not a valid CHANGE_TYPE in %s mode: %s", mode, given)}
}

// Key returns the values of a row's primary key, given as positions in fields.
func Key(values []any, fields []*schema.Field, positions []int) ([]any, error) {
	key := make([]any, len(positions))
	for i, position := range positions {
		if position >= len(values) || values[position] == nil {
			return nil, &Error{Path: fields[position].Name, Cause: errNullKey}
		}
		key[i] = values[position]
	}
	return key, nil
}
