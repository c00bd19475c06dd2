package results

import (
	"cmp"
	"slices"
	"sort"
	"sync"
	"time"
)

const (
	// DefaultHistory is how long the API shows a result whose source sets no history.
	DefaultHistory = 24 * time.Hour
	// pageBytes ends a page of large results early.
	pageBytes = 4 << 20
)

// room is the memory that each kind of result may take, so that a flood of one kind does not push out another.
var room = map[Kind]int{Check: 16 << 20, Miss: 16 << 20, Failure: 4 << 20, Lag: 4 << 20}

// store keeps results for the API. Its zero value is empty.
type store struct {
	mu      sync.Mutex
	shelves map[Kind]*shelf
}

// shelf holds one kind.
type shelf struct {
	bytes  int
	byName map[string]*series
}

// series holds one kind and name, oldest first.
type series struct {
	sorted []*kept
	byID   map[string]*kept
	bytes  int
	// cutThrough is the latest time among the results given up for room. The last of them would have expired at cutExpires.
	cutThrough, cutExpires time.Time
}

type kept struct {
	Position
	value            []byte
	group            string
	emitted, expires time.Time
}

func (k *kept) size() int { return len(k.ID) + len(k.value) + overhead }

func (s *store) add(it *item, history time.Duration, now time.Time) {
	k := &kept{Position{it.Time.Round(0), it.ID}, slices.Clone(it.Value), it.group, it.emitted, it.emitted.Add(cmp.Or(history, DefaultHistory))}
	if room[it.Kind] == 0 || !k.expires.After(now) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shelves == nil {
		s.shelves = map[Kind]*shelf{}
	}
	if s.shelves[it.Kind] == nil {
		s.shelves[it.Kind] = &shelf{byName: map[string]*series{}}
	}
	shelf := s.shelves[it.Kind]
	own := shelf.byName[it.Name]
	if own == nil {
		own = &series{byID: map[string]*kept{}}
		shelf.byName[it.Name] = own
	}
	if old := own.byID[it.ID]; old != nil {
		at := own.find(old.Position)
		own.sorted = slices.Delete(own.sorted, at, at+1)
		shelf.forget(own, old)
	}
	own.sorted = slices.Insert(own.sorted, own.find(k.Position), k)
	own.byID[it.ID] = k
	own.bytes += k.size()
	shelf.bytes += k.size()
	if shelf.bytes > room[it.Kind] {
		shelf.makeRoom(room[it.Kind])
	}
}

func (s *series) find(p Position) int {
	at, _ := slices.BinarySearchFunc(s.sorted, p, (*kept).Compare)
	return at
}

func (s *shelf) forget(from *series, k *kept) {
	delete(from.byID, k.ID)
	from.bytes -= k.size()
	s.bytes -= k.size()
}

// makeRoom drops the oldest results of the name that takes the most memory, so that a noisy name does not push out the others.
func (s *shelf) makeRoom(limit int) {
	for s.bytes > limit {
		largest := &series{}
		for _, candidate := range s.byName {
			if candidate.bytes > largest.bytes {
				largest = candidate
			}
		}
		oldest := largest.sorted[0]
		largest.sorted[0] = nil
		largest.sorted = largest.sorted[1:]
		s.forget(largest, oldest)
		if largest.cutExpires.IsZero() || oldest.Time.After(largest.cutThrough) {
			largest.cutThrough = oldest.Time
		}
		if oldest.expires.After(largest.cutExpires) {
			largest.cutExpires = oldest.expires
		}
	}
}

// sweep frees what has expired, which page already leaves out.
func (s *store) sweep(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, shelf := range s.shelves {
		for name, own := range shelf.byName {
			own.sorted = slices.DeleteFunc(own.sorted, func(k *kept) bool {
				expired := !k.expires.After(now)
				if expired {
					shelf.forget(own, k)
				}
				return expired
			})
			if len(own.sorted) == 0 && !own.cutExpires.After(now) {
				delete(shelf.byName, name)
			}
		}
	}
}

func (s *store) page(kind Kind, name string, q Query, now time.Time) Page {
	page := Page{Documents: []Document{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shelves[kind] == nil || s.shelves[kind].byName[name] == nil {
		return page
	}
	own := s.shelves[kind].byName[name]
	if own.cutExpires.After(now) && !q.tooOld(own.cutThrough) {
		page.CutThrough = new(own.cutThrough.UTC())
	}
	end := sort.Search(len(own.sorted), func(i int) bool { return q.tooNew(own.sorted[i].Position) })
	var last Position
	size := 0
	for _, k := range slices.Backward(own.sorted[:end]) {
		if q.tooOld(k.Time) {
			break
		} else if !k.expires.After(now) {
			continue
		}
		if q.Limit > 0 && (len(page.Documents) == q.Limit || size >= pageBytes) {
			page.Next = &last
			break
		}
		result := Result{ID: k.ID, Kind: kind, Name: name, Time: k.Time, Value: k.value}
		page.Documents = append(page.Documents, result.Document(k.group, k.emitted))
		last = k.Position
		size = size + k.size()
	}
	return page
}
