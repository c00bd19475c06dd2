package quality_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/support/budget"
	"github.com/weir/weir/quality"
)

// flagged names what is drifting now.
func (p *pod) flagged() string {
	names := []string{}
	for _, d := range p.Health()[0].Drift {
		names = append(names, d.Measure+" "+d.Column)
	}
	return fmt.Sprint(names)
}

func (p *pod) expectFlagged(when, want string) {
	p.t.Helper()
	if got := p.flagged(); got != want {
		p.t.Errorf("%s: %s is flagged, want %s", when, got, want)
	}
}

// live reads some minutes of traffic as they pass, with 40 records of each partition in each.
func (p *pod) live(minutes int, value string, partitions ...int32) {
	for range minutes {
		for _, partition := range partitions {
			p.read(minuteOf(p.now, partition, value)...)
		}
		p.now = p.now.Add(time.Minute)
		p.Tick()
	}
}

func minuteOf(at time.Time, partition int32, value string) (messages []message) {
	for i := range int64(40) {
		messages = append(messages, message{topic: "events", partition: partition, offset: at.Unix()/60*40 + i, at: at, value: value})
	}
	return messages
}

// sharing returns a pod that has a results topic, and where the baseline that it saved last is kept.
func sharing(t *testing.T, config quality.Config) (*pod, *[]byte) {
	saved := new([]byte)
	config.CaughtUp = func() bool { return true }
	config.SaveBaseline = func(_ string, state []byte) { *saved = state }
	return newPod(t, config), saved
}

func (p *pod) restore(from *pod, saved *[]byte) {
	from.SaveBaselines()
	p.now = from.now
	if err := p.RestoreBaseline(*saved); err != nil {
		p.t.Fatal(err)
	}
}

func TestABreakOutlastsRestartsUntilItIsAccepted(t *testing.T) {
	first, saved := sharing(t, quality.Config{})
	first.live(20, `{"a":1,"b":2}`, 0)
	broke := first.now
	first.live(200, `{"b":2}`, 0)
	if drift := first.Health()[0].Drift; len(drift) != 1 || !drift[0].Since.Equal(broke) || drift[0].Tentative {
		t.Errorf("a column that has long been null gives %+v", drift)
	}
	second, savedAgain := sharing(t, quality.Config{})
	second.restore(first, saved)
	second.live(30, `{"b":2}`, 0)
	second.expectFlagged("after a restart", "[null_rate a]")

	third, _ := sharing(t, quality.Config{AcceptDrift: second.now})
	third.restore(second, savedAgain)
	third.expectFlagged("once it is accepted", "[]")
	third.live(3, `{"b":9}`, 0)
	third.expectFlagged("when another measure breaks", "[mean b]")
	third.live(20, `{"b":2}`, 0)
	third.live(3, `{"a":1,"b":2}`, 0)
	third.expectFlagged("when the new normal ends", "[null_rate a]")
}

func TestAHiddenFieldsValuesAreNeitherLearnedNorRestored(t *testing.T) {
	const value = `{"pay":98765.25}`
	secret := binary.LittleEndian.AppendUint64(nil, math.Float64bits(98765.25))
	open, saved := sharing(t, quality.Config{})
	open.live(20, value, 0)
	open.SaveBaselines()
	if !bytes.Contains(*saved, secret) {
		t.Fatal("the mean of a field that is not hidden was not saved")
	}
	expectNone := func(when string, p *pod, saved *[]byte) {
		p.hidden = []string{"pay"}
		clear(p.plans)
		p.live(3, value, 0)
		p.SaveBaselines()
		profiles, _ := p.Profiles(quality.Query{Expected: true})
		if shown := asJSON(t, []any{profiles, p.Health()}); bytes.Contains(*saved, secret) || bytes.Contains([]byte(shown), []byte("9876")) {
			t.Errorf("%s, the value is saved or shown: %s", when, shown)
		}
		p.live(3, `{}`, 0)
		p.expectFlagged(when, "[null_rate pay]")
	}
	hiding, savedAgain := sharing(t, quality.Config{Hiding: "pay"})
	hiding.restore(open, saved)
	expectNone("under a config that hides it", hiding, savedAgain)
	expectNone("once a schema hides it", open, saved)
}

