package traffic

import (
	"bytes"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// A Generator makes plausible records of one schema. The same schema, seed and time
// give the same records. It is not safe for concurrent use.
type Generator struct {
	faker  *faker
	record func() []byte
}

// Next returns a new record's bare value.
func (g *Generator) Next() []byte {
	g.faker.beginRecord()
	if value := g.record(); value != nil {
		return value
	}
	return []byte{} // nil would be a tombstone
}

// Optional nesting stops at these limits, so that any schema gives small records.
const (
	maxDepth            = 8
	maxNestedPerRecord  = 200
	maxRecursionsOfType = 2
)

// A faker picks values that suit a field's name.
type faker struct {
	*rand.Rand
	now   time.Time
	names map[string]words

	// These hold for one record, so that its email fits its name, and its city its country.
	sequence int64
	person   person
	place    place
	nested   int
}

func newFaker(seed uint64, now time.Time) *faker {
	return &faker{Rand: rand.New(rand.NewPCG(seed, seed)), now: now.UTC(), names: map[string]words{}}
}

func (f *faker) beginRecord() {
	f.sequence++
	f.person = pick(f, people)
	f.place = pick(f, places)
	f.nested = 0
}

func (f *faker) mayNest(depth, recursions int) bool {
	return depth < maxDepth && recursions < maxRecursionsOfType && f.nested < maxNestedPerRecord
}

// present decides whether an optional field is set.
func (f *faker) present() bool { return f.IntN(10) > 0 }

// length is that of a list or a map.
func (f *faker) length() int { return pick(f, []int{0, 1, 1, 2, 2, 3}) }

func pick[T any](f *faker, choices []T) T { return choices[f.IntN(len(choices))] }

// words are the parts of a field's name, in lower case.
type words []string

var wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

func (f *faker) split(name string) words {
	w, ok := f.names[name]
	if !ok {
		for _, word := range wordPattern.FindAllString(name, -1) {
			w = append(w, strings.ToLower(word))
		}
		f.names[name] = w
	}
	return w
}

func (w words) has(wanted ...string) bool {
	return slices.ContainsFunc(w, func(word string) bool {
		return slices.Contains(wanted, word) || slices.Contains(wanted, strings.TrimSuffix(word, "s"))
	})
}

func (w words) endsWith(wanted ...string) bool { return len(w) > 0 && w[len(w)-1:].has(wanted...) }

func (w words) isMoney() bool {
	return w.has("price", "amount", "total", "subtotal", "cost", "fee", "tax", "balance", "discount", "revenue")
}

func (w words) isTime() bool {
	return w.endsWith("at", "ts", "time", "timestamp") || w.has("timestamp", "epoch", "ts")
}

// instant is within the minute before now, except for birthdays.
func (f *faker) instant(name string) time.Time {
	if f.split(name).has("birth", "birthday", "dob", "born") {
		return f.now.AddDate(-18-f.IntN(50), 0, -f.IntN(365)).Truncate(24 * time.Hour)
	}
	return f.now.Add(-time.Duration(f.IntN(60_000)) * time.Millisecond).Truncate(time.Millisecond)
}

// cents is an amount of money, skewed towards small ones.
func (f *faker) cents() int64 { return 199 + int64(math.Min(f.ExpFloat64()*4000, 99_000)) }

// integer is never negative, and fits 32 bits unless wide.
func (f *faker) integer(name string, wide bool) int64 {
	switch w := f.split(name); {
	case len(w) == 1 && w.has("id"), w.has("sequence", "seq", "offset"):
		return f.sequence % math.MaxInt32
	case w.endsWith("id"):
		return 1 + f.Int64N(5000)
	case w.isTime() && wide:
		return f.instant(name).UnixMilli()
	case w.isTime():
		return min(max(f.instant(name).Unix(), 0), math.MaxInt32)
	case w.has("quantity", "qty", "count", "rating", "version", "attempt", "retries", "priority"):
		return 1 + f.Int64N(5)
	case w.isMoney(), w.has("cent"):
		return f.cents()
	case w.has("age"):
		return 18 + f.Int64N(65)
	case w.has("year"):
		return int64(f.now.Year() - f.IntN(10))
	case w.has("status"):
		return pick(f, []int64{200, 200, 200, 201, 404, 500})
	case w.has("percent", "score"):
		return f.Int64N(101)
	}
	return f.Int64N(1000)
}

func (f *faker) float(name string) float64 {
	near := func(degrees float64) float64 { return math.Round(degrees*1e4+float64(f.IntN(1000)-500)) / 1e4 }
	switch w := f.split(name); {
	case w.has("lat", "latitude"):
		return near(f.place.latitude)
	case w.has("lon", "lng", "longitude"):
		return near(f.place.longitude)
	case w.isMoney():
		return float64(f.cents()) / 100
	case w.has("ratio", "rate", "probability", "score", "confidence"):
		return float64(f.IntN(101)) / 100
	case w.has("temp", "temperature"):
		return float64(f.IntN(400)-50) / 10
	}
	return float64(f.IntN(10_000)) / 100
}

func (f *faker) bytes(n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(f.Uint32())
	}
	return b
}

func (f *faker) uuid() string {
	return uuid.Must(uuid.NewRandomFromReader(bytes.NewReader(f.bytes(16)))).String()
}

// mapKeys returns distinct keys.
func (f *faker) mapKeys(n int) []string {
	keys := []string{"source", "campaign", "channel", "locale", "experiment"}
	return keys[f.IntN(len(keys)-n+1):][:n]
}
