package pipeline

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/fault"
)

// lettersOutput stands for the dead letters' destination wherever an output is named.
const lettersOutput = "(dead letters)"

// State sums a pipeline up.
type State string

// The states, from best to worst.
const (
	Running  State = "running"
	Starting State = "starting"
	Retrying State = "retrying"
	Held     State = "held"
)

// Status is what a pipeline is doing in this process.
type Status struct {
	Name   string `json:"name"`
	Group  string `json:"group"`
	State  State  `json:"state"`
	Ready  bool   `json:"ready"`
	Wedged bool   `json:"-"`
	// LagRecords is the partitions' sum, and LagSeconds their highest.
	LagRecords    int64             `json:"lag_records"`
	LagSeconds    float64           `json:"lag_seconds"`
	BufferedBytes int64             `json:"buffered_bytes"`
	Outputs       []string          `json:"outputs"`
	Targets       []TargetStatus    `json:"targets,omitempty"`
	Troubles      []Trouble         `json:"troubles"`
	Topics        []TopicStatus     `json:"topics"`
	Partitions    []PartitionStatus `json:"partitions"`
	Errors        []ErrorCount      `json:"errors"`
}

// Trouble is something that is failing now, and where.
type Trouble struct {
	fault.Trouble
	Output     string  `json:"output,omitempty"`
	Table      string  `json:"table,omitempty"`
	Topic      string  `json:"topic,omitempty"`
	Partitions []int32 `json:"partitions,omitempty"`
}

func (t Trouble) Error() string {
	if t.Remedy == "" {
		return t.Cause
	}
	return t.Cause + "; " + t.Remedy
}

// TopicStatus counts a topic's records since the process began.
type TopicStatus struct {
	Topic    string         `json:"topic"`
	Consumed int64          `json:"consumed"`
	Lost     int64          `json:"lost"`
	Outputs  []OutputStatus `json:"outputs"`
}

// OutputStatus says what became of them at one output.
type OutputStatus struct {
	Output string `json:"output"`
	outputCounts
}

// PartitionStatus is an assigned partition. An offset that is not known yet is -1.
type PartitionStatus struct {
	Topic      string  `json:"topic"`
	Partition  int32   `json:"partition"`
	Committed  int64   `json:"committed"`
	End        int64   `json:"end"`
	LagRecords int64   `json:"lag_records"`
	LagSeconds float64 `json:"lag_seconds"`
	// Position is the first offset that is not delivered.
	Position int64 `json:"position"`
}

// Status does no I/O.
func (p *Pipeline) Status() Status {
	consuming := p.consumer.Status()
	status := Status{
		Name: p.config.Name, Group: p.config.Group, State: Running, Ready: consuming.Ready, Wedged: consuming.Wedged,
		BufferedBytes: consuming.BufferedBytes, Topics: p.topicStatuses(), Errors: p.journal.errorCounts(),
		Outputs: []string{}, Troubles: []Trouble{}, Partitions: []PartitionStatus{},
	}
	for _, partition := range consuming.Partitions {
		described := PartitionStatus{Topic: partition.Topic, Partition: partition.Partition, Committed: partition.Committed, End: partition.End, LagRecords: partition.Lag(), Position: partition.Finished}
		if !partition.Oldest.IsZero() {
			described.LagSeconds = max(time.Since(partition.Oldest).Seconds(), 0)
		}
		status.Partitions = append(status.Partitions, described)
		status.LagRecords += described.LagRecords
		status.LagSeconds = max(status.LagSeconds, described.LagSeconds)
	}
	for _, trouble := range consuming.Troubles {
		status.addTrouble(Trouble{Output: outputNameOf(trouble.Err), Table: tableOf(trouble.Err), Topic: trouble.Topic}, trouble.Partition, trouble.Err, trouble.Since)
	}
	for _, o := range p.outputs {
		status.Outputs = append(status.Outputs, o.name)
		if o.slice != nil {
			status.Targets = append(status.Targets, o.targetStatus())
		}
		for _, trouble := range o.pool.Troubles() {
			status.addTrouble(Trouble{Output: o.name, Table: tableAt(trouble.To)}, -1, trouble.Err, trouble.Since)
		}
	}
	for _, trouble := range p.letterPool.Troubles() {
		status.addTrouble(Trouble{Output: lettersOutput, Table: p.lettersTable()}, -1, trouble.Err, trouble.Since)
	}
	if status.State == Running && !status.Ready {
		status.State = Starting
	}
	return status
}

// addTrouble merges the partitions that have the same trouble.
func (s *Status) addTrouble(t Trouble, partition int32, err error, since time.Time) {
	t.Trouble = fault.TroubleOf(err, since)
	if t.Held {
		s.State = Held
	} else if s.State != Held {
		s.State = Retrying
	}
	at := slices.IndexFunc(s.Troubles, func(other Trouble) bool {
		return other.Output == t.Output && other.Topic == t.Topic && other.Table == t.Table && other.Cause == t.Cause
	})
	if at < 0 {
		at = len(s.Troubles)
		s.Troubles = append(s.Troubles, t)
	}
	merged := &s.Troubles[at]
	if t.Since.Before(merged.Since) {
		merged.Since = t.Since
	}
	if partition >= 0 {
		merged.Partitions = append(merged.Partitions, partition)
	}
}

func (p *Pipeline) topicStatuses() []TopicStatus {
	p.mu.RLock()
	topics := slices.SortedFunc(maps.Values(p.topics), func(a, b *topic) int { return cmp.Compare(a.name, b.name) })
	p.mu.RUnlock()
	statuses := []TopicStatus{}
	for _, t := range topics {
		consumed, lost, outputs := t.read()
		status := TopicStatus{Topic: t.name, Consumed: consumed, Lost: lost, Outputs: []OutputStatus{}}
		for i, counts := range outputs {
			status.Outputs = append(status.Outputs, OutputStatus{p.outputs[i].name, counts})
		}
		statuses = append(statuses, status)
	}
	return statuses
}
