package avro

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/tape"
)

// is compares causes, since fault.Within copies the error around one.
func is(err, want error) bool { return errors.Is(err, fault.Of(want).Cause) }

func TestABadRecordNamesItsFieldAndFault(t *testing.T) {
	for _, c := range []struct {
		typ    string
		record []byte
		field  string
		want   error
	}{
		{`"int"`, wire(1, 1), "", errLeftover},
		{`"int"`, wire(math.MaxInt32 + 1), "v", errBadInt},
		{`"long"`, wire(raw(strings.Repeat("\xff", 9) + "\x02")), "v", errBadVarint},
		{`"int"`, wire(raw("\x82\x80\x80\x80\x80\x00")), "v", errBadInt},
		{`"long"`, wire(raw("\x80")), "v", errCutShort},
		{`"boolean"`, wire(raw("\x02")), "v", errBadBool},
		{`"string"`, wire("secret\xff"), "v", errNotUTF8},
		{`"string"`, wire(-1), "v", errBadLength},
		{`"bytes"`, wire(math.MaxInt64), "v", errBadLength},
		{`{"type": "fixed", "name": "F", "size": 9223372036854775807}`, wire(1), "v", errCutShort},
		{suitType, wire(2), "v", errBadSymbol},
		{suitType, wire(-1), "v", errBadSymbol},
		{`["null", "int"]`, wire(2), "v", errBadBranch},
		{`["null", "int"]`, wire(-1), "v", errBadBranch},
		{`["int"]`, wire(1, 0), "v", errBadBranch},
		{`["int", "string"]`, wire(2, 0), "v", errBadBranch},
		{`[]`, wire(0), "v", errBadBranch},
		{`["int", "string"]`, wire(1, "\xff"), "v.string", errNotUTF8},
		{mapOf(`"int"`), wire(1, "\xff", 1, 0), "v.key", errNotUTF8},
		{mapOf(suitType), wire(1, "secret", 5, 0), "v.value", errBadSymbol},
		{arrayOf(namedSchemaOf("Item", "n", `"double"`, "s", suitType)), wire(1, 0.5, 9, 0), "v.s", errBadSymbol},
		{arrayOf(`"int"`), wire(-1), "v", errCutShort},
	} {
		_, err := compile(t, schemaOf("v", c.typ)).planned(nil, c.record)
		if !is(err, c.want) || fault.Of(err).Field != c.field || fault.Of(err).Class != fault.BadRecord || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s % x: got %v, want %v in %q", c.typ, c.record, err, c.want, c.field)
		}
	}
}

func TestAValueThatItsColumnCannotHoldIsRescued(t *testing.T) {
	for _, c := range []struct {
		typ     string
		record  []byte
		rescued string
	}{
		{logical("long", "timestamp-millis"), wire(1_700_000_000_123_456), "55840-11-08T22:15:23.456Z"},
		{logical("long", "local-timestamp-micros"), wire(math.MinInt64), "-290308-12-21T19:59:05.224192"},
		{logical("int", "date"), wire(math.MaxInt32), "5881580-07-11"},
		{logical("int", "time-millis"), wire(86_400_000), "24:00:00"},
		{logical("long", "time-micros"), wire(-1), "-00:00:00.000001"},
		{logical("bytes", "big-decimal"), wire(wire("\x01", math.MinInt32)), "1e2147483648"},
		{logical("bytes", "big-decimal"), wire(wire("\x01")), `{"bytes":"AgE="}`},
		{logical("bytes", "big-decimal"), wire(wire("\x01", 1, 1)), `{"bytes":"AgECAg=="}`},
		{logical("bytes", "big-decimal"), wire(wire(-1, 1)), `{"bytes":"AQI="}`},
		{decimalOf(60, 50), wire("\x01"), "1e-50"},
		{decimalOf(4, 2), wire(unscaled(strings.Repeat("9", 40))), strings.Repeat("9", 38) + ".99"},
	} {
		got := show(compile(t, schemaOf("v", c.typ)).values(t, c.record))
		if want := fmt.Sprintf(`[weir_rescued:{"v":%q}]`, c.rescued); got != want {
			t.Errorf("%s: got %s, want %s", c.typ, got, want)
		}
	}
}

// doubling is a type of no bytes and 2^levels values.
func doubling(levels int) string {
	typ := namedSchemaOf("L0")
	for level := 1; level <= levels; level++ {
		typ = namedSchemaOf(fmt.Sprint("L", level), "a", typ, "b", fmt.Sprintf(`"L%d"`, level-1))
	}
	return typ
}

