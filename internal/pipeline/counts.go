package pipeline

import (
	"cmp"
	"slices"
	"sync"
)

// OutputCounts says what became of a topic's records at one output. Apart from Bytes, and from Unmapped,
// which is a part of Written, they add up to the records consumed. An output that unnests counts each row that is written or bad.
type OutputCounts struct {
	Written     int64 `json:"written"`
	DeadLetters int64 `json:"dead_letters"`
	Filtered    int64 `json:"filtered"`
	Tombstones  int64 `json:"tombstones"`
	// Visible counts the records of a replay whose rows an earlier owner had published.
	Visible  int64 `json:"already_visible"`
	InFlight int64 `json:"in_flight"`
	// HandedBack counts the records that were given up, to be read again.
	HandedBack int64 `json:"handed_back"`
	// Unmapped counts the rows of records with data that had no column.
	Unmapped int64 `json:"unmapped"`
	// Bytes is the size of the rows that Written counts.
	Bytes int64 `json:"bytes_written"`
}

func (c *OutputCounts) add(delta OutputCounts) {
	c.Written += delta.Written
	c.DeadLetters += delta.DeadLetters
	c.Filtered += delta.Filtered
	c.Tombstones += delta.Tombstones
	c.Visible += delta.Visible
	c.InFlight += delta.InFlight
	c.HandedBack += delta.HandedBack
	c.Unmapped += delta.Unmapped
	c.Bytes += delta.Bytes
}

// topicCounts change together under one lock, once a batch, so that every reading of them adds up.
type topicCounts struct {
	topic string

	mu             sync.Mutex
	consumed, lost int64
	outputs        []OutputCounts
}

func (p *Pipeline) countsOf(topic string) *topicCounts {
	known, found := p.counts.Load(topic)
	if !found {
		known, _ = p.counts.LoadOrStore(topic, &topicCounts{topic: topic, outputs: make([]OutputCounts, len(p.pools))})
	}
	return known.(*topicCounts)
}

func (c *topicCounts) consume(records int64, deltas []OutputCounts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.consumed += records
	for i, delta := range deltas {
		c.outputs[i].add(delta)
	}
}

func (c *topicCounts) settle(output int32, delta OutputCounts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outputs[output].add(delta)
}

func (c *topicCounts) lose(records int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lost += records
}

func (p *Pipeline) topicStatuses() []TopicStatus {
	statuses := []TopicStatus{}
	for _, known := range p.counts.Range {
		c := known.(*topicCounts)
		c.mu.Lock()
		status := TopicStatus{Topic: c.topic, Consumed: c.consumed, Lost: c.lost, Outputs: []OutputStatus{}}
		for i, counts := range c.outputs {
			status.Outputs = append(status.Outputs, OutputStatus{p.definition.Outputs[i].Name, counts})
		}
		c.mu.Unlock()
		statuses = append(statuses, status)
	}
	slices.SortFunc(statuses, func(a, b TopicStatus) int { return cmp.Compare(a.Topic, b.Topic) })
	return statuses
}
