package backfill

import (
	"slices"

	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/raw"
)

// gate narrows a run to a backfill's records.
type gate struct {
	Backfill
	survey *Survey
	// allDeletes has the deletes from outside the range applied too. BigQuery forgets a delete
	// after two days, and an old record would then bring its row back.
	allDeletes bool
}

func (g *gate) Admits(record *raw.Record) bool { return g.allDeletes || g.holds(record.Timestamp) }

func (g *gate) Review(c *convert.Conversion, output *convert.OutputSpec, decision convert.Decision) convert.Decision {
	record := c.Record()
	known := g.survey.outputs[output.Output]
	partition := partitionKey{c.Topic, c.Partition}
	isAmong := func(discarded map[partitionKey][]discard, row int32) bool {
		_, found := slices.BinarySearchFunc(discarded[partition], discard{record.Offset, record.Timestamp, row}, compareDiscards)
		return found
	}
	compared := known.compared[partition]
	switch {
	case decision.Deletes:
		return decision
	case !g.holds(record.Timestamp), isAmong(known.discarded, convert.WholeRecord), isAmong(known.discarded, c.Row),
		decision.Verdict == convert.Bad && isAmong(known.discardedAnywhere, convert.WholeRecord):
		return convert.Decision{Verdict: convert.Filtered}
	case known.compared == nil, decision.Verdict != convert.Written && decision.Verdict != convert.Bad:
		return decision
	case compared == nil || record.Offset >= compared.To: // the live pipeline has yet to deliver it
		return convert.Decision{Verdict: convert.Filtered}
	case compared.Lacks(record, c.Row):
		return decision
	}
	return convert.Decision{Verdict: convert.Visible}
}
