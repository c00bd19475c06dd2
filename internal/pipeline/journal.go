package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/sink/load"
	"github.com/weir/weir/internal/sink/table"
	"github.com/weir/weir/internal/support/logging"
)

// journal is the one place where what happens is both logged and counted. It observes the pipeline's converter.
type journal struct {
	log     *zap.Logger
	repeats logging.Repeats[repeatKey]
	// brief is set in a drain, where a line for each partition would bury the result.
	brief bool

	mu      sync.Mutex
	errors  map[ErrorKind]int64
	changes []SchemaChange
	bad     []BadRecords
	paths   []DivertedPath
}

type repeatKey struct {
	message, output, topic string
	id                     fault.ID
}

// ErrorKind is what errors are counted by. Output is empty where they concern no single one.
type ErrorKind struct {
	Output string   `json:"output,omitempty"`
	Class  string   `json:"class"`
	ID     fault.ID `json:"error"`
}

// ErrorCount counts errors, each retry included.
type ErrorCount struct {
	ErrorKind
	Count int64 `json:"count"`
}

func newJournal(log *zap.Logger, brief bool) *journal {
	return &journal{log: log, brief: brief, errors: map[ErrorKind]int64{{Class: fault.Passing.String(), ID: fault.Unavailable}: 0}}
}

func (j *journal) count(output string, classed *fault.Error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.errors[ErrorKind{output, classed.Class.String(), classed.ID}]++
}

func (j *journal) errorCounts() []ErrorCount {
	j.mu.Lock()
	defer j.mu.Unlock()
	var counts []ErrorCount
	for kind, count := range j.errors {
		counts = append(counts, ErrorCount{kind, count})
	}
	slices.SortFunc(counts, func(a, b ErrorCount) int {
		return cmp.Or(cmp.Compare(a.Output, b.Output), cmp.Compare(a.Class, b.Class), cmp.Compare(a.ID, b.ID))
	})
	return counts
}

// due returns the fields that a repeated message starts with, or false to leave it out.
func (j *journal) due(key repeatKey) ([]zap.Field, bool) {
	heldBack, due := j.repeats.Due(key)
	if !due {
		return nil, false
	}
	var fields []zap.Field
	for _, field := range [][2]string{{"output", key.output}, {"topic", key.topic}, {"error_id", string(key.id)}} {
		if field[1] != "" {
			fields = append(fields, zap.String(field[0], field[1]))
		}
	}
	if heldBack > 0 {
		fields = append(fields, zap.Int("repeats", heldBack))
	}
	return fields, true
}

func (j *journal) Warn(message, output, topic string, more ...zap.Field) {
	if fields, due := j.due(repeatKey{message: message, output: output, topic: topic}); due {
		j.log.Warn(message, append(fields, more...)...)
	}
}

// failure notes an error that will be retried.
func (j *journal) failure(output, topic string, err error) {
	classed := fault.Of(err)
	j.count(output, classed)
	message := "failed, and will try again"
	log := j.log.Warn
	if classed.Class == fault.NeedsPerson {
		message = "held until somebody mends this; nothing is lost, and weir resumes by itself"
		log = j.log.Error
	} else {
		topic = "" // an outage is the same for hundreds of them
	}
	if fields, due := j.due(repeatKey{message, output, topic, classed.ID}); due {
		if _, name := convert.Culprit(err); name != "" {
			fields = append(fields, zap.String("table", name))
		}
		cause, remedy := fault.Explain(err)
		fields = append(fields, zap.String("cause", cause))
		if remedy != "" {
			fields = append(fields, zap.String("remedy", remedy))
		}
		log(message, fields...)
	}
}

func (j *journal) badRecord(output, topic string, partition int32, offset int64, reason error) {
	classed := fault.Of(reason)
	j.count(output, classed)
	message := "a record goes to the dead letters"
	if output == "" {
		message = "a record cannot be read"
	}
	fields, due := j.due(repeatKey{message, output, topic, classed.ID})
	if !due {
		j.noteBad(output, classed.ID, BadRecord{})
		return
	}
	text := reason.Error()
	if classed.ID == fault.RowRefused {
		text = "BigQuery refused the row; its words may quote a value, so only the dead letter has them"
	}
	j.noteBad(output, classed.ID, BadRecord{topic, partition, offset, text})
	j.log.Warn(message, append(fields, zap.Int32("partition", partition), zap.Int64("offset", offset), zap.String("reason", text))...)
}

func (j *journal) stale(output, topic, name string) {
	j.count(output, fault.Wait(fault.TableChanged, table.ErrStale))
	j.Warn(table.ErrStale.Error()+", so the records on their way to it are read again", output, topic, zap.String("table", name))
}

