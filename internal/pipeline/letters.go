package pipeline

import (
	"context"

	"github.com/weir/weir/internal/sink/deadletter"
	"github.com/weir/weir/internal/sink/table"
)

// ReadLetters reads the pipeline's dead letters, as deadletter.Store does. It fills in the filter's Pipeline.
func (p *Pipeline) ReadLetters(ctx context.Context, bigQuery *table.Client, filter deadletter.Filter, each func(deadletter.Letter) error) error {
	if len(p.outputs) == 0 {
		return nil
	}
	store := p.openLetters(bigQuery)
	defer store.Close()
	filter.Pipeline = p.config.Name
	return store.Read(ctx, filter, each)
}

// openLetters returns the destination that the config names. It does no I/O.
func (p *Pipeline) openLetters(bigQuery *table.Client) deadletter.Store {
	switch settings := p.config.DeadLetters; {
	case settings.Topic != "":
		return deadletter.NewTopic(p.cluster, settings.Topic)
	case settings.Bucket != nil:
		return deadletter.NewObjects(bucketLocation(settings.Bucket, p.google), p.config.Name)
	default:
		return deadletter.NewTable(bigQuery, p.lettersName)
	}
}

func (p *Pipeline) closeLetters() {
	if p.letters != nil {
		_ = p.letters.Close() // all that was written is stored
	}
}

// lettersTable is empty where the dead letters go to no table.
func (p *Pipeline) lettersTable() string {
	if p.config.DeadLetters.Table == "" {
		return ""
	}
	return p.lettersName.String()
}

// OutputNames returns the names that the outputs go by in dead letters.
func (p *Pipeline) OutputNames() (names []string) {
	for _, o := range p.outputs {
		names = append(names, o.name)
	}
	return names
}
