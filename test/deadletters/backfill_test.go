package deadletters

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/testkit/rig"
)

func TestABackfillsLettersAreReplayedToTheOutputThatItPicked(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	sent := topic.SendEach(2, eventWithAmount)
	outputs := []rig.Keys{{"table": rig.Table, "filter": "record.id < 0"}, {"table": rig.Table, "on_unmapped": "dead-letter"}}
	r.Start("backfill", "--all", "-c", r.Config(topic, strictAndOutdated(r, rig.Keys{"outputs": outputs})), "--output", rig.Table+"#2",
		"--from", longAgo.Format(time.RFC3339), "--to", longAgo.Add(time.Hour).Format(time.RFC3339)).ExpectExit(0)

	replayed := linesOf(t, r, 0, "replay", r.Config(topic, rig.Config{Pipeline: rig.Keys{"outputs": outputs}}))
	expectEqual(t, "the replay", column(replayed, func(l line) string { return l.Output + " " + l.Result }), []string{"events#2 written", "events#2 written"})
	r.ExpectOnce(rig.Table, sent)
}
