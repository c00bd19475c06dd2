package results

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/support/budget"
	"github.com/weir/weir/internal/testkit/offline"
)

func TestMain(m *testing.M) { offline.Main(m) }

var epoch = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

func result(kind Kind, id string, minute int, value string) Result {
	return Result{ID: id, Kind: kind, Name: "c", Time: epoch.Add(time.Duration(minute) * time.Minute), Value: json.RawMessage(value)}
}

func padded(bytes int) string { return `{"pad":"` + strings.Repeat("x", bytes) + `"}` }

// withShare returns a budget that has so many bytes for results.
func withShare(bytes int64) *budget.Budget {
	const unit = 1 << 20
	return budget.New(bytes * unit / budget.New(unit).Share(budget.Results))
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs a hub until the test ends, or stop is called.
func start(t *testing.T, h *Hub) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { h.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func ids(page Page) (all []string) {
	for _, d := range page.Documents {
		all = append(all, d.ID)
	}
	return all
}

// lines is a log that can be down.
type lines struct {
	mu   sync.Mutex
	down bool
	ids  []string
}

func (l *lines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		return 0, errors.New("broken pipe")
	}
	_, rest, _ := strings.Cut(string(line[:min(len(line), 200)]), `"id":"`)
	id, _, _ := strings.Cut(rest, `"`)
	l.ids = append(l.ids, id)
	return len(line), nil
}

func (l *lines) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = false
}

func (l *lines) got() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.ids)
}

func TestTheZeroHubWorksInMemory(t *testing.T) {
	t.Parallel()
	var h Hub
	var heard []string
	h.Listen(Profile, func(r Result) { heard = append(heard, r.ID) })
	h.Publish(result(Profile, "p", 0, `{}`), result(Check, "a", 0, `{"n":1}`), result(Check, "bad", 0, `{"n":`))
	must(t, h.Deliver(t.Context(), result(Check, "b", 1, `{}`), result(Check, "a", 2, `{"n":2}`)))
	page := h.Page(Check, "c", Query{})
	if !slices.Equal(ids(page), []string{"a", "b"}) || string(page.Documents[0].Value) != `{"n":2}` || !slices.Equal(heard, []string{"p"}) {
		t.Errorf("the page is %+v, and the listener heard %v", page, heard)
	}
	if h.ScopeOf(Lag, "") != (Scope{"pod", true}) || len(h.Page(Profile, "c", Query{}).Documents) > 0 {
		t.Error("it claims to be shared or behind, or keeps profiles")
	}
}

func TestTheDocumentIsAContract(t *testing.T) {
	t.Parallel()
	it := &item{Result: result(Check, "w1", 0, "{\n\"miss\": 4, \"key\": \"<a\xff>\"}"), group: "g", emitted: epoch.Add(1500 * time.Millisecond)}
	it.encode()
	const want = `{"name":"c","tmst":1772359200000,"time":"2026-03-01T10:00:00Z","kind":"check","id":"w1","group":"g",` +
		`"emitted":"2026-03-01T10:00:01.5Z","format":1,"value":{"miss":4,"key":"<a` + "\uFFFD" + `>"}}`
	if string(it.line) != want || it.key != "aa4060b0610539323240e8efeeb03a3a" {
		t.Errorf("got %s under the key %s", it.line, it.key)
	}
}

func TestPagesNeitherRepeatNorSkipWhileResultsArrive(t *testing.T) {
	t.Parallel()
	var h Hub
	random := rand.New(rand.NewPCG(1, 2))
	wanted := map[string]bool{}
	for i := range 500 {
		id := fmt.Sprint("old", i)
		minute := random.IntN(20)
		h.Publish(result(Miss, id, minute, `{}`))
		if minute >= 5 && minute < 15 {
			wanted[id] = true
		}
	}
	seen := map[string]bool{}
	q := Query{From: epoch.Add(5 * time.Minute), To: epoch.Add(15 * time.Minute), Limit: 7}
	newest := q.To.UnixMilli() - 1
	for n := range 500 {
		page := h.Page(Miss, "c", q)
		for _, d := range page.Documents {
			if seen[d.ID] || d.Tmst > newest || d.Tmst < q.From.UnixMilli() {
				t.Fatalf("%s at %s is repeated, out of order or out of range", d.ID, d.Time)
			}
			seen[d.ID] = true
			newest = d.Tmst
			delete(wanted, d.ID)
		}
		q.After = page.Next
		if q.After == nil {
			break
		}
		h.Publish(result(Miss, fmt.Sprint("new", n), random.IntN(20), `{}`))
	}
	if len(wanted) > 0 || q.After != nil {
		t.Errorf("%d results were on no page", len(wanted))
	}
}

