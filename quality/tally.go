package quality

import (
	"bytes"
	"math"
	"slices"
	"time"
	"unsafe"

	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
)

// A tally flushes itself before it passes one of these limits.
const (
	maxSheets       = 64
	maxSheetColumns = 4096
	maxPickedBytes  = 256 << 10
)

// maxAhead is how far in the future, in milliseconds, an event time is still believed.
const maxAhead = int64(time.Hour / time.Millisecond)

// Tally collects records for one goroutine, mostly without locking or allocating. The zero value is ready.
type Tally struct {
	// pad is borrowed until the next flush, so that an idle tally holds no sheets.
	*pad
	used int
	last *sheet
	// end is where the latest window of the sheets in use ends.
	end int64
	// arrival is used as the arrival time of all records since the last flush, in milliseconds.
	arrival                       int64
	columns, records, pickedBytes int
	dates                         dateMemo
	text, group                   []byte
}

// figures are what a digest takes of a sheet.
type figures struct {
	records, untimed int64
	group            []byte
	// unpacked is empty until a value fits no slot, or the sheet is merged.
	unpacked []column
	// delays is run-length encoded, because neighbouring records mostly have about the same delay.
	delays []delayRun
	picked []picked
}

// sheet is the tally of one plan, partition, window and group.
type sheet struct {
	quads []quad
	// slots has one for each column, for the values that no quad takes.
	slots []slot
	dates dateMemo

	plan       *Plan
	start, end int64
	byField    bool
	// counted holds the ranges of coming offsets that some part has counted already.
	counted []offsetRange

	offsetRange offsetRange
	newest      int64
	figures
	// failed has a count for each of Config.Rules, and then for each constraint in broken.
	failed []ruleCount
	broken []*Constraint
	// note is working memory.
	note []byte
}

func (s *sheet) hasFailures() bool {
	return slices.ContainsFunc(s.failed, func(r ruleCount) bool { return r.failed > 0 })
}

// bytes counts what can grow large.
func (s *sheet) bytes() int {
	n := cap(s.quads)*int(unsafe.Sizeof(quad{})) + cap(s.slots)*int(unsafe.Sizeof(slot{})) + cap(s.unpacked)*int(unsafe.Sizeof(column{})) +
		8*cap(s.delays) + cap(s.note)
	for _, values := range s.picked[:cap(s.picked)] {
		n += 8*cap(values.hashes) + 8*cap(values.numbers) + cap(values.texts)
	}
	return n
}

type delayRun struct {
	// bucket is the high bits of the delay as a float: it is kept to 0.1%.
	bucket uint32
	count  uint32
}

const delayShift = 52 - 10

// Record is a Kafka record.
type Record = raw.Record

// Add counts a record and the rules that it failed, unless some part has counted it already. Its
// values must be of the plan's type. Call Flush at the end of each batch.
func (t *Tally) Add(plan *Plan, values *tape.Tape, partition int32, record *Record, failed []int) {
	if t.used == 0 {
		t.arrival = plan.profiler.config.Now().UnixMilli()
	}
	byField := plan.eventTime != nil && !plan.topic.hidesTime.Load()
	at, timed := t.eventTime(plan, values, record, byField)
	var group []byte
	if plan.groupBy != nil {
		group = t.groupOf(plan, values)
	}
	s := t.last
	if s == nil || !s.takes(plan, partition, at, group, byField) {
		s = t.sheetFor(plan, partition, record.Offset, at, group, byField)
	}
	if len(s.counted) > 0 && slices.ContainsFunc(s.counted, func(counted offsetRange) bool { return counted.holds(record) }) {
		if t.records > 0 {
			t.Flush() // so that no offset range reaches over this record
		}
		return
	}

	s.records++
	s.offsetRange.include(offsetRange{first: record.Offset, last: record.Offset, earliest: record.Timestamp, latest: record.Timestamp})
	s.untimed += int64(one(!timed))
	s.newest = max(s.newest, at)
	bucket := uint32(math.Float64bits(float64(max(t.arrival-at, 0))) >> delayShift)
	if last := len(s.delays) - 1; last >= 0 && s.delays[last].bucket == bucket {
		s.delays[last].count++
	} else {
		s.delays = append(s.delays, delayRun{bucket, 1})
		t.pickedBytes += 8
	}
	values.Cells = slices.Grow(values.Cells, quadLanes) // a record's last quad may reach past its cells
	s.addFields(values, plan.root, 0)
	for i := range plan.named {
		named := &plan.named[i]
		t.pick(&s.picked[i], named, values, values.Cells[named.route[0]], named.route[1:])
	}
	for _, rule := range failed {
		s.fail(rule, Failure{Partition: partition, Offset: record.Offset})
	}
	t.records++
	if t.pickedBytes > maxPickedBytes {
		t.Flush()
	}
}

