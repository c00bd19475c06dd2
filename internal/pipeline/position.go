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
func (p *Pipeline) Trace(ctx context.Context, topic string, topicID [16]byte) (trace consumer.Trace, err error) {
	if p.options.Backfill != nil {
		trace.Memo.Schema, err = p.converter.FirstSchema(ctx, topic)
		return trace, err
	}
	traced, at, err := p.converter.FindTrace(ctx, topic, topicID)
	if err != nil {
		return trace, err
	}
	trace = p.judgeTrace(traced, at)
	trace.Memo.Clock, err = p.converter.FirstClock(ctx, topic, topicID)
	if err == nil && traced == table.SameTopic {
		trace.Memo.Schema, err = p.converter.FirstSchema(ctx, topic)
	}
	return trace, err
}

func (p *Pipeline) judgeTrace(traced table.Traced, at table.Name) consumer.Trace {
	settings := p.definition.Config
	outputs := p.definition.Outputs
	isUpsert := func(o *convert.OutputSpec) bool { return o.Mode == config.Upsert }
	isGuess := traced == table.Perhaps || traced == table.Older
	switch {
	case traced == table.Untraced:
		return consumer.Trace{}
	case traced == table.EarlierTopic:
		return consumer.Trace{Whole: true} // none of this topic's records was read
	case traced == table.Older && settings.Delivery != config.ExactlyOnce && settings.Start.Mode != "latest":
		return consumer.Trace{} // at worst this repeats rows, as at-least-once may
	case len(p.definition.Select(isUpsert)) == len(outputs):
		return consumer.Trace{Whole: true, IsGuess: isGuess} // a change that comes again does no harm
	}
	cause := fmt.Errorf("the group has no offset here, though it has written to %s, so its offsets have expired or were deleted", at)
	if isGuess {
		cause = fmt.Errorf("the group has no offset here, and table %s has rows that it may have written", at)
	}
	return consumer.Trace{Lost: fault.Hold(fault.OffsetsLost, cause, p.definition.ResumeRemedy()), IsGuess: isGuess}
}

// CompleteMemo notes the schema of bare Avro in a partition's memo that has none yet.
func (p *Pipeline) CompleteMemo(memo committer.Memo) committer.Memo {
	memo.Schema = cmp.Or(memo.Schema, p.definition.Schemas.BareFingerprint())
	return memo
}
