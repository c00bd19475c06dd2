package results

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/support/budget"
)

// Why a message is skipped.
const (
	foreign   = "foreign"
	broken    = "broken"
	newer     = "newer-format"
	elsewhere = "other-config"
)

const (
	// mostUnechoed bounds the keys that are remembered while a topic can be written but not read.
	mostUnechoed = 20_000
	// mostUnjoined bounds the results that still lack parts.
	mostUnjoined = 64
	partOverhead = 32
)

// take shows the result that a message holds, or completes.
func (r *reader) take(h *Hub, message *kgo.Record) {
	at := slices.IndexFunc(message.Headers, func(header kgo.RecordHeader) bool { return header.Key == labelHeader })
	if at < 0 {
		r.skip(foreign, 1)
		return
	}
	var l label
	err := json.Unmarshal(message.Headers[at].Value, &l)
	source, known := h.sourceOf(l.Kind, l.Name)
	switch {
	case l.Format > format:
		r.skip(newer, 1)
	case err != nil || l.Format < 1 || l.Parts != 0 && (l.Part < 1 || l.Part > l.Parts):
		r.skip(broken, 1)
	case !known || l.Group != source.Group || !slices.Contains(source.Destinations, Destination(r.topic)):
		r.skip(elsewhere, 1)
	case l.Parts == 0:
		r.show(h, l, source, message, message.Value)
	default:
		before := r.parts.bytes
		whole, givenUp := r.parts.add(l, message.Value, h.config.Budget)
		// Only a profile is large enough to come in parts.
		h.config.Budget.Charge(budget.Profiles, int64(r.parts.bytes-before))
		r.skip(broken, givenUp)
		if whole != nil {
			r.show(h, l, source, message, whole)
		}
	}
}

func (r *reader) skip(reason string, messages int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.skipped[reason] += int64(messages)
}

func (r *reader) show(h *Hub, l label, source Source, message *kgo.Record, text []byte) {
	var d struct {
		Document
		State []byte `json:"state"`
	}
	err := json.Unmarshal(text, &d)
	key, _, _ := bytes.Cut(message.Key, []byte("/"))
	it := &item{Result: Result{ID: d.ID, Kind: d.Kind, Name: d.Name, Value: d.Value, State: d.State}, group: l.Group, emitted: d.Emitted, key: string(key)}
	if err != nil || d.Kind != l.Kind || d.Name != l.Name || d.Emitted.IsZero() || it.check() != nil {
		r.skip(broken, max(l.Parts, 1))
		return
	}
	if it.Time, err = time.Parse(time.RFC3339Nano, d.Time); err != nil {
		it.Time = time.UnixMilli(d.Tmst).UTC() // a year that RFC 3339 cannot spell
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.isNews(it) {
		h.show(it, source, time.Now())
		h.makeRoom()
	}
}

// isNews reports whether to show a result that was read back. It is false for this process's own result,
// and for any that this process's result will replace once it reaches the topic. So every pod ends up
// showing the last one in the topic, and none goes back to an older one.
func (r *reader) isNews(it *item) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.read++
	own, awaited := r.unechoed[it.key]
	if own == it.emitted.UnixMicro() {
		delete(r.unechoed, it.key)
	}
	return !awaited
}

// expect notes a result that is on its way to the topic. A nil reader expects nothing.
func (r *reader) expect(it *item) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.unechoed) >= mostUnechoed {
		clear(r.unechoed)
	}
	r.unechoed[it.key] = it.emitted.UnixMicro()
}

// cancel undoes expect.
func (r *reader) cancel(it *item) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unechoed[it.key] == it.emitted.UnixMicro() {
		delete(r.unechoed, it.key)
	}
}

// assembler joins the parts of large results. Some results never become whole, because
// their writer died, or retention or compaction removed a part.
type assembler struct {
	unjoined []*unjoined
	bytes    int
}

type unjoined struct {
	copy  string
	parts map[int][]byte
	count int
	bytes int
}

// add returns the document that a part completes, and how many messages it gave up for room.
func (a *assembler) add(l label, part []byte, b *budget.Budget) (whole []byte, givenUp int) {
	at := slices.IndexFunc(a.unjoined, func(u *unjoined) bool { return u.copy == l.Copy && u.count == l.Parts })
	if at < 0 {
		at = len(a.unjoined)
		a.unjoined = append(a.unjoined, &unjoined{copy: l.Copy, count: l.Parts, parts: map[int][]byte{}})
	}
	u := a.unjoined[at]
	if _, repeated := u.parts[l.Part]; !repeated {
		u.parts[l.Part] = slices.Clone(part) // so as not to hold the whole fetch
		u.bytes = u.bytes + len(part) + partOverhead
		a.bytes = a.bytes + len(part) + partOverhead
	}
	if len(u.parts) == u.count {
		whole = make([]byte, 0, u.bytes)
		for i := range u.count {
			whole = append(whole, u.parts[i+1]...)
		}
		a.remove(at)
	}
	// There is room for the largest profile that the budget can hold, in base64.
	room := min(b.Share(budget.Profiles), largestResult) * 3 / 2
	for len(a.unjoined) > mostUnjoined || int64(a.bytes) > room {
		givenUp += len(a.unjoined[0].parts)
		a.remove(0)
	}
	return whole, givenUp
}

func (a *assembler) remove(at int) {
	a.bytes -= a.unjoined[at].bytes
	a.unjoined = slices.Delete(a.unjoined, at, at+1)
}
