package quality

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"

	"github.com/weir/weir/internal/record/model"
)

// A state is a version, a header, a digest and a checksum.
const stateVersion = 1

var (
	errState      = errors.New("the state is damaged")
	errNewerState = errors.New("a later version of weir wrote the state; upgrade this one")
)

// header holds what can be read of a part without unpacking it.
type header struct {
	id, topic string
	// start and width are the window's, and newest is its latest event time, in milliseconds.
	start, width, newest int64
	// records only grows, so it also tells a part's versions apart.
	records int64
	policy  int64
	// timeField is the path that gave event times, or empty if none did.
	timeField string
	ranges    []offsetRange
	hidden    []string
}

func pack(h *header, d *digest) []byte {
	w := wire{data: append(make([]byte, 0, 256+64*len(d.columns)), stateVersion)}
	w.header(h)
	w.digest(d, true)
	return slices.Clone(binary.LittleEndian.AppendUint32(w.data, crc32.ChecksumIEEE(w.data)))
}

func readHeader(state []byte) (h header, rest wire, err error) {
	end := len(state) - crc32.Size
	if end >= 1 && state[0] > stateVersion {
		return h, rest, errNewerState
	}
	if end < 1 || state[0] != stateVersion || crc32.ChecksumIEEE(state[:end]) != binary.LittleEndian.Uint32(state[end:]) {
		return h, rest, errState
	}
	rest = wire{data: state[1:end], reading: true}
	rest.header(&h)
	if rest.broken {
		return h, rest, errState
	}
	return h, rest, nil
}

// unpack decodes a state's digest, or only its table. A state that cannot be decoded gives an empty digest.
func unpack(state []byte, whole bool) *digest {
	d := newDigest()
	_, w, err := readHeader(state)
	if err != nil {
		return d
	}
	w.digest(d, whole)
	if w.broken {
		return newDigest()
	}
	return d
}

func (w *wire) header(h *header) {
	w.text(&h.id)
	w.text(&h.topic)
	w.text(&h.timeField)
	w.integers(&h.start, &h.width, &h.newest, &h.records, &h.policy)
	each(w, &h.ranges, math.MaxInt32, func(s *offsetRange) {
		s.partition = int32(w.number(int(s.partition), math.MaxInt32))
		w.integers(&s.first, &s.last, &s.earliest, &s.latest)
	})
	each(w, &h.hidden, math.MaxInt32, w.text)
}

func (w *wire) digest(d *digest, whole bool) {
	w.table(&d.table)
	if !whole {
		return
	}
	w.integers(&d.untimed)
	w.quantiles(d.delay)
	each(w, &d.named, model.MaxColumns, func(s **sketches) {
		if w.reading {
			*s = new(sketches)
		}
		w.sketches(*s)
	})
	each(w, &d.rules, math.MaxInt32, func(r *ruleCount) {
		w.text(&r.name)
		w.integers(&r.failed)
		each(w, &r.sample, maxSample, func(f *Failure) {
			f.Partition = int32(w.number(int(f.Partition), math.MaxInt32))
			w.integers(&f.Offset)
		})
	})
	each(w, &d.groupBy, model.MaxColumns, w.text)
	each(w, &d.groups, maxGroups, func(g *group) {
		w.text(&g.key)
		if w.reading && !json.Valid([]byte(g.key)) {
			w.fail()
		}
		w.table(&g.table)
	})
	w.table(&d.rest)
}

func (w *wire) table(t *table) {
	w.integers(&t.records)
	each(w, &t.columns, model.MaxColumns, func(c *column) {
		if w.reading {
			c.summary = emptySummary
		}
		w.text(&c.path)
		c.kind = model.Kind(w.number(int(c.kind), int(model.List)))
		c.list = int32(w.number(int(c.list), len(c.path)+1))
		c.repeated = w.flag(c.repeated)
		c.hidden = w.flag(c.hidden)
		w.summary(&c.summary)
	})
}

func (w *wire) summary(s *summary) {
	w.integers(&s.count, &s.elements, &s.nonFinite, &s.moments.count, &s.texts)
	if s.texts > 0 {
		w.integers(&s.empties, &s.textBytes, &s.lengths.min, &s.lengths.max)
	}
	if s.moments.count == 0 {
		return
	}
	w.floats(&s.moments.base, &s.moments.offset, &s.moments.spread)
	if w.flag(!s.integers.isEmpty()) {
		w.integers(&s.integers.min, &s.integers.max)
	}
	if w.flag(!s.floats.isEmpty()) {
		w.floats(&s.floats.min, &s.floats.max)
	}
}

func (w *wire) sketches(s *sketches) {
	w.text(&s.path)
	s.want(w.flag(s.distinct != nil), w.flag(s.top != nil), w.flag(s.quantiles != nil))
	if s.quantiles != nil {
		w.quantiles(s.quantiles)
	}
	if s.distinct != nil && !w.reading {
		encoded, _ := s.distinct.MarshalBinary() // only a sketch that was never made fails
		w.bytes(encoded)
	} else if s.distinct != nil && s.distinct.UnmarshalBinary(w.bytes(nil)) != nil {
		w.fail()
	}
	if s.top != nil {
		entries := s.top.sorted()
		w.integers(&s.top.missed)
		each(w, &entries, 2*topCounters, func(entry *TopValue) {
			w.text(&entry.Value)
			w.integers(&entry.Count)
			if w.reading {
				s.top.counts[entry.Value] = new(entry.Count)
			}
		})
	}
}

func (w *wire) quantiles(sketch *ddsketch.DDSketch) {
	if !w.reading {
		var encoded []byte
		sketch.Encode(&encoded, true)
		w.bytes(encoded)
	} else if sketch.DecodeAndMergeWith(w.bytes(nil)) != nil {
		w.fail()
	}
}
