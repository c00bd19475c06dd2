package pipeline

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
)

// lettersOutput stands for the dead letters' destination wherever an output is named.
const lettersOutput = "(dead letters)"

// State sums a pipeline up.
type State string

// The states, from best to worst.
const (
	Running  State = "running"
	Paused   State = "paused"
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
	LagRecords    int64                  `json:"lag_records"`
	LagSeconds    float64                `json:"lag_seconds"`
	BufferedBytes int64                  `json:"buffered_bytes"`
	Outputs       []string               `json:"outputs"`
	Targets       []convert.TargetStatus `json:"targets,omitempty"`
	Troubles      []Trouble              `json:"troubles"`
	Topics        []TopicStatus          `json:"topics"`
	Partitions    []PartitionStatus      `json:"partitions"`
	Errors        []ErrorCount           `json:"errors"`
	// LoadSeconds is the interval of a pipeline that uses load jobs, and LoadJobs counts those.
	LoadSeconds float64    `json:"load_seconds,omitempty"`
	LoadJobs    []LoadJobs `json:"load_jobs,omitempty"`
	// Conflicts counts the records whose schema did not fit an output, with an example.
	Conflicts []BadRecords `json:"conflicts,omitempty"`
	// Paths names those that are widened, rescued or dropped.
	Paths []DivertedPath `json:"paths,omitempty"`
	// Unevaluated lists the constraints that are not checked.
	Unevaluated []convert.Unevaluated `json:"unevaluated_rules,omitempty"`
}

// Unevaluated lists the constraints that are not checked, of the schemas that records have had.
func (p *Pipeline) Unevaluated() []convert.Unevaluated { return p.converter.Unevaluated() }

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
	OutputCounts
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

// LagKnown reports whether the partition has a position and an end to compare.
func (p PartitionStatus) LagKnown() bool { return p.Position >= 0 && p.End >= 0 }

// MarshalJSON has null for a lag that is not known.
func (p PartitionStatus) MarshalJSON() ([]byte, error) {
	type plain PartitionStatus
	if p.LagKnown() {
		return json.Marshal(plain(p))
	}
	return json.Marshal(struct {
		plain
		LagRecords *int64   `json:"lag_records"`
		LagSeconds *float64 `json:"lag_seconds"`
	}{plain: plain(p)})
}

// StatusWith joins the pipeline's status with that of the consumer which feeds it. It does no I/O.
func (p *Pipeline) StatusWith(consuming consumer.Status) Status {
	status := Status{
		Name: p.definition.Name(), Group: p.definition.Config.Group, State: Running, Ready: consuming.Ready, Wedged: consuming.Wedged,
		BufferedBytes: consuming.BufferedBytes, Topics: p.topicStatuses(), Errors: p.journal.errorCounts(),
		Targets: p.converter.Targets(), Outputs: []string{}, Troubles: []Trouble{}, Partitions: []PartitionStatus{},
	}
	status.Conflicts = slices.DeleteFunc(p.BadRecords(), func(bad BadRecords) bool { return bad.ID != fault.SchemaConflict })
	status.Unevaluated = p.Unevaluated()
	status.Paths = p.journal.divertedPaths()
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
		output, table := convert.Culprit(trouble.Err)
		status.addTrouble(Trouble{Output: output, Table: table, Topic: trouble.Topic}, trouble.Partition, trouble.Err, trouble.Since)
	}
	for i, o := range p.definition.Outputs {
		status.Outputs = append(status.Outputs, o.Name)
		for _, trouble := range p.pools[i].Troubles() {
			status.addTrouble(Trouble{Output: o.Name, Table: tableAt(trouble.To)}, -1, trouble.Err, trouble.Since)
		}
	}
	status.LoadJobs = p.jobs.list()
	if jobs := p.definition.Config.Load; jobs != nil && p.loads != nil {
		status.LoadSeconds = jobs.Every.Seconds()
		for _, trouble := range p.loads.Troubles() {
			status.addTrouble(Trouble{Table: trouble.Table.String()}, -1, trouble.Err, trouble.Since)
		}
	}
	for _, trouble := range p.letterPool.Troubles() {
		about := Trouble{Output: lettersOutput}
		if p.definition.Config.DeadLetters.Table != "" {
			about.Table = p.options.Letters.Name()
		}
		status.addTrouble(about, -1, trouble.Err, trouble.Since)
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
