package committer

import (
	"fmt"
)

// Memo is what the reader of a partition must remember of the records before an offset. It is
// committed with that offset, so that the next owner goes on from the same knowledge. The
// committer only keeps it. A field is zero where the reader has no use for it.
type Memo struct {
	// Clock is the latest time, in Unix milliseconds, of any record before the offset.
	Clock int64
	// Floor is set after the group was moved back. It is the clock that the partition had reached by then.
	Floor Floor
	// Schema is the fingerprint of the schema by which the last bare Avro record was read.
	Schema uint64
	// Stored says which later records the outputs have already, in printable ASCII without spaces.
	Stored string
}

// Floor says that the clock is at least Clock from Offset on.
type Floor struct{ Offset, Clock int64 }

// MovedBack returns the memo for an earlier offset than the one that it was committed with. The records that
// are read again get their old clocks, and those from the committed offset on get no earlier ones than before.
func (m Memo) MovedBack(committed int64) Memo {
	if m.Clock > 0 {
		m.Floor = Floor{Offset: max(m.Floor.Offset, committed), Clock: max(m.Floor.Clock, m.Clock)}
		m.Clock = 0
	}
	return m
}

// InAnotherLog returns the memo for a log whose offsets name other records than they did.
func (m Memo) InAnotherLog() Memo {
	m.Stored = ""
	m.Clock = max(m.Clock, m.Floor.Clock)
	m.Floor = Floor{}
	if m.Clock > 0 {
		m.Clock++ // so that what comes now is later, whatever its offset
	}
	return m
}

// needsVersion2 reports that a reader which ignored the memo would write wrong rows.
func (m Memo) needsVersion2() bool { return m.Clock != 0 || m.Floor != Floor{} || m.Stored != "" }

func (m Memo) appendTo(text []byte) []byte {
	if m.Clock != 0 {
		text = fmt.Appendf(text, " clock=%d", m.Clock)
	}
	if m.Floor != (Floor{}) {
		text = fmt.Appendf(text, " floor=%d,%d", m.Floor.Offset, m.Floor.Clock)
	}
	if m.Schema != 0 {
		text = fmt.Appendf(text, " schema=%016x", m.Schema)
	}
	if m.Stored != "" {
		text = fmt.Appendf(text, " stored=%s", m.Stored)
	}
	return text
}

// read takes in one field of a commit's metadata. A damaged number stays zero.
func (m *Memo) read(name, value string) {
	switch name {
	case "clock":
		_, _ = fmt.Sscanf(value, "%d", &m.Clock)
	case "floor":
		_, _ = fmt.Sscanf(value, "%d,%d", &m.Floor.Offset, &m.Floor.Clock)
	case "schema":
		_, _ = fmt.Sscanf(value, "%x", &m.Schema)
	case "stored":
		m.Stored = value
	}
}
