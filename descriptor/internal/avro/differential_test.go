package avro

import (
	"encoding/json"
	"errors"
	"math/big"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/avro"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// pair is the plan and its oracle, for one schema.
type pair struct {
	*subject
	oracle *conventional
}

func newPair(t testing.TB, schema string) pair {
	s := compile(t, schema)
	return pair{s, newConventional(t, schema, s.table)}
}

// A decimal in JSON is spelt by its scale, which the library's values have lost.
var quotedDecimal = regexp.MustCompile(`"-?\d+(\.\d+)?(e-?\d{1,5})?"`)

func (p pair) read(t testing.TB, row []byte) string {
	values, err := p.table.Values(row)
	if err != nil {
		t.Fatal(err)
	}
	delete(values, layout.RescuedColumn) // arrays with nulls, whose other elements are compared
	return quotedDecimal.ReplaceAllStringFunc(show(values), func(quoted string) string {
		exact, _ := new(big.Rat).SetString(strings.Trim(quoted, `"`))
		return `"` + exact.String() + `"`
	})
}

// agree fails unless both give the same row or both refuse, and reports whether the record was valid.
func (p pair) agree(t testing.TB, record []byte) bool {
	t.Helper()
	row, err := p.planned(nil, record)
	want, oracleErr := p.oracle.row(record)
	if isNull := errors.Is(err, ErrNull); isNull != errors.Is(oracleErr, ErrNull) {
		t.Fatalf("%s\n% x\n  plan: %v\noracle: %v", p.oracle.schema, record, err, oracleErr)
	} else if isNull {
		return true
	}
	if err != nil && fault.Of(err).Class != fault.BadRecord {
		t.Fatalf("% x: %v is not the record's fault", record, err)
	}
	switch {
	case err == nil && oracleErr == nil:
		got := p.read(t, row)
		if want := p.read(t, want); got != want {
			t.Fatalf("%s\n% x\n got %s\nwant %s", p.oracle.schema, record, got, want)
		}
	case err != nil && oracleErr != nil, isStricter(err), isLibraryLimit(oracleErr), errors.Is(oracleErr, errOutOfRange):
	case err != nil && strings.Contains(fault.Of(err).Field, "value") && p.agreesWithoutReplacedEntries(t, record):
	default:
		t.Fatalf("%s\n% x\n  plan: %v\noracle: %v", p.oracle.schema, record, err, oracleErr)
	}
	return err == nil
}

// agreesWithoutReplacedEntries covers a bad value in a map entry that a later one
// replaces. The plan refuses it, while the library has lost it before the oracle looks.
func (p pair) agreesWithoutReplacedEntries(t testing.TB, record []byte) bool {
	plain := avro.MustParse(string(p.oracle.schema.Canonical()))
	var value any
	if _, err := plain.Decode(record, &value, avro.TaggedUnions()); err != nil {
		t.Fatal(err)
	}
	rewritten, err := plain.Encode(value)
	return err == nil && len(rewritten) < len(record) && p.agree(t, rewritten)
}

// isStricter knows what only the plan refuses: the library reads any byte as
// a boolean, and nests deeper.
func isStricter(err error) bool {
	return is(err, errBadBool) || is(err, tape.ErrTooDeep)
}

// isLibraryLimit knows what only the library refuses: over 4,096 items of no
// bytes, and a big-decimal's very large scale.
func isLibraryLimit(err error) bool {
	return errors.Is(err, errLibrary) && (strings.Contains(err.Error(), "zero-byte") || strings.Contains(err.Error(), "scale"))
}

func TestRandomRecordsGiveTheOraclesRows(t *testing.T) {
	for seed := range uint64(400) {
		r := newRandom(seed)
		schema := r.schema()
		p := newPair(t, schema.text)
		for i := range 10 {
			p.tape.Eager = i%2 == 1
			if record := schema.write(0); !p.agree(t, record) {
				t.Fatalf("seed %d: the valid record % x was refused", seed, record)
			}
		}
	}
}

func TestDamagedRecordsAreJudgedAsTheOracleJudgesThem(t *testing.T) {
	outcomes := map[bool]int{}
	for seed := range uint64(250) {
		r := newRandom(seed)
		schema := r.schema()
		p := newPair(t, schema.text)
		for range 20 {
			outcomes[p.agree(t, r.damage(schema.write(0)))]++
		}
	}
	if outcomes[true] < 500 || outcomes[false] < 500 {
		t.Errorf("too few of one outcome to tell: %v", outcomes)
	}
}

func TestATruncatedRecordIsRefused(t *testing.T) {
	for seed := range uint64(300) {
		schema := newRandom(seed).schema()
		s := compile(t, schema.text)
		record := schema.write(0)
		for size := 0; size < len(record); size += 1 + len(record)/100 {
			if _, err := s.planned(nil, record[:size:size]); err == nil || fault.Of(err).ID != fault.Undecodable {
				t.Fatalf("seed %d, %d of %d bytes: %v", seed, size, len(record), err)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	var pairs []pair
	for seed := range uint64(64) {
		schema := newRandom(seed).schema()
		pairs = append(pairs, newPair(f, schema.text))
		f.Add(uint8(seed), schema.write(0))
	}
	f.Fuzz(func(t *testing.T, which uint8, record []byte) { pairs[int(which)%len(pairs)].agree(t, record) })
}

func FuzzCompile(f *testing.F) {
	for seed := range uint64(16) {
		schema := newRandom(seed).schema()
		f.Add(schema.text, emptyType, schema.write(0))
	}
	f.Add(`["Node", "int"]`, nodeType, wire(0, "a", 0))
	f.Add(schemaOf("v", `"V"`), variableType, wire(1, "\x01"))
	f.Fuzz(func(t *testing.T, schema, reference string, record []byte) {
		decoder, err := Compile(schema, reference)
		if err != nil {
			return
		}
		var tp tape.Tape
		if err := decoder.Unprefixed().Decode(&tp, record); err != nil && !errors.Is(err, ErrNull) && fault.Of(err).Class != fault.BadRecord {
			t.Fatalf("%v is not the record's fault", err)
		} else if err == nil {
			text := tp.AppendJSON(nil, tape.Cell{Kind: model.Record}, decoder.Type(), 1<<20)
			if !json.Valid(text) {
				t.Fatalf("the tape does not match its type: %s", text)
			}
		}
	})
}
