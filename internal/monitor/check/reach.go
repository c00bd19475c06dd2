package check

import (
	"context"

	"github.com/weir/weir/internal/client/cluster"
)

// Reach tries to reach each input of the check, and calls report with the outcome. It changes nothing.
func (c *Check) Reach(ctx context.Context, report func(what string, err error)) {
	if topics := topicsOf(c.sides); len(topics) > 0 {
		err := c.findTopics(ctx)
		report("topics", err)
		if err == nil && c.Live() {
			report("group "+c.config.Group, cluster.CheckGroup(ctx, c.config.Cluster, c.config.Group))
		}
	}
	for _, s := range c.sides {
		switch {
		case s.Mongo != nil:
			report(sideNames[s.index]+" collection", s.Mongo.Reach(ctx))
		case s.Topic == "" && s.Table == nil:
			_, err := s.listFiles(ctx)
			report(sideNames[s.index]+" files", err)
		case s.Decoding.Registry != nil:
			report(sideNames[s.index]+" registry", s.schemas.Ping(ctx))
		}
	}
	tables, err := c.openTables(ctx)
	tables.close()
	if err != nil || len(tables.sides) > 0 {
		report("tables", err)
	}
	file, err := newScratch(&c.config).create()
	report("scratch", err)
	if err == nil {
		file.remove()
	}
}

func (c *Check) findTopics(ctx context.Context) error {
	client, err := cluster.NewClient(c.config.Cluster)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = describeTopics(ctx, client, topicsOf(c.sides))
	return err
}
