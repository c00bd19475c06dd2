package quality

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/DataDog/sketches-go/ddsketch"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// Profile describes the records of a topic whose event times are from Start up to End.
type Profile struct {
	Topic   string    `json:"topic"`
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
	Records int64     `json:"records"`
	// Untimed counts the records that had no usable event time, and were placed by their Kafka timestamp or their arrival.
	Untimed int64 `json:"untimed,omitempty"`
	// Overlap is the most records that may have been counted twice.
	Overlap int64 `json:"overlap,omitempty"`
	// Partial says that some records may be missing, for lack of memory or because a process was killed.
	Partial bool `json:"partial,omitempty"`
	// Settled says that the window is over, and has all but stopped growing.
	Settled bool      `json:"settled,omitempty"`
	Newest  time.Time `json:"newest_event"`
	// Delay is the time from a record's event to its arrival.
	Delay *Quantiles `json:"delay_seconds,omitempty"`
	// Expected has the range of each measure, if the Query asks for it.
	Expected []Drift `json:"expected,omitempty"`
	// Drift is nil until the window has settled and has enough history.
	Drift   []Drift  `json:"drift,omitzero"`
	Rules   []Rule   `json:"rules,omitempty"`
	Columns []Column `json:"columns"`
	Groups  []Group  `json:"groups,omitempty"`
	// Offsets is set only in a Part, which has counted all of the window's records in those ranges.
	Offsets []Offsets `json:"offsets,omitempty"`
}

// Column describes one field, at any depth. In a list, each element counts.
type Column struct {
	// Name is the field's dotted path.
	Name     string `json:"name"`
	Type     string `json:"type"`
	Repeated bool   `json:"repeated,omitempty"`
	// Hidden says that the column has only Count and Nulls.
	Hidden bool `json:"hidden,omitempty"`
	// Count counts values. Nulls counts the places without one: where the field or its parent is unset, or
	// where the record's schema lacks it.
	Count int64 `json:"count"`
	Nulls int64 `json:"nulls"`
	// Empties counts the strings and bytes of no length, in a column of any type.
	Empties int64 `json:"empties,omitempty"`
	// Min, Max and Mean are numbers, or text for times. Booleans count as 0 and 1.
	// They leave out NaN and the infinities, which NonFinite counts.
	Min  any `json:"min,omitempty"`
	Max  any `json:"max,omitempty"`
	Mean any `json:"mean,omitempty"`
	// Deviation is the sample's standard deviation, in seconds for times.
	Deviation *float64 `json:"deviation,omitempty"`
	NonFinite int64    `json:"non_finite,omitempty"`
	// Length stands in for the values of strings and bytes.
	Length *Length `json:"length,omitempty"`

	// The rest are only for columns that the Config names.
	Distinct *uint64    `json:"distinct,omitempty"`
	Top      []TopValue `json:"top,omitempty"`
	// TopError is the most that a count in Top is too low by.
	TopError  int64      `json:"top_error,omitempty"`
	Quantiles *Quantiles `json:"quantiles,omitempty"`
}

// Length describes the sizes in bytes of Count values.
type Length struct {
	Count int64   `json:"count"`
	Min   int64   `json:"min"`
	Max   int64   `json:"max"`
	Mean  float64 `json:"mean"`
}

// TopValue is one of a column's commonest values, as text.
type TopValue struct {
	Value string `json:"value"`
	Count int64  `json:"count"`
}

// Quantiles are each within about 1% of the value of that rank.
type Quantiles struct {
	P1  float64 `json:"p1"`
	P25 float64 `json:"p25"`
	P50 float64 `json:"p50"`
	P75 float64 `json:"p75"`
	P95 float64 `json:"p95"`
	P99 float64 `json:"p99"`
}

// Group describes the records that agree in the columns of Config.GroupBy.
type Group struct {
	// Key is a JSON object of their values, or nil for all the groups past the cap together.
	Key     json.RawMessage `json:"key"`
	Records int64           `json:"records"`
	Columns []Column        `json:"columns"`
}

// Rule counts the records that failed a rule, and says where some of them are.
type Rule struct {
	Name   string    `json:"name"`
	Failed int64     `json:"failed"`
	Sample []Failure `json:"sample,omitempty"`
}

