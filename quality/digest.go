package quality

import (
	"cmp"
	"math"
	"slices"
	"unsafe"

	"github.com/DataDog/sketches-go/ddsketch"
)

const (
	maxGroups, minGroups = 50, 3
	// maxGroupColumns bounds the groups times their columns, so that a part fits in a Kafka record.
	maxGroupColumns = 2500
	// maxSample is how many failing records a window remembers for each rule.
	maxSample = 10
)

// digest holds all the statistics of some records. Digests can be merged in any order.
type digest struct {
	table
	untimed int64
	// delay is in milliseconds.
	delay *ddsketch.DDSketch
	named []*sketches
	rules []ruleCount

	groupBy []string
	// groups holds the groups whose keys sort first, so that every process keeps the same ones. rest sums up the others.
	groups []group
	rest   table
}

type group struct {
	key string
	table
}

type ruleCount struct {
	name   string
	failed int64
	sample []Failure
}

// add counts failures, and returns the ones that it had room for in the sample.
func (r *ruleCount) add(failed int64, sample ...Failure) []Failure {
	sample = sample[:min(len(sample), maxSample-len(r.sample))]
	r.failed += failed
	r.sample = append(r.sample, sample...)
	return sample
}

func newDigest() *digest { return &digest{delay: newQuantiles()} }

func (d *digest) sketchesOf(path string) *sketches {
	at := slices.IndexFunc(d.named, func(s *sketches) bool { return s.path == path })
	if at < 0 {
		at = len(d.named)
		d.named = append(d.named, &sketches{path: path})
	}
	return d.named[at]
}

func (d *digest) rule(name string) *ruleCount {
	at := slices.IndexFunc(d.rules, func(r ruleCount) bool { return r.name == name })
	if at < 0 {
		at = len(d.rules)
		d.rules = append(d.rules, ruleCount{name: name})
	}
	return &d.rules[at]
}

func (d *digest) addFigures(shape *shape, s *figures) {
	columns := table{records: s.records, columns: s.unpacked}
	d.table.merge(&columns)
	d.untimed += s.untimed
	for _, run := range s.delays {
		_ = d.delay.AddWithCount(math.Float64frombits(uint64(run.bucket)<<delayShift), float64(run.count)) // it takes any int64
	}
	for i, named := range shape.named {
		into := d.sketchesOf(named.path)
		into.want(named.distinct, named.top, named.quantiles)
		into.add(&s.picked[i])
	}
	if len(s.group) > 0 {
		d.groupBy = shape.grouping
		d.addGroup(string(s.group), &columns)
	}
}

func (d *digest) addGroup(key string, columns *table) {
	room := min(max(maxGroupColumns/max(len(d.columns), 1), minGroups), maxGroups)
	if d.rest.records > 0 {
		room = min(room, len(d.groups))
	}
	at, found := slices.BinarySearchFunc(d.groups, key, func(g group, key string) int { return cmp.Compare(g.key, key) })
	switch {
	case found:
		d.groups[at].merge(columns)
	case at >= room:
		d.rest.merge(columns)
	default:
		d.groups = slices.Insert(d.groups, at, group{key: key})
		d.groups[at].merge(columns)
	}
	for len(d.groups) > room {
		d.rest.merge(&d.groups[room].table)
		d.groups = slices.Delete(d.groups, room, room+1)
	}
}

func (d *digest) merge(other *digest) {
	d.table.merge(&other.table)
	d.untimed += other.untimed
	_ = d.delay.MergeWith(other.delay) // as in sketches.merge
	for _, named := range other.named {
		d.sketchesOf(named.path).merge(named)
	}
	for _, r := range other.rules {
		d.rule(r.name).add(r.failed, r.sample...)
	}
	for i := range other.groups {
		d.addGroup(other.groups[i].key, &other.groups[i].table)
	}
	d.rest.merge(&other.rest)
}

// conceal strips hidden columns down to their counts. Call it before a digest is shown or published.
func (d *digest) conceal(hidden func(path string) bool) {
	if slices.ContainsFunc(d.groupBy, hidden) {
		d.groupBy = nil
		d.groups = nil
		d.rest = table{}
	}
	d.named = slices.DeleteFunc(d.named, func(s *sketches) bool { return hidden(s.path) })
	tables := []*table{&d.table, &d.rest}
	for i := range d.groups {
		tables = append(tables, &d.groups[i].table)
	}
	for _, t := range tables {
		for i := range t.columns {
			if hidden(t.columns[i].path) {
				t.columns[i].hide()
			}
		}
	}
}

// bytes estimates the digest's memory, on the high side.
func (d *digest) bytes() int64 {
	n := quantileBytes + d.table.bytes() + d.rest.bytes() + int64(len(d.rules))*maxSample*int64(unsafe.Sizeof(Failure{}))*2
	for i := range d.groups {
		n += d.groups[i].bytes() + int64(len(d.groups[i].key))
	}
	for _, named := range d.named {
		n += named.bytes()
	}
	return n
}

func (t *table) bytes() int64 {
	const pathBytes, entryBytes = 32, 48
	return int64(cap(t.columns))*int64(unsafe.Sizeof(column{})+pathBytes) + int64(len(t.byPath))*entryBytes
}
