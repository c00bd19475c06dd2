package pipeline

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/sink/table"
)

// Previewed is what one record would become at one output. In a pipeline
// with rules, each record first gets one without an Output, which has Failed or Bad.
type Previewed struct {
	Record *cluster.PartitionRecord
	Output string
	Failed []FailedRule
	// Table or Topic, and Row, a JSON object, are set for a row; Skipped or Bad otherwise.
	Table, Topic string
	Row          []byte
	Skipped      string
	Bad          error
}

// FailedRule is a rule that a record does not meet.
type FailedRule struct {
	Name string `json:"rule"`
	// Reason is set where the rule could not be evaluated.
	Reason string `json:"reason,omitempty"`
}

// Preview shows what records would become. New keys in schemaless JSON are typed
// from sample. It reads tables through bigQuery, if that is not nil, and changes none.
func (p *Pipeline) Preview(ctx context.Context, bigQuery *table.Client, topic string, records, sample []cluster.PartitionRecord, show func(Previewed) error) error {
	if len(p.outputs) == 0 && len(p.measures.rules) == 0 {
		return errors.New("the pipeline has no output and no rule, so there is nothing to show")
	}
	p.useBigQuery(table.Rehearse(bigQuery))
	return p.convertEach(ctx, topic, records, sample, func(c *converter, record *cluster.PartitionRecord, err error) error {
		if err == nil && len(p.measures.rules) > 0 {
			if err := show(c.judged(ctx, record)); err != nil {
				return err
			}
		}
		start := int32(0)
		for i, result := range c.outcomes {
			previewed := Previewed{Record: record, Output: p.outputs[i].name, Bad: result.reason}
			switch result.verdict {
			case filtered:
				previewed.Skipped = "the filter leaves it out"
			case tombstone:
				previewed.Skipped = "it is a tombstone"
			case written, partial:
				result.route.show(&previewed, c.rows[start:result.end])
				start = result.end
			}
			if err := show(previewed); err != nil {
				return err
			}
		}
		return err
	})
}

// judged says how the one record that was converted fared with the rules.
func (c *converter) judged(ctx context.Context, record *cluster.PartitionRecord) Previewed {
	previewed := Previewed{Record: record, Failed: []FailedRule{}}
	if c.shape == nil && len(c.outcomes) == 0 {
		// Without outputs, no outcome has kept why it could not be read.
		_, previewed.Bad = c.decoder.Decode(ctx, &record.Record)
	}
	for i, index := range c.meter.failed {
		failed := FailedRule{Name: c.pipeline.measures.rules[index].name}
		if why := c.meter.why[i]; why != nil {
			failed.Reason = why.Error()
		}
		previewed.Failed = append(previewed.Failed, failed)
	}
	return previewed
}
