package results

import (
	"cmp"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/weir/weir/internal/support/budget"
)

const (
	// DefaultHistory is how long the API shows a result whose source sets no history.
	DefaultHistory = 24 * time.Hour
	// pageBytes ends a page of large results early.
	pageBytes = 4 << 20
)

// store keeps results for the API.
type store struct {
	// budget must be set before the first result is added.
	budget *budget.Budget

	mu      sync.Mutex
	shelves map[Kind]*shelf
	bytes   int64
}

// isShown reports whether the API shows a kind from the store. It has profiles from their profilers.
func isShown(kind Kind) bool { return kind == Check || kind == Miss || kind == Failure || kind == Lag }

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
	expires := it.emitted.Add(cmp.Or(history, DefaultHistory))
	if !isShown(it.Kind) || !expires.After(now) {
		return
	}
	k := &kept{Position{it.Time.Round(0), it.ID}, slices.Clone(it.Value), it.group, it.emitted, expires}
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
		s.forget(shelf, own, old)
	}
	own.sorted = slices.Insert(own.sorted, own.find(k.Position), k)
	own.byID[it.ID] = k
	s.charge(shelf, own, k.size())
}

func (s *store) charge(on *shelf, in *series, bytes int) {
	in.bytes += bytes
	on.bytes += bytes
	s.bytes += int64(bytes)
	s.budget.Charge(budget.Results, int64(bytes))
}

func (s *series) find(p Position) int {
	at, _ := slices.BinarySearchFunc(s.sorted, p, (*kept).Compare)
	return at
}

func (s *store) forget(on *shelf, from *series, k *kept) {
	delete(from.byID, k.ID)
	s.charge(on, from, -k.size())
}

// cutAbove gives up one result if the store has more than so many bytes, and reports whether it did. That is the
// oldest of the name that takes most, in the kind that takes most, so that a flood pushes out no other kind or name.
func (s *store) cutAbove(bytes int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bytes <= bytes {
		return false
	}
	var fullest *shelf
	for _, candidate := range s.shelves {
		if fullest == nil || candidate.bytes > fullest.bytes {
			fullest = candidate
		}
	}
	var largest *series
	for _, candidate := range fullest.byName {
		if largest == nil || candidate.bytes > largest.bytes {
			largest = candidate
		}
	}
	oldest := largest.sorted[0]
	largest.sorted[0] = nil
	largest.sorted = largest.sorted[1:]
	s.forget(fullest, largest, oldest)
	if largest.cutExpires.IsZero() || oldest.Time.After(largest.cutThrough) {
		largest.cutThrough = oldest.Time
	}
	if oldest.expires.After(largest.cutExpires) {
		largest.cutExpires = oldest.expires
	}
	return true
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
					s.forget(shelf, own, k)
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