func TestARebalanceFlagsNothingInAPodThatSharesNoResults(t *testing.T) {
	p := newPod(t, quality.Config{})
	run := func(when string, partitions ...int32) {
		for range 20 {
			p.live(1, fmt.Sprintf(`{"shop":%d}`, len(partitions)), partitions...)
			p.expectFlagged(when, "[]")
		}
	}
	all := []int32{0, 1, 2, 3, 4, 5}
	each := func(do func(string, int32), partitions []int32) {
		for _, partition := range partitions {
			do("events", partition)
		}
	}
	each(p.Resume, all)
	run("at first", all...)
	each(p.Release, all[1:])
	run("with fewer partitions", 0)
	each(p.Release, all[:1])
	run("with none")
	each(p.Resume, all)
	run("with all again", all...)
	each(p.Release, all)
	each(p.Resume, all)
	p.live(5, `{"shop":6}`, 0)
	p.expectFlagged("when the same partitions came back, and five fell silent", "[volume ]")
}

func TestAWindowThatAKillLeftShortIsPartialAndNotJudged(t *testing.T) {
	for _, isKilled := range []bool{false, true} {
		first, _ := sharing(t, quality.Config{})
		first.live(20, `{"a":1}`, 0)
		cut := first.now
		messages := minuteOf(cut, 0, `{"a":1}`)
		first.read(messages[:2]...)
		published := slices.Clone(first.parts())
		first.read(messages[2:38]...)
		if !isKilled {
			published = first.parts()
		}
		second, _ := sharing(t, quality.Config{})
		second.now = cut.Add(time.Minute)
		second.absorb(published...)
		second.read(messages[38:]...)
		second.live(3, `{"a":1}`, 0)
		for _, w := range second.windows() {
			if w.Partial != (isKilled && w.Start.Equal(cut)) || len(w.Drift) > 0 {
				t.Errorf("killed: %t. The window at %s has %d records, partial: %t, drift: %v", isKilled, w.Start, w.Records, w.Partial, w.Drift)
			}
		}
		if second.total().Partial != isKilled {
			t.Errorf("killed: %t, and the total says otherwise", isKilled)
		}
	}
}

// numbers tallies records of random floats, without decoding any.
type numbers struct {
	record *model.Type
	values tape.Tape
	tally  quality.Tally
	random *rand.Rand
	offset int64
	// lacksLast leaves the last column null.
	lacksLast bool
}

func newNumbers(columns int) *numbers {
	n := &numbers{record: &model.Type{Kind: model.Record}, values: tape.Tape{Cells: make([]tape.Cell, columns)}, random: rand.New(rand.NewPCG(3, 4))}
	for i := range columns {
		n.record.Fields = append(n.record.Fields, &model.Field{Name: fmt.Sprint("c", i), Type: model.Scalar(model.Float)})
	}
	return n
}

func (n *numbers) add(plan *quality.Plan, partition int32, at time.Time, records int) {
	for range records {
		for i := range n.values.Cells {
			n.values.Cells[i] = tape.Cell{Kind: model.Float, Word: math.Float64bits(n.random.Float64())}
		}
		if n.lacksLast {
			n.values.Cells[len(n.values.Cells)-1] = tape.Cell{}
		}
		n.offset++
		n.tally.Add(plan, &n.values, partition, &raw.Record{Offset: n.offset, Timestamp: at.UnixMilli()}, nil)
	}
	n.tally.Flush()
}

