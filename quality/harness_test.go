package quality_test

import (
	"encoding/json"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/quality"
)

var epoch = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

// pod is a profiler with a clock of its own, and what it has published.
type pod struct {
	*quality.Profiler
	t      *testing.T
	now    time.Time
	hidden []string

	mu        sync.Mutex
	published []quality.Part

	tally   quality.Tally
	decoder descriptor.Decoder
	source  *descriptor.Source
	plans   map[[2]any]*quality.Plan
	offset  int64
}

// newPod reads schemaless JSON until it is given a schema.
func newPod(t *testing.T, config quality.Config) *pod {
	p := &pod{t: t, now: epoch.Add(time.Minute), plans: map[[2]any]*quality.Plan{}}
	config.Now = func() time.Time { return p.now }
	config.Publish = func(part quality.Part) {
		p.mu.Lock()
		p.published = append(p.published, part)
		p.mu.Unlock()
		p.absorb(part) // as the hub echoes it
	}
	p.Profiler = quality.NewProfiler(config)
	p.source = open(t, descriptor.Config{Format: descriptor.JSON})
	return p
}

func open(t *testing.T, config descriptor.Config) *descriptor.Source {
	t.Helper()
	source, err := descriptor.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func (p *pod) useSchema(format descriptor.Format, text string) *pod {
	p.source = open(p.t, descriptor.Config{Format: format, Location: &descriptor.Location{Text: text}})
	return p
}

type message struct {
	topic     string
	partition int32
	offset    int64
	at        time.Time
	value     string
	failed    []int
}

func (p *pod) read(messages ...message) {
	for _, m := range messages {
		record := &descriptor.Record{Offset: m.offset, Timestamp: m.at.UnixMilli(), Value: append([]byte{}, m.value...)}
		p.decoder.Begin(p.source, descriptor.Origin{Topic: m.topic})
		schema, err := p.decoder.Decode(p.t.Context(), record)
		if err != nil {
			p.t.Fatal(err)
		}
		key := [2]any{m.topic, schema}
		if p.plans[key] == nil {
			p.plans[key] = p.Plan(m.topic, schema.Type(), func(path string) bool { return slices.Contains(p.hidden, path) })
		}
		p.tally.Add(p.plans[key], p.decoder.Values(), m.partition, record, m.failed)
	}
	p.tally.Flush()
}

// readAt reads values as the next of one partition.
func (p *pod) readAt(at time.Time, values ...string) {
	messages := make([]message, len(values))
	for i, value := range values {
		messages[i] = message{topic: "events", offset: p.offset, at: at, value: value}
		p.offset++
	}
	p.read(messages...)
}

func (p *pod) absorb(parts ...quality.Part) {
	for _, part := range parts {
		if err := p.Absorb(part.State); err != nil {
			p.t.Error(err)
		}
	}
}

func (p *pod) parts() []quality.Part {
	p.PublishAll()
	return p.published
}

func (p *pod) windows() []quality.Profile {
	profiles, _ := p.Profiles(quality.Query{})
	return profiles
}

func (p *pod) total() quality.Profile {
	profiles, _ := p.Profiles(quality.Query{Total: true})
	return profiles[0]
}

func columnOf(t *testing.T, columns []quality.Column, name string) quality.Column {
	t.Helper()
	at := slices.IndexFunc(columns, func(c quality.Column) bool { return c.Name == name })
	if at < 0 {
		t.Fatalf("no column %s in %+v", name, columns)
	}
	return columns[at]
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func expectJSON(t *testing.T, got any, want string) {
	t.Helper()
	if text := asJSON(t, got); text != want {
		t.Errorf(" got %s\nwant %s", text, want)
	}
}
