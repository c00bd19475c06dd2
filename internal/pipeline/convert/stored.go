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
}

// Memo spells it compactly: for each output a digest of its name, Until, and Lacking, joined by dots.
func (s Stored) Memo() string {
	var outputs []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		parts := []string{digestOf(name), strconv.FormatInt(s[name].Until, 36)}
		for _, offset := range s[name].Lacking {
			parts = append(parts, strconv.FormatInt(s[name].Until-offset, 36))
		}
		outputs = append(outputs, strings.Join(parts, "."))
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
		parts := strings.Split(text, ".")
		at := slices.IndexFunc(outputs, func(o *OutputSpec) bool { return digestOf(o.Name) == parts[0] })
		var numbers []int64
		for _, part := range parts[1:] {
			if number, err := strconv.ParseInt(part, 36, 64); err == nil {
				numbers = append(numbers, number)
			}
		}
		if at < 0 || len(numbers) != len(parts)-1 || len(numbers)%2 != 1 {
			continue
		}
		stored := StoredOffsets{Until: numbers[0]}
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
		if offset >= lacking[0] && offset <= lacking[1] {
			return decision
		}
	}
	return Decision{Verdict: Visible}
}
