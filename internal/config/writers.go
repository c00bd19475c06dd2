package config

import "slices"

// writers finds the pipelines that write a table, without trying each of them.
type writers struct {
	// appending has the names of the pipelines that append to a table, by the config's spelling of that.
	appending map[string][]string
	// upserted has the topics of the first pipeline that upserts into a table.
	upserted map[tableID][]string
	// mixed marks the tables into which a pipeline with other topics upserts too.
	mixed map[tableID]bool
}

func (l *loader) writers() *writers {
	if l.tableWriters != nil {
		return l.tableWriters
	}
	w := &writers{appending: map[string][]string{}, upserted: map[tableID][]string{}, mixed: map[tableID]bool{}}
	for i := range l.config.Pipelines {
		p := &l.config.Pipelines[i]
		for _, o := range p.Outputs {
			if o.Mode != Upsert {
				w.appending[o.Table] = append(w.appending[o.Table], p.Name)
				continue
			}
			id := l.config.tableID(o.Table)
			if topics, isTaken := w.upserted[id]; !isTaken {
				w.upserted[id] = p.Topics
			} else if !slices.Equal(topics, p.Topics) {
				w.mixed[id] = true
			}
		}
	}
	l.tableWriters = w
	return w
}
