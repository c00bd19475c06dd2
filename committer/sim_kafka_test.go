package committer

import (
	"errors"
	"slices"
)

// The model of Kafka. Of the product it uses only Position, as a pair of numbers.

const simTables = 2

// record is a record of the log, with the rows that readers of the tables can see for it.
type record struct {
	offset int64
	epoch  int32
	// wanted says which tables it belongs in. With none it is skipped on purpose.
	wanted [simTables]bool
	rows   [simTables][]row
}

// before reports that a reader at the position has passed the record. After a cut,
// a record of a later epoch is still ahead of it, whatever its offset.
func (r *record) before(p Position) bool {
	return r.offset < p.Offset && (p.LeaderEpoch < 0 || r.epoch <= p.LeaderEpoch)
}

func (r *record) after() Position { return Position{Offset: r.offset + 1, LeaderEpoch: r.epoch} }

// kafkaLog is one partition.
type kafkaLog struct {
	records []*record
	// written also has the records that were cut or compacted away.
	written []*record
	end     int64
	// epochEnds has where each leader epoch before the present one ends.
	epochEnds []int64
}

func (l *kafkaLog) produce(hole int64, wanted [simTables]bool) {
	r := &record{offset: l.end + hole, epoch: int32(len(l.epochEnds)), wanted: wanted}
	l.records = append(l.records, r)
	l.written = append(l.written, r)
	l.end = r.offset + 1
}

func (l *kafkaLog) from(offset int64) []*record {
	if i := slices.IndexFunc(l.records, func(r *record) bool { return r.offset >= offset }); i >= 0 {
		return l.records[i:]
	}
	return nil
}

// cut elects a leader that has only the offsets below end.
func (l *kafkaLog) cut(end int64) {
	l.records = l.records[:len(l.records)-len(l.from(end))]
	l.end = end
	l.epochEnds = append(l.epochEnds, end)
	for epoch := range l.epochEnds {
		l.epochEnds[epoch] = min(l.epochEnds[epoch], end)
	}
}

// diverged answers as OffsetForLeaderEpoch does: where the log parts from the one that led to p.
func (l *kafkaLog) diverged(p Position) (Position, bool) {
	if p.LeaderEpoch < 0 || int(p.LeaderEpoch) == len(l.epochEnds) || p.Offset <= l.epochEnds[p.LeaderEpoch] {
		return p, false
	}
	return Position{Offset: l.epochEnds[p.LeaderEpoch], LeaderEpoch: p.LeaderEpoch}, true
}

type storedCommit struct {
	at       Position
	metadata string
}

var (
	errUnknownMember     = errors.New("UNKNOWN_MEMBER_ID")
	errIllegalGeneration = errors.New("ILLEGAL_GENERATION")
	errTimedOut          = errors.New("REQUEST_TIMED_OUT")
)

// group is a classic group's coordinator. It fences members, and knows nothing of who has the partition.
type group struct {
	generation, lastID int
	members            []int
	// served is what a fetch gets. latent was refused, but is in the coordinator's
	// log after it, and comes back if the coordinator moves before the next success.
	served, latent *storedCommit
}

func (g *group) join() (id int) {
	g.lastID++
	g.generation++
	g.members = append(g.members, g.lastID)
	return g.lastID
}

// replace is a static member's return: it gets a new id in place of its former one, and the generation stays.
func (g *group) replace(former int) (id int) {
	g.lastID++
	g.members[slices.Index(g.members, former)] = g.lastID
	return g.lastID
}

func (g *group) has(id int) bool { return slices.Contains(g.members, id) }

func (g *group) remove(id int) {
	if i := slices.Index(g.members, id); i >= 0 {
		g.members = slices.Delete(g.members, i, i+1)
		g.generation++
	}
}

func (g *group) commit(id, generation int, c *storedCommit, timesOut bool) error {
	switch {
	case !g.has(id):
		return errUnknownMember
	case generation != g.generation:
		return errIllegalGeneration
	case timesOut:
		g.latent = c
		return errTimedOut
	}
	g.served = c
	g.latent = nil
	return nil
}