// eventTime falls back from the field to the Kafka timestamp, and from that to the arrival.
func (t *Tally) eventTime(plan *Plan, values *tape.Tape, record *raw.Record, byField bool) (millis int64, timed bool) {
	if byField {
		const day = 86_400_000 // below it is an unset field's zero, or a time of day
		if micros, ok := timeOf(t.dates.read(&values.Buffers, plan.eventTime.scalar(values))); ok && micros/1000 >= day && micros/1000 <= t.arrival+maxAhead {
			return micros / 1000, true
		}
	}
	if record.Timestamp > 0 && record.Timestamp <= t.arrival+maxAhead {
		return record.Timestamp, plan.profiler.config.EventTime == ""
	}
	return t.arrival, false
}

func (s *sheet) takes(plan *Plan, partition int32, at int64, group []byte, byField bool) bool {
	return at >= s.start && at < s.end && s.plan == plan && s.offsetRange.partition == partition && s.byField == byField &&
		(group == nil || bytes.Equal(s.group, group))
}

func (t *Tally) sheetFor(plan *Plan, partition int32, offset, at int64, group []byte, byField bool) *sheet {
	if at < t.end {
		for _, s := range slices.Backward(t.sheets[:t.used]) {
			if s.takes(plan, partition, at, group, byField) {
				t.last = s
				return s
			}
		}
	}
	if t.used == maxSheets || (t.used > 1 && t.columns+len(plan.columns) > maxSheetColumns) {
		t.Flush()
	}
	if t.pad == nil {
		t.pad = borrowPad()
	}
	if t.used == len(t.sheets) {
		t.sheets = append(t.sheets, new(sheet))
	}
	s := t.sheets[t.used]
	p := plan.profiler
	t.last = s
	t.used++
	t.columns += len(plan.columns)

	s.quads = append(s.quads[:0], plan.blank...)
	s.slots = s.slots[:0]
	for i := range plan.columns {
		s.slots = append(s.slots, slot{kind: plan.columns[i].kind})
	}
	s.plan = plan
	s.start = at - at%p.width
	s.group = append(s.group[:0], group...)
	s.byField = byField
	s.end = s.start + p.width
	t.end = max(t.end, s.end)
	s.offsetRange = emptyRange(partition)
	s.records = 0
	s.untimed = 0
	s.newest = 0
	s.unpacked = s.unpacked[:0]
	s.delays = s.delays[:0]
	s.picked = slices.Grow(s.picked[:0], len(plan.named))[:len(plan.named)]
	for i, old := range s.picked {
		s.picked[i] = picked{old.hashes[:0], old.numbers[:0], old.texts[:0]}
	}
	s.failed = slices.Grow(s.failed[:0], len(p.config.Rules))[:len(p.config.Rules)]
	for i, old := range s.failed {
		s.failed[i] = ruleCount{sample: old.sample[:0]}
	}
	s.broken = s.broken[:0]
	s.counted = p.appendCounted(s.counted[:0], plan.topic, s.start, partition, offset)
	return s
}

// unpack returns the sheet's columns in their general form.
func (s *sheet) unpack() []column {
	if len(s.unpacked) == 0 {
		for _, l := range s.plan.columns {
			s.unpacked = append(s.unpacked, column{l, emptySummary})
		}
	}
	return s.unpacked
}

// Flush merges the tally into its windows, and empties it.
func (t *Tally) Flush() {
	if t.used == 0 {
		return
	}
	sheets := t.sheets[:t.used]
	for _, s := range sheets {
		if s.records > 0 {
			s.drain()
		}
	}
	// An offset range says that all its records are counted, so each profiler must take its sheets in one step.
	for len(sheets) > 0 {
		p := sheets[0].plan.profiler
		n := 1
		for n < len(sheets) && sheets[n].plan.profiler == p {
			n++
		}
		p.take(sheets[:n], t.arrival)
		sheets = sheets[n:]
	}
	for _, s := range t.sheets[:t.used] {
		s.plan = nil
		clear(s.broken)
	}
	t.giveBack()
	t.pad = nil
	if cap(t.text) > maxPickedBytes {
		t.text = nil // an unusually large record left it large
	}
	t.end = 0
	t.used = 0
	t.last = nil
	t.columns = 0
	t.records = 0
	t.pickedBytes = 0
}
