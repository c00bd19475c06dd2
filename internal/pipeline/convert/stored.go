package convert

import (
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/record/raw"
)

// Stored says which of a partition's records each output has already, by the output's name. `weir
// offsets set --from-table` commits it in a memo, and the pipeline then passes over those records.
type Stored map[string]StoredOffsets

// StoredOffsets are all the offsets below Until but those in Lacking, which come in pairs: a first and a last.
type StoredOffsets struct {
	Until   int64
	Lacking []int64
	// Rows has what there is of those lacking records that are stored in part.
	Rows StoredRows
}

// StoredRows has, by offset, the indexes of some rows of records that are unnested, in order.
type StoredRows map[int64][]int32

// Add notes some of a record's rows.
func (s StoredRows) Add(offset int64, indexes ...int32) {
	for _, index := range indexes {
		if at, isKnown := slices.BinarySearch(s[offset], index); !isKnown {
			s[offset] = slices.Insert(s[offset], at, index)
		}
	}
}

// Has reports whether the row that a conversion is making is one of them.
func (s StoredRows) Has(c *Conversion) bool {
	_, found := slices.BinarySearch(s[c.Record().Offset], c.Row)
	return found
}

// inPairs spells each record as its offset, and the first and the last of each run of its indexes.
func (s StoredRows) inPairs() (records []string) {
	for _, offset := range slices.Sorted(maps.Keys(s)) {
		text := strconv.AppendInt(nil, offset, 36)
		indexes := s[offset]
		for i, index := range indexes {
			if i == 0 || indexes[i-1] != index-1 {
				text = strconv.AppendInt(append(text, '.'), int64(index), 36)
			}
			if i == len(indexes)-1 || indexes[i+1] != index+1 {
				text = strconv.AppendInt(append(text, '.'), int64(index), 36)
			}
		}
		records = append(records, string(text))
	}
	return records
}

func storedRowsOf(records string) StoredRows {
	rows := StoredRows{}
	for text := range strings.SplitSeq(records, "+") {
		numbers := oddNumbersIn(text)
		for i := 1; i < len(numbers); i += 2 {
			for index := max(numbers[i], 0); index <= min(numbers[i+1], MaxRows); index++ {
				rows.Add(numbers[0], int32(index))
			}
		}
	}
	return rows
}

// oddNumbersIn reads a number and then pairs of them, which are joined by dots. It returns nil for any other text.
func oddNumbersIn(text string) (numbers []int64) {
	for part := range strings.SplitSeq(text, ".") {
		number, err := strconv.ParseInt(part, 36, 64)
		if err != nil {
			return nil
		}
		numbers = append(numbers, number)
	}
	if len(numbers)%2 == 0 {
		return nil
	}
	return numbers
}

// Memo spells it compactly: for each output a digest of its name, Until, and Lacking, joined by dots, and then each record in Rows after a plus.
func (s Stored) Memo() string {
	var outputs []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		parts := []string{digestOf(name), strconv.FormatInt(s[name].Until, 36)}
		for _, offset := range s[name].Lacking {
			parts = append(parts, strconv.FormatInt(s[name].Until-offset, 36))
		}
		outputs = append(outputs, strings.Join(append([]string{strings.Join(parts, ".")}, s[name].Rows.inPairs()...), "+"))
	}
	return strings.Join(outputs, ",")
}

func digestOf(name string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(name))), 36)
}

// StoredGate passes over the records that a memo says are stored.
type StoredGate struct {
	byOutput map[*OutputSpec]StoredOffsets
	// Until is the offset from which on nothing is stored.
	Until int64
}

// NewStoredGate reads a memo. What it cannot read is taken for not stored, which at worst repeats rows.
func NewStoredGate(memo string, outputs []*OutputSpec) StoredGate {
	gate := StoredGate{byOutput: map[*OutputSpec]StoredOffsets{}}
	for text := range strings.SplitSeq(memo, ",") {
		digest, rest, _ := strings.Cut(text, ".")
		offsets, rows, _ := strings.Cut(rest, "+")
		at := slices.IndexFunc(outputs, func(o *OutputSpec) bool { return digestOf(o.Name) == digest })
		numbers := oddNumbersIn(offsets)
		if at < 0 || numbers == nil {
			continue
		}
		stored := StoredOffsets{Until: numbers[0], Rows: storedRowsOf(rows)}
		for _, distance := range numbers[1:] {
			stored.Lacking = append(stored.Lacking, stored.Until-distance)
		}
		gate.byOutput[outputs[at]] = stored
		gate.Until = max(gate.Until, stored.Until)
	}
	return gate
}

// Admits is always true, since the outputs differ.
func (StoredGate) Admits(*raw.Record) bool { return true }

// Review skips a row or a dead letter that the output has.
func (g StoredGate) Review(c *Conversion, output *OutputSpec, decision Decision) Decision {
	stored := g.byOutput[output]
	offset := c.Record().Offset
	if offset >= stored.Until || decision.Verdict != Written && decision.Verdict != Bad {
		return decision
	}
	for lacking := range slices.Chunk(stored.Lacking, 2) {
		if offset >= lacking[0] && offset <= lacking[1] && !stored.Rows.Has(c) {
			return decision
		}
	}
	return Decision{Verdict: Visible}
}
