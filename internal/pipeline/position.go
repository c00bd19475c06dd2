package pipeline

import (
	"cmp"
	"context"
	"fmt"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sink/table"
)

// This file has what the pipeline knows of a partition's position beyond the group's offset.

// Trace tells the consumer whether a topic without offsets has been read before.
func (p *Pipeline) Trace(ctx context.Context, topic string, topicID [16]byte) (consumer.Trace, error) {
	traced, at, err := p.converter.FindTrace(ctx, topic, topicID)
	if err != nil || traced == table.Untraced {
		return consumer.Trace{}, err
	}
	outputs := p.definition.Outputs
	isUpsert := func(o *convert.OutputSpec) bool { return o.Mode == config.Upsert }
	// A change that comes again does no harm, and a new topic of the same name has no record that was read.
	if len(p.definition.Select(isUpsert)) == len(outputs) || traced == table.EarlierTopic {
		return consumer.Trace{Whole: traced != table.Perhaps}, nil
	}
	cause := fmt.Errorf("the group has no offset here, though it has written to %s, so its offsets have expired or were deleted", at)
	if traced == table.Perhaps {
		cause = fmt.Errorf("the group has no offset here, and table %s has rows that it may have written", at)
	}
	return consumer.Trace{Lost: fault.Hold(fault.OffsetsLost, cause, p.definition.ResumeRemedy()), IsGuess: traced == table.Perhaps}, nil
}

// CompleteMemo notes the schema of bare Avro in a partition's memo that has none yet.
func (p *Pipeline) CompleteMemo(memo committer.Memo) committer.Memo {
	memo.Schema = cmp.Or(memo.Schema, p.definition.Schemas.BareFingerprint())
	return memo
}
