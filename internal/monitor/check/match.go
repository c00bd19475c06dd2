package check

// matcher judges the records of one key as they pass, and holds only their times.
//
// The records come sorted by rank. A source record's rank is its time. A target record's rank is its time less
// `within`, and it goes first on a tie. So every target that can match a source comes before it.
type matcher struct {
	within int64
	// judged is called for each target, once every source that could match it has passed.
	judged func(time int64, count int64, verdict verdict)

	lastSource, lastTarget int64
	// waiting are the targets not yet judged, and answers those that had a source.
	sources, waiting, answers moments
}

type verdict uint8

const (
	expected verdict = iota
	// A target is a duplicate if, with it, the targets of the last `within` outnumber the sources that could match them.
	duplicate
	// extra is a target without any source.
	extra
)

func rankOf(side int, time, within int64) int64 {
	if side == target {
		return time - within
	}
	return time
}

// endKey judges what is left, and readies the matcher for another key.
func (m *matcher) endKey() {
	m.judgeBefore(forever)
	m.lastSource = never
	m.lastTarget = never
	m.sources.dropBefore(forever)
	m.answers.dropBefore(forever)
}

// source reports whether a source record has a match.
func (m *matcher) source(time int64) bool {
	m.judgeBefore(time)
	m.lastSource = time
	m.sources.dropBefore(time - 3*m.within)
	m.sources.add(time, 1)
	return m.lastTarget >= time-m.within
}

func (m *matcher) target(time int64) {
	m.judgeBefore(time - m.within)
	m.lastTarget = time
	m.waiting.add(time, 1)
}

func (m *matcher) judgeBefore(rank int64) {
	for len(m.waiting.list) > 0 && m.waiting.list[0].time+m.within < rank {
		first := m.waiting.list[0]
		m.waiting.dropBefore(first.time + 1)
		if m.lastSource < first.time-m.within {
			m.judged(first.time, first.count, extra)
			continue
		}
		m.sources.dropBefore(first.time - 2*m.within)
		m.answers.dropBefore(first.time - m.within)
		m.answers.add(first.time, first.count)
		surplus := min(max(m.answers.total-m.sources.total, 0), first.count)
		m.judged(first.time, surplus, duplicate)
		m.judged(first.time, first.count-surplus, expected)
	}
}

// moments is a queue of rising times, each with a count.
type moments struct {
	list  []moment
	total int64
}

type moment struct{ time, count int64 }

func (m *moments) add(time, count int64) {
	if last := len(m.list) - 1; last >= 0 && m.list[last].time == time {
		m.list[last].count += count
	} else {
		m.list = append(m.list, moment{time, count})
	}
	m.total += count
}

func (m *moments) dropBefore(time int64) {
	if len(m.list) > 0 && m.list[len(m.list)-1].time < time {
		m.list = m.list[:0]
		m.total = 0 // which keeps its memory for the next key
	}
	for len(m.list) > 0 && m.list[0].time < time {
		m.total -= m.list[0].count
		m.list = m.list[1:]
	}
}