func (j *journal) TableReadied(topic string, route *convert.Route) {
	r := route.Table
	name := zap.Stringer("table", r.Stream.Table().Name())
	var steps []string
	if r.Replaced {
		steps = append(steps, "find the table dropped, and its earlier rows with it")
		j.count(route.Output.Name, fault.Wait(fault.TableReplaced, nil))
		j.log.Error("the table was dropped, and its earlier rows with it; `weir backfill` can load what Kafka still has", name)
	}
	if r.Created {
		steps = append(steps, fmt.Sprintf("create the table, with %d columns", layout.Count(r.Binding.Columns)))
		j.log.Info("created a table", name, zap.Int("columns", layout.Count(r.Binding.Columns)))
	}
	if len(r.Changes) > 0 {
		j.log.Info("changed a table", name, zap.Stringers("changes", r.Changes))
	}
	for _, change := range r.Changes {
		steps = append(steps, change.String())
	}
	if len(steps) > 0 {
		j.schemaChanged(route.Output.Name, r.Stream.Table().Name().String(), steps...)
	}
	j.pathsWidened(route)
	if doubts := r.Binding.Doubts; len(doubts) > 0 {
		j.Warn("values that do not convert exactly will be dead-lettered", route.Output.Name, topic, name, zap.Strings("fields", doubts))
	}
}

func (j *journal) VersionAdopted(target convert.TargetStatus) {
	j.schemaChanged(target.Output, target.Subject, fmt.Sprintf("write version %d", target.Version))
	j.log.Info("writing a version of the output's subject",
		zap.String("output", target.Output), zap.String("subject", target.Subject), zap.Int("version", target.Version))
}

func (j *journal) VersionRefused(target convert.TargetStatus) {
	refusal := target.Refused
	j.log.Error("a version of the output's subject cannot have what it asks for",
		zap.String("output", target.Output), zap.String("subject", target.Subject), zap.Int("version", refusal.Version),
		zap.String("error_id", string(refusal.ID)), zap.String("cause", refusal.Cause), zap.String("remedy", refusal.Remedy))
}

// moved notes that a partition came or went.
func (j *journal) moved(message string, at []zap.Field) {
	if j.brief {
		j.log.Debug(message, at...)
	} else {
		j.log.Info(message, at...)
	}
}

// OnEvent logs and counts what the consumer reports.
func (p *Pipeline) OnEvent(event consumer.Event) {
	j := p.journal
	where := []zap.Field{zap.String("topic", event.Topic), zap.Int32("partition", event.Partition)}
	at := append(slices.Clip(where), zap.Int64("offset", event.To))
	switch event.Kind {
	case consumer.Started:
		p.countsOf(event.Topic)
		j.moved("reading from the group's offset", at)
	case consumer.StartedFresh:
		p.countsOf(event.Topic)
		j.count("", fault.Wait(fault.FreshStart, nil))
		const fresh = "the group has no offset, so reading begins where start says"
		j.moved(fresh, at)
		if j.brief {
			if topic, due := j.due(repeatKey{message: fresh, topic: event.Topic}); due {
				j.log.Info(fresh, topic...)
			}
		}
		if p.definition.Config.Start.Mode == "time" && event.From > 0 && event.From == event.To {
			j.log.Warn("Kafka no longer has what came before this offset, which may reach past the start time", at...)
		}
	case consumer.Stopped:
		j.moved("gave up a partition", at)
	case consumer.Gap:
		p.countsOf(event.Topic).lose(event.To - event.From)
		j.log.Error(fmt.Sprintf("offsets %d to %d were deleted from Kafka before weir read them", event.From, event.To-1), at...)
	case consumer.Truncated:
		j.count("", fault.Wait(fault.Truncated, nil))
		j.log.Error("the log was cut back, so some offsets will name other records than before", append(at, zap.Int64("was", event.From))...)
	case consumer.Recreated:
		j.count("", fault.Wait(fault.Recreated, nil))
		j.log.Warn("the topic was deleted and made again, and is read from its start", where...)
	case consumer.Replaying:
		if !slices.ContainsFunc(event.Lost, func(stream string) bool { return !load.IsStaged(stream) }) {
			j.log.Warn(fmt.Sprintf("the staged files of offsets %d to %d could not be loaded, so those records are read again and streamed", event.From, event.To-1), where...)
			break
		}
		j.count("", fault.Wait(fault.StreamLost, nil))
		j.log.Error(fmt.Sprintf("BigQuery no longer has a stream that the group's commit names, so offsets %d to %d are written again, and may be duplicated; `weir verify` tells",
			event.From, event.To-1), where...)
	case consumer.Rejoining:
		j.count("", fault.Wait(fault.Rejoined, nil))
		const rejoining = "giving up all partitions, to go on from the group's offsets"
		if errors.Is(event.Err, committer.ErrStreamLost) && p.definition.Config.Load != nil {
			j.log.Info(rejoining) // the replay that follows says why
		} else {
			j.log.Warn(rejoining, zap.Error(event.Err))
		}
	case consumer.Failed:
		output, _ := convert.Culprit(event.Err)
		j.failure(output, event.Topic, event.Err)
	}
}