func TestAFloodOfMissesIsCutAndSparesOtherChecks(t *testing.T) {
	t.Parallel()
	h := New(Config{Budget: withShare(16 << 20)})
	s := &h.store
	add := func(name string, minute int) {
		r := result(Miss, fmt.Sprint(minute), minute, padded(1<<20))
		r.Name = name
		s.add(&item{Result: r, emitted: epoch}, time.Hour, epoch)
		h.makeRoom()
	}
	add("quiet", 0)
	for minute := range 20 {
		add("noisy", minute)
	}
	noisy := s.page(Miss, "noisy", Query{}, epoch)
	quiet := s.page(Miss, "quiet", Query{}, epoch)
	if len(noisy.Documents) != 14 || noisy.CutThrough == nil || !noisy.CutThrough.Equal(epoch.Add(5*time.Minute)) {
		t.Errorf("the noisy check has %v, cut through %v", ids(noisy), noisy.CutThrough)
	}
	if len(quiet.Documents) != 1 || quiet.CutThrough != nil {
		t.Error("the quiet check was cut")
	}
	if later := s.page(Miss, "noisy", Query{From: epoch.Add(6 * time.Minute), Limit: 100}, epoch); later.CutThrough != nil || len(later.Documents) != 4 || later.Next == nil {
		t.Errorf("a range that is whole has %v on its first page, cut through %v", ids(later), later.CutThrough)
	}
}

func TestHistoryCountsFromWhenAResultWasFound(t *testing.T) {
	t.Parallel()
	s := &New(Config{}).store
	found := epoch.AddDate(5, 0, 0)
	s.add(&item{Result: result(Miss, "m", 0, `{}`), emitted: found}, time.Hour, found)
	if len(s.page(Miss, "c", Query{}, found.Add(time.Hour-1)).Documents) != 1 || len(s.page(Miss, "c", Query{}, found.Add(time.Hour)).Documents) != 0 {
		t.Error("it does not last for exactly its history")
	}
	s.sweep(found.Add(time.Hour))
	if s.shelves[Miss].bytes != 0 || len(s.shelves[Miss].byName) != 0 {
		t.Error("its memory is not freed")
	}
}

func TestADestinationThatIsDownLosesTheOldestAndStopsNoOther(t *testing.T) {
	t.Parallel()
	down := &lines{down: true}
	up := &lines{}
	// Seven results fit for the destination that is down, and one on its way to the other.
	const room = 175 << 10
	h := New(Config{Destinations: []Destination{NewLog(down), NewLog(up)}, Budget: withShare(room)})
	start(t, h)
	h.Publish(result(Lag, "first", 0, `{}`))
	await(t, "a trouble", func() bool { return h.Status()[0].Trouble != nil })
	delivered := make(chan error)
	go func() { delivered <- h.Deliver(t.Context(), result(Check, "awaited", 0, `{}`)) }()
	await(t, "the API to show it", func() bool { return len(h.Page(Check, "c", Query{}).Documents) == 1 })
	for i := range 10 {
		h.Publish(result(Profile, fmt.Sprint(i), 0, padded(10<<10)))
		await(t, "the other destination", func() bool { return len(up.got()) == i+3 && h.Status()[1].QueuedBytes == 0 })
	}
	select {
	case err := <-delivered:
		t.Fatalf("Deliver returned %v with a destination down", err)
	default:
	}
	if s := h.Status()[0]; s.Dropped != 3 || s.QueuedBytes > room || s.Errors == 0 {
		t.Errorf("the status is %+v", s)
	}
	down.mend()
	must(t, <-delivered)
	await(t, "the queue to empty", func() bool { s := h.Status()[0]; return s.QueuedBytes == 0 && s.Trouble == nil })
	if want := strings.Fields("first awaited 3 4 5 6 7 8 9"); !slices.Equal(down.got(), want) {
		t.Errorf("it got %v", down.got())
	}
}

func TestTheLastFlushIsBounded(t *testing.T) {
	t.Parallel()
	h := New(Config{Destinations: []Destination{NewLog(&lines{down: true})}, FlushTime: 50 * time.Millisecond})
	stop := start(t, h)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := h.Deliver(ctx, result(Check, "a", 0, `{}`)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Deliver gave %v", err)
	}
	h.Publish(result(Lag, "b", 0, `{}`))
	stop()
	if err := h.Deliver(t.Context(), result(Check, "c", 0, `{}`)); !errors.Is(err, ErrStopped) {
		t.Errorf("after Run, Deliver gave %v", err)
	}
	if s := h.Status()[0]; s.Dropped != 3 || s.QueuedBytes != 0 {
		t.Errorf("the status is %+v", s)
	}
}

func TestAChecksOwnDestinationsReplaceTheOthers(t *testing.T) {
	t.Parallel()
	common := &lines{}
	own := &lines{}
	h := New(Config{Destinations: []Destination{NewLog(common)}, Checks: map[string]Source{"c": {Destinations: []Destination{NewLog(own)}}}})
	start(t, h)
	must(t, h.Deliver(t.Context(), result(Check, "check", 0, `{}`), result(Miss, "miss", 0, `{}`), result(Profile, "namesake", 0, `{}`), result(Lag, "bad", 0, `[]`)))
	if !slices.Equal(own.got(), []string{"check", "miss"}) || !slices.Equal(common.got(), []string{"namesake"}) || h.Status()[0].Refused != 1 {
		t.Errorf("its own has %v, and the common one %v", own.got(), common.got())
	}
}
