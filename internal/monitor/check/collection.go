package check

import (
	"context"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/record/raw"
)

// readCollection reads each of a MongoDB collection's documents as a record of JSON.
func (r *run) readCollection(ctx context.Context, s *side) error {
	if err := r.persist(ctx, func() error { return s.Mongo.Reach(ctx) }); err != nil {
		return err
	}
	r.files[s.index] = []string{s.Mongo.String()}
	r.decoder.Begin(s.schemas, descriptor.Origin{Received: time.Now()})
	defer r.decoder.End()
	record := raw.Record{Timestamp: -1}
	return s.Mongo.Each(ctx, r.needs(s), func(document []byte) error {
		_, _ = r.digest.Write(document)
		record.Offset++
		record.Value = document
		return r.takeFromFile(ctx, r.decode(ctx, s, 0, &record))
	})
}
