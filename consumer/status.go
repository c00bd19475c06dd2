package consumer

import (
	"cmp"
	"slices"
	"time"
)

// Status is a consumer's state at one moment.
type Status struct {
	// Ready means that the consumer is in its group, or has no topic to join for, and is not shutting down.
	Ready bool
	// Wedged means that the poll loop has stopped running. An outage of Kafka or of a destination does not cause that.
	Wedged     bool
	Partitions []PartitionStatus
	Troubles   []Trouble
	// BufferedBytes counts the records and rows that are queued or in flight.
	BufferedBytes int64
}

// PartitionStatus is the state of an assigned partition. An offset that is not known yet is -1.
type PartitionStatus struct {
	Topic     string
	Partition int32
	// Every record below Finished is finished. Kafka holds Committed. End is the last stable offset.
	Finished, Committed, End int64
	// Oldest is the time of the first record that is not finished, or zero when caught
	// up. For a record that is not fetched yet it is an estimate.
	Oldest time.Time
}

// Lag counts the offsets that are not finished.
func (p PartitionStatus) Lag() int64 {
	if p.Finished < 0 {
		return 0
	}
	return max(p.End-p.Finished, 0)
}

// Trouble is something that is failing now, and being retried.
type Trouble struct {
	// Topic is empty, and Partition is -1, where it concerns no single one.
	Topic     string
	Partition int32
	Err       error
	Since     time.Time
}

// concern is the key of a Trouble: an activity, perhaps for one topic or partition.
type concern struct {
	activity  string
	topic     string
	partition int32
}

func wholly(activity string) concern { return concern{activity: activity, partition: -1} }

// report records how an activity went. A nil err clears its trouble.
func (c *Consumer) report(about concern, err error) {
	c.mu.Lock()
	if err == nil {
		delete(c.troubles, about)
		c.mu.Unlock()
		return
	}
	since := cmp.Or(c.troubles[about].Since, time.Now())
	c.troubles[about] = Trouble{Topic: about.topic, Partition: about.partition, Err: err, Since: since}
	c.mu.Unlock()
	c.config.OnEvent(Event{Kind: Failed, Topic: about.topic, Partition: about.partition, Err: err})
}

// Status returns the consumer's state. It may be called at any time, and does no I/O.
func (c *Consumer) Status() Status {
	status := Status{BufferedBytes: c.memory.queued.Load() + c.memory.inFlight.Load()}
	if s := c.session.Load(); s != nil {
		census := c.census.Load()
		status.Ready = s.ctx.Err() == nil && (s.joined.Load() || (census != nil && len(census.ends) == 0))
		status.Wedged = s.ctx.Err() == nil && time.Since(time.Unix(0, c.beat.Load())) > 5*time.Minute
		for _, p := range s.assigned() {
			status.Partitions = append(status.Partitions, p.status())
		}
	}
	c.mu.Lock()
	for _, trouble := range c.troubles {
		status.Troubles = append(status.Troubles, trouble)
	}
	c.mu.Unlock()
	slices.SortFunc(status.Partitions, func(a, b PartitionStatus) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	slices.SortFunc(status.Troubles, func(a, b Trouble) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), a.Since.Compare(b.Since))
	})
	return status
}

func (p *partition) status() PartitionStatus {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := PartitionStatus{Topic: p.topic, Partition: p.number, Finished: -1, Committed: -1, End: p.end}
	if p.ledger == nil {
		return status
	}
	progress := p.ledger.Progress()
	status.Finished = progress.Finished
	status.Committed = progress.Committed
	if p.takingOver { // until the log has been checked, the intent's end may not be in it
		status.Finished = min(status.Finished, p.next.Offset)
	}
	switch {
	case !progress.Oldest.IsZero():
		status.Oldest = progress.Oldest
	case len(p.queue) > 0:
		status.Oldest = p.queue[0].oldest()
	case status.Lag() > 0:
		status.Oldest = p.unreadSince
	}
	return status
}
