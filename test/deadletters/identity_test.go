package deadletters

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/rig"
)

// twins is a topic of JSON records, for outputs of one table. Each output stores the id in a column of its own.
type twins struct {
	*rig.Rig
	t     *testing.T
	d     *destination
	topic *rig.Topic
}

func newTwins(t *testing.T, r *rig.Rig, d *destination) twins {
	topic := r.Topic(1)
	topic.SendEach(2, func(id int64) *kgo.Record { return &kgo.Record{Value: fmt.Appendf(nil, `{"id":%d,"n":"none"}`, id)} })
	return twins{r, t, d, topic}
}

func output(column, filter string) rig.Keys {
	keys := rig.Keys{"table": rig.Table, "columns": rig.Keys{"rename": rig.Keys{"id": column}}}
	if filter != "" {
		keys["filter"] = filter
	}
	return keys
}

// failing gives an output a column that no record fits.
func failing(column, filter string) rig.Keys {
	keys := output(column, filter)
	keys["columns"] = rig.Keys{"rename": rig.Keys{"id": column, "n": "number"}, "types": rig.Keys{"n": "INT64"}}
	keys["on_unmapped"] = "dead-letter"
	return keys
}

func (w twins) config(outputs ...rig.Keys) string {
	return w.Config(w.topic, rig.Config{Pipeline: rig.Keys{"format": "json", "schema": nil, "dead_letters": w.d.keys, "outputs": outputs}})
}

func (w twins) expectReplay(exit int, result, config string, flags ...string) []line {
	w.t.Helper()
	lines := linesOf(w.t, w.Rig, exit, "replay", config, flags...)
	expectEqual(w.t, "the results", results(lines), []string{result, result})
	return lines
}

func (w twins) expectRowsOf(column string) {
	w.t.Helper()
	expectEqual(w.t, "the rows with "+column, w.Query("select count(%s) from %s", column, rig.Table), [][]any{{int64(2)}})
}

const everyID, smallID = "record.id >= 0", "record.id < 9"

func TestLettersFollowTheirOutputToAnotherPlace(t *testing.T) {
	forEach(t, func(t *testing.T, r *rig.Rig, d *destination) {
		w := newTwins(t, r, d)
		r.Drain(w.config(failing("a", everyID), output("b", smallID)))

		swapped := w.config(output("b", smallID), output("a", everyID))
		expectEqual(t, "the letters of the first output", len(linesOf(t, r, 0, "list", swapped, "--output", rig.Table)), 0)
		lines := w.expectReplay(0, "written", swapped, "--output", rig.Table+"#2")
		expectEqual(t, "the output", lines[0].Output, rig.Table+"#2")
		w.expectRowsOf("a")
		w.expectRowsOf("b")
		expectEqual(t, "the states", states(linesOf(t, r, 0, "list", swapped)), []string{"replayed", "replayed"})
	}, "table", "topic", "file")
}

func TestLettersStayWithTheirOutputWhenAnotherIsPutBeforeIt(t *testing.T) {
	r := begin(t)
	w := newTwins(t, r, inFolder(t, r))
	r.Drain(w.config(failing("a", "")))
	w.expectReplay(0, "written", w.config(output("b", smallID), output("a", "")))
	w.expectRowsOf("a")
	expectEqual(t, "the rows", r.Count(rig.Table), 2)
}

func TestLettersOfARemovedOutputGoToNoOther(t *testing.T) {
	r := begin(t)
	w := newTwins(t, r, inFolder(t, r))
	r.Drain(w.config(failing("a", everyID), output("b", smallID)))
	w.expectReplay(1, "no-output", w.config(output("b", smallID)))
	w.expectReplay(1, "no-output", w.config(output("b", smallID)), "--output", rig.Table)
	expectEqual(t, "the rows", r.Count(rig.Table), 2)
}

func TestLettersFollowAnOutputWhoseFilterWasEdited(t *testing.T) {
	r := begin(t)
	w := newTwins(t, r, inFolder(t, r))
	r.Drain(w.config(failing("a", everyID), output("b", smallID)))
	w.expectReplay(0, "written", w.config(output("b", smallID), output("a", "record.id > -1")))
	w.expectRowsOf("a")
	w.expectRowsOf("b")
}

func TestLettersWhoseOutputCannotBeToldGoWhereTheUserSays(t *testing.T) {
	r := begin(t)
	w := newTwins(t, r, inFolder(t, r))
	r.Drain(w.config(failing("a", everyID), output("b", smallID)))
	edited := w.config(output("b", "record.id < 10"), output("a", "record.id > -1"))
	lines := w.expectReplay(1, "no-output", edited)
	expectText(t, "the reason", lines[0].Reason, "--output events --into")
	w.expectReplay(0, "written", edited, "--output", rig.Table, "--into", rig.Table+"#2")
	w.expectRowsOf("a")
	w.expectRowsOf("b")
}

func TestAMarkDoesNotCoverTheLetterOfAnOutputThatTookThePlace(t *testing.T) {
	r := begin(t)
	w := newTwins(t, r, inFolder(t, r))
	r.Drain(w.config(failing("a", everyID), output("b", smallID)))
	w.expectReplay(0, "written", w.config(output("a", everyID), output("b", smallID)))

	r.Start("backfill", "--all", "-c", w.config(failing("c", smallID), output("a", everyID)), "--output", rig.Table,
		"--from", "1h", "--to", time.Now().Add(time.Second).Format(time.RFC3339)).ExpectExit(0)
	w.expectReplay(0, "written", w.config(output("c", smallID), output("a", everyID)))
	w.expectRowsOf("c")
}
