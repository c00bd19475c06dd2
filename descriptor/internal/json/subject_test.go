package json

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/descriptor/internal/row"
	"github.com/weir/weir/descriptor/internal/rowtest"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// subject is a decoder bound to a table.
type subject struct {
	*rowtest.Table
	decoder *Decoder
	tape    tape.Tape
}

func bind(t testing.TB, d *Decoder, existing []*layout.Column, policy layout.Policy) *subject {
	t.Helper()
	policy.Evolve = true
	policy.NeedsRescue = true
	policy.Schemaless = d.learner != nil
	if policy.MaxColumns == 0 {
		policy.MaxColumns = model.MaxColumns
	}
	s := &subject{decoder: d}
	if err := s.rebind(existing, policy); err != nil {
		t.Fatal(err)
	}
	return s
}

// rebind binds to a table whose columns count as a person's, so that a value which does not fit is rescued and not widened.
func (s *subject) rebind(existing []*layout.Column, policy layout.Policy) error {
	binding, err := layout.Bind(s.decoder.Type(), existing, policy)
	if err != nil {
		return err
	}
	disown(binding.Columns)
	s.Table, err = rowtest.Bind(s.decoder.Type(), binding.Columns, policy, true)
	return err
}

func disown(columns []*layout.Column) {
	for _, column := range columns {
		column.Inferred = false
		disown(column.Fields)
	}
}

func withSchema(t testing.TB, schema string) *subject {
	t.Helper()
	d, err := CompileSchema(schema, nil, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return bind(t, d, nil, layout.Policy{})
}

func learned(t testing.TB, records ...string) *subject {
	t.Helper()
	return bind(t, Schemaless(Options{}).Learn(asBytes(records...)), nil, layout.Policy{})
}

func asBytes(records ...string) [][]byte {
	var samples [][]byte
	for _, record := range records {
		samples = append(samples, []byte(record))
	}
	return samples
}

func (s *subject) planned(dst, record []byte) ([]byte, error) {
	if err := s.decoder.Decode(&s.tape, record); err != nil {
		return dst, err
	}
	for {
		made, err := s.Append(dst, &s.tape)
		needs, _ := errors.AsType[row.Needs](err)
		if needs == nil {
			return made, err
		}
		policy := s.Binding.Policy
		policy.Needs = slices.Concat(policy.Needs, needs)
		if err := s.rebind(s.Binding.Columns, policy); err != nil {
			return dst, err
		}
	}
}

// show gives the values of a record's row, or its error.
func (s *subject) show(t testing.TB, record string) string {
	t.Helper()
	row, err := s.planned(nil, []byte(record))
	if err != nil {
		if fault.Of(err).Class != fault.BadRecord {
			t.Fatalf("not the record's fault: %v", err)
		}
		return string(fault.Of(err).ID) + ": " + err.Error()
	}
	values, err := s.Values(row)
	if err != nil {
		t.Fatal(err)
	}
	return showRecord(values, s.Layout.Columns)
}

func (s *subject) expect(t testing.TB, record, want string) {
	t.Helper()
	if got := s.show(t, record); got != want {
		t.Errorf("%.200s\n got %s\nwant %s", record, got, want)
	}
}

func (s *subject) expectSchema(t testing.TB, want string) {
	t.Helper()
	if got := s.Schema(); got != want {
		t.Errorf("columns\n got %s\nwant %s", got, want)
	}
}

func showRecord(values map[string]any, columns []*layout.Column) string {
	var parts []string
	for _, column := range columns {
		if value, ok := values[column.Name]; ok {
			parts = append(parts, column.Name+"="+showValue(value, column))
		}
	}
	return strings.Join(parts, " ")
}

func showValue(value any, column *layout.Column) string {
	switch v := value.(type) {
	case map[string]any:
		return "(" + showRecord(v, column.Fields) + ")"
	case []any:
		var parts []string
		for _, element := range v {
			parts = append(parts, showValue(element, column))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case []byte:
		return fmt.Sprintf("0x%x", v)
	}
	if column.Type == layout.String {
		return fmt.Sprintf("%q", value)
	}
	return fmt.Sprint(value)
}

// parse is how a conventional decoder starts.
func parse(text string) (value any, err error) {
	decoder := stdjson.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// asks reports whether the decoder wants to learn from the record.
func asks(t testing.TB, d *Decoder, record string) bool {
	t.Helper()
	var tp tape.Tape
	if err := d.Decode(&tp, []byte(record)); err != nil {
		t.Fatal(err)
	}
	return tp.Unknown
}