func TestWorkingMorningsAreLearnedFromABacklogThatOutgrowsMemory(t *testing.T) {
	const width, week = 5 * time.Minute, 7 * 24 * time.Hour
	config := quality.Config{Window: width, Memory: 256 << 10}
	p, saved := sharing(t, config)
	n := newNumbers(1)
	plan := p.Plan("events", n.record, nil)
	traffic := func(partition int32, at time.Time, rises bool) {
		records := 10 + n.random.IntN(5)
		if rises && at.Weekday()%6 != 0 && at.Hour() >= 9 && at.Hour() < 12 {
			records *= 8
		}
		n.add(plan, partition, at, records)
	}
	live := func(length time.Duration, rises bool) (flags int) {
		for end := p.now.Add(length); p.now.Before(end); {
			for partition := range int32(3) {
				traffic(partition, p.now, rises)
			}
			p.now = p.now.Add(width)
			p.Tick()
			p.published = nil
			flags += len(p.Health()[0].Drift)
		}
		return flags
	}
	p.now = time.Date(2026, 3, 3, 0, 0, 0, 0, time.UTC) // a Tuesday
	// One partition is read to its end before the next begins.
	for partition := range int32(3) {
		for at := p.now.Add(-3 * week); at.Before(p.now); at = at.Add(width) {
			traffic(partition, at, true)
		}
		p.published = nil
	}
	if flags := live(week, true); flags > 1 || p.Bytes() > config.Memory {
		t.Errorf("the fourth week has %d false flags, in %d bytes", flags, p.Bytes())
	}

	before := p
	p, _ = sharing(t, config)
	p.restore(before, saved)
	plan = p.Plan("events", n.record, nil)
	if flags := live(9*time.Hour, false); flags > 0 {
		t.Errorf("the night after a restart has %d false flags", flags)
	}
	live(90*time.Minute, false)
	if drift := p.Health()[0].Drift; len(drift) != 1 || drift[0].Measure != "volume" || drift[0].Tentative {
		t.Errorf("a morning without the rise gives %+v", drift)
	}
	profiles, _ := p.Profiles(quality.Query{Expected: true})
	volume := func(hoursAgo int) quality.Drift { return profiles[1+12*hoursAgo].Expected[0] }
	morning := volume(0)
	night := volume(5)
	if morning.Low <= morning.Value || night.Low > night.Value || night.High < night.Value || night.High > 200 {
		t.Errorf("the morning expects %+v, and the night %+v", morning, night)
	}
}

func TestAPartitionWithAStuckClockDoesNotStopTheJudging(t *testing.T) {
	p := newPod(t, quality.Config{})
	stuck := p.now
	for minute := range int64(20) {
		p.read(message{topic: "events", partition: 1, offset: minute, at: stuck, value: `{"a":1}`})
		p.live(1, []string{`{"a":1}`, `{}`}[minute/15], 0)
	}
	p.expectFlagged("with a column gone", "[null_rate a]")
}

func TestAFewLateRecordsAtTheStartAreNoBaseline(t *testing.T) {
	p := newPod(t, quality.Config{})
	p.readAt(p.now.Add(-30*time.Minute), `{"a":1}`)
	p.live(40, `{"a":1}`, 1)
	p.expectFlagged("once the traffic has outlasted them", "[]")
}

func TestLearningStaysWithinTheBudgetForManyTopicsOrColumns(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, size := range []struct{ topics, columns int }{{500, 40}, {1, 700}} {
		b := budget.New(budget.DefaultTotal)
		now := epoch
		p := quality.NewProfiler(quality.Config{Pool: quality.NewPool(b), Now: func() time.Time { return now }})
		n := newNumbers(size.columns)
		var plans []*quality.Plan
		for i := range size.topics {
			plans = append(plans, p.Plan(fmt.Sprint("t", i), n.record, nil))
		}
		before := heap()
		for minute := range 16 {
			records := 12
			if minute == 13 {
				records = 80
			}
			n.lacksLast = minute == 13
			for _, plan := range plans {
				n.add(plan, 0, now, records)
			}
			now = now.Add(time.Minute)
			p.Tick()
			if minute != 14 {
				continue
			}
			for _, h := range p.Health() {
				if len(h.Drift) != 2 || h.Drift[0].Measure != "volume" || h.Drift[1].Measure != "null_rate" {
					t.Fatalf("%+v: a flood with a null column in %s gives %+v", size, h.Topic, h.Drift)
				}
			}
		}
		grown := heap() - before
		t.Logf("%+v: the heap grew by %d KiB, and %d KiB are charged", size, grown>>10, p.Bytes()>>10)
		if b.Over(budget.Profiles) || b.Held(budget.Profiles) != p.Bytes() || grown > p.Bytes()*5/4 {
			t.Fail()
		}
		runtime.KeepAlive(plans)
	}
}

// BenchmarkJudging gives the time to judge and learn one window of 40 columns.
func BenchmarkJudging(b *testing.B) {
	now := epoch
	p := quality.NewProfiler(quality.Config{Now: func() time.Time { return now }})
	n := newNumbers(40)
	plan := p.Plan("events", n.record, nil)
	for b.Loop() {
		b.StopTimer()
		n.add(plan, 0, now, 20)
		now = now.Add(time.Minute)
		b.StartTimer()
		p.Tick()
	}
}