// Failure locates a record that failed a rule. Inside a Rule it leaves out the rule's name.
type Failure struct {
	Rule      string `json:"rule,omitempty"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Offsets are those of a partition from First to Last.
type Offsets struct {
	Partition int32 `json:"partition"`
	First     int64 `json:"first"`
	Last      int64 `json:"last"`
}

func (d *digest) describe(topic string, start, end, newest int64) Profile {
	p := Profile{
		Topic: topic, Start: time.UnixMilli(start).UTC(), End: time.UnixMilli(end).UTC(), Newest: time.UnixMilli(newest).UTC(),
		Records: d.records, Untimed: d.untimed, Delay: delaySeconds(d.delay), Columns: d.table.describe(),
	}
	for _, named := range d.named {
		if at := slices.IndexFunc(p.Columns, func(c Column) bool { return c.Name == named.path }); at >= 0 && !p.Columns[at].Hidden {
			named.describe(&p.Columns[at], &d.columns[at].summary)
		}
	}
	for _, r := range d.rules {
		slices.SortFunc(r.sample, func(a, b Failure) int {
			return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
		})
		p.Rules = append(p.Rules, Rule{r.name, r.failed, r.sample})
	}
	grouped := d.rest.records
	for i := range d.groups {
		g := &d.groups[i]
		p.Groups = append(p.Groups, Group{json.RawMessage(g.key), g.records, g.describe()})
		grouped += g.records
	}
	if d.rest.records > 0 {
		p.Groups = append(p.Groups, Group{nil, d.rest.records, d.rest.describe()})
	}
	if grouped != d.records { // some part was made without groups
		p.Groups = nil
	}
	return p
}

func (t *table) describe() []Column {
	columns := make([]Column, len(t.columns))
	for i := range t.columns {
		c := &t.columns[i]
		described := Column{
			Name: c.path, Type: c.kind.String(), Repeated: c.repeated, Hidden: c.hidden,
			Count: c.count, Nulls: max(t.places(&c.label)-c.count, 0), Empties: c.empties, NonFinite: c.nonFinite,
		}
		if c.texts > 0 {
			described.Length = &Length{c.texts, c.lengths.min, c.lengths.max, float64(c.textBytes) / float64(c.texts)}
		}
		if c.moments.count > 0 {
			c.describeNumbers(&described)
		}
		columns[i] = described
	}
	return columns
}

func (c *column) describeNumbers(into *Column) {
	integers := c.integers
	floats := c.floats
	deviation := math.Sqrt(c.moments.variance())
	if isTime(c.kind) && floats.isEmpty() {
		middle := min(max(int64(c.moments.base)+int64(math.Round(c.moments.offset)), integers.min), integers.max)
		into.Min = timeText(c.kind, integers.min)
		into.Max = timeText(c.kind, integers.max)
		into.Mean = timeText(c.kind, middle)
		deviation /= model.MicrosPerSecond
	} else {
		into.Min = integers.min
		into.Max = integers.max
		if integers.isEmpty() || floats.min < float64(integers.min) {
			into.Min = floats.min
		}
		if integers.isEmpty() || floats.max > float64(integers.max) {
			into.Max = floats.max
		}
		if mean := c.moments.mean(); isFinite(mean) { // or the sums overflowed
			into.Mean = mean
		}
	}
	if isFinite(deviation) {
		into.Deviation = &deviation
	}
}

func timeText(kind model.Kind, micros int64) string {
	if kind == model.Date {
		micros, _ = model.FloorDiv(micros, model.MicrosPerDay)
	}
	return string(new(tape.Tape).AppendText(nil, tape.Signed(kind, micros)))
}

func (s *sketches) describe(into *Column, values *summary) {
	if s.distinct != nil {
		into.Distinct = new(min(s.distinct.Estimate(), uint64(values.count)))
	}
	if s.top != nil {
		top := s.top.sorted()
		into.Top = top[:min(len(top), topShown)]
		into.TopError = s.top.missed
	}
	if s.quantiles != nil && values.moments.count > 0 {
		lowest := min(values.floats.min, float64(values.integers.min))
		highest := max(values.floats.max, float64(values.integers.max))
		into.Quantiles = quantilesOf(s.quantiles, func(value float64) float64 { return min(max(value, lowest), highest) })
	}
}

func delaySeconds(millis *ddsketch.DDSketch) *Quantiles {
	return quantilesOf(millis, func(value float64) float64 { return math.Round(value) / 1000 })
}

func quantilesOf(sketch *ddsketch.DDSketch, adjust func(float64) float64) *Quantiles {
	v, err := sketch.GetValuesAtQuantiles([]float64{0.01, 0.25, 0.5, 0.75, 0.95, 0.99})
	if err != nil { // it is empty
		return nil
	}
	return &Quantiles{adjust(v[0]), adjust(v[1]), adjust(v[2]), adjust(v[3]), adjust(v[4]), adjust(v[5])}
}
