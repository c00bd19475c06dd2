package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/fault"
)

const keptSchemaChanges, keptStepsOfChange = 50, 20

// SchemaChange is what this process did to a table, or the version of a subject that it took up.
type SchemaChange struct {
	Time   time.Time `json:"time"`
	Output string    `json:"output"`
	// Target is the table or the subject.
	Target string   `json:"target"`
	Steps  []string `json:"steps"`
}

// BadRecords counts those with one reason at one output. Output is empty in a pipeline that has none.
type BadRecords struct {
	Output string    `json:"output,omitempty"`
	ID     fault.ID  `json:"error"`
	Count  int64     `json:"count"`
	Last   time.Time `json:"last"`
	// Example is the last that was logged, so it quotes no value.
	Example BadRecord `json:"example,omitzero"`
}

// BadRecord says where one is, and what is wrong with it.
type BadRecord struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Reason    string `json:"reason"`
}

func (j *journal) schemaChanged(output, target string, steps ...string) {
	if more := len(steps) - keptStepsOfChange; more > 0 {
		steps = append(slices.Clone(steps[:keptStepsOfChange]), fmt.Sprintf("and %d more", more))
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.changes = slices.Insert(j.changes[:min(len(j.changes), keptSchemaChanges-1)], 0, SchemaChange{time.Now(), output, target, steps})
}

// noteBad takes the zero BadRecord to keep the example that it has.
func (j *journal) noteBad(output string, id fault.ID, example BadRecord) {
	j.mu.Lock()
	defer j.mu.Unlock()
	at := slices.IndexFunc(j.bad, func(b BadRecords) bool { return b.Output == output && b.ID == id })
	if at < 0 {
		at = len(j.bad)
		j.bad = append(j.bad, BadRecords{Output: output, ID: id})
	}
	b := &j.bad[at]
	b.Count++
	b.Last = time.Now()
	b.Example = cmp.Or(example, b.Example)
}

// SchemaChanges returns the last few, newest first.
func (p *Pipeline) SchemaChanges() []SchemaChange {
	p.journal.mu.Lock()
	defer p.journal.mu.Unlock()
	return append([]SchemaChange{}, p.journal.changes...)
}

// BadRecords returns the commonest reason first.
func (p *Pipeline) BadRecords() []BadRecords {
	p.journal.mu.Lock()
	defer p.journal.mu.Unlock()
	bad := append([]BadRecords{}, p.journal.bad...)
	slices.SortStableFunc(bad, func(a, b BadRecords) int { return cmp.Compare(b.Count, a.Count) })
	return bad
}