func TestACraftedCountIsRefusedBeforeAnyWork(t *testing.T) {
	for _, c := range []struct {
		schema string
		record []byte
		want   error
	}{
		{arrayOf(`"null"`), wire(math.MaxInt64, 0), tape.ErrTooManyValues},
		{arrayOf(`"null"`), wire(math.MinInt64, 0, 0), tape.ErrTooManyValues},
		{arrayOf(emptyType), wire(tape.MaxCells, 0), tape.ErrTooManyValues},
		{arrayOf(`{"type": "fixed", "name": "F", "size": 0}`), wire(1<<40, 0), tape.ErrTooManyValues},
		{arrayOf(doubling(10)), wire(5000, 0), tape.ErrTooManyValues},
		{doubling(80), nil, tape.ErrTooManyValues},
		{arrayOf(`"long"`), wire(1000, 1, 2, 0), errBadCount},
		{arrayOf(`"double"`), wire(2, 0.5, 0), errBadCount},
		{mapOf(`"null"`), wire(-1000, 1, "a", 0), errBadCount},
	} {
		decoder, err := Compile(c.schema)
		if err != nil {
			t.Fatal(err)
		}
		var tp tape.Tape
		if err := decoder.Decode(&tp, c.record); !is(err, c.want) || len(tp.Cells) > 1 {
			t.Errorf("%.60s: got %v after %d cells, want %v", c.schema, err, len(tp.Cells), c.want)
		}
	}
}

func TestTheLimitOnValuesCountsAllBlocksTogether(t *testing.T) {
	s := compile(t, arrayOf(`"null"`))
	if err := s.decoder.Decode(&s.tape, wire(tape.MaxCells-2, 1, 0)); err != nil || s.tape.Cells[0].Len() != tape.MaxCells-1 {
		t.Errorf("at the limit: %v", err)
	}
	if err := s.decoder.Decode(&s.tape, wire(tape.MaxCells-2, 1, 1, 0)); !is(err, tape.ErrTooManyValues) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestNestingIsLimited(t *testing.T) {
	chain := func(links int) []byte { return append(slices.Repeat(wire("x", 1), links), wire("x", 0)...) }
	s := compile(t, nodeType)
	if got := strings.Count(show(s.values(t, chain(tape.MaxDepth))), "label"); got != tape.MaxDepth+1 {
		t.Errorf("%d nodes landed", got)
	}
	for schema, record := range map[string][]byte{
		nodeType:                      chain(tape.MaxDepth + 1),
		schemaOf("v", `"R"`):          nil,
		schemaOf("v", `["int", "R"]`): slices.Repeat(wire(1), 100_000),
		schemaOf("v", arrayOf(`"R"`)): slices.Repeat(wire(1), 100_000),
		schemaOf("v", mapOf(`["R"]`)): slices.Repeat(wire(1, "", 0), 100_000),
	} {
		if _, err := compile(t, schema).planned(nil, record); !is(err, tape.ErrTooDeep) {
			t.Errorf("%s: got %.100v", schema, err)
		}
	}
}

func TestARecordsSizeIsLimited(t *testing.T) {
	if err := compile(t, `"bytes"`).decoder.Unprefixed().Decode(new(tape.Tape), make([]byte, tape.MaxRecordBytes+1)); !is(err, tape.ErrTooLong) {
		t.Error(err)
	}
}

func TestABadByteIsFoundAnywhereInAString(t *testing.T) {
	s := compile(t, schemaOf("v", `"string"`, "after", `"bytes"`))
	for length := 1; length <= 20; length++ {
		for at := range length {
			text := slices.Repeat([]byte("a"), length)
			text[at] = 0x80
			if _, err := s.planned(nil, wire(text, strings.Repeat("a", 16))); !is(err, errNotUTF8) {
				t.Errorf("byte %d of %d: %v", at, length, err)
			}
		}
	}
}

func TestABadMapValueIsRefusedEvenIfItsKeyComesAgain(t *testing.T) {
	if _, err := compile(t, mapOf(`"string"`)).planned(nil, wire(2, "k", "\xff", "k", "fine", 0)); !is(err, errNotUTF8) {
		t.Error(err)
	}
}

func TestTheLimitOnValuesCountsWhatNoCountForetells(t *testing.T) {
	// An outer element is sure of only two cells, and the first brings millions.
	s := compile(t, arrayOf(arrayOf(`"null"`)))
	if err := s.decoder.Decode(&s.tape, wire(2, tape.MaxCells-3, 0, 0, 0)); !is(err, tape.ErrTooManyValues) {
		t.Error(err)
	}
}
