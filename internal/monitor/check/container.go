package check

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/support/avrofile"
)

// readContainer reads the records of an Avro container file, with the file's own schema.
func (r *run) readContainer(ctx context.Context, s *side, index int32, in *bufio.Reader) error {
	records, err := avrofile.NewReader(in, maxFileRecord)
	if err != nil {
		return damaged(err)
	}
	defer records.Close()
	decoding := *s
	if decoding.schemas, err = descriptor.Open(ctx, descriptor.Config{Format: descriptor.Avro, Location: &descriptor.Location{Text: records.Schema}}); err != nil {
		return damaged(fmt.Errorf("its schema: %w", err))
	}
	own, _ := decoding.schemas.Located(ctx) // Open has compiled it
	if err := r.admit(ctx, s, own.Type()); err != nil {
		return err
	}
	r.decoder.Begin(decoding.schemas, descriptor.Origin{Received: time.Now()})
	record := raw.Record{Timestamp: -1}
	for {
		record.Offset++
		record.Value, err = records.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return within(fmt.Sprintf("record %d", record.Offset), damaged(err))
		}
		if err := r.takeFromFile(ctx, r.decode(ctx, s, index, &record)); err != nil {
			return err
		}
	}
}
