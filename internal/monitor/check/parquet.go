package check

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/monitor/parquetfile"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
)

const formatParquet = "parquet"

// readParquet reads the columns that the check needs, by ranges.
func (r *run) readParquet(ctx context.Context, s *side, index int32, files store, name string) error {
	var first bucket.Attributes
	err := r.persist(ctx, func() (err error) {
		first, err = files.Stat(ctx, name)
		return err
	})
	if err != nil {
		return err
	}
	file, err := parquetfile.Open(func(buffer []byte, offset int64) error {
		err := r.persist(ctx, func() error { return files.ReadAt(ctx, name, buffer, offset) })
		_, _ = r.digest.Write(buffer)
		return err
	}, first.Size)
	if err != nil {
		return damaged(err)
	}
	if err := r.admit(ctx, s, file.Type); err != nil {
		return err
	}
	input := expr.Input{Tape: new(tape.Tape), Type: file.Type, Record: &raw.Record{Timestamp: -1}, Partition: index}
	var stopped error
	err = file.Each(r.needs(s), input.Tape, func() bool {
		input.Record.Offset++
		r.record = record{side: s, Input: input}
		stopped = r.takeFromFile(ctx, nil)
		return stopped == nil
	})
	switch {
	case stopped != nil:
		return stopped
	case errors.Is(err, parquetfile.ErrLargePages):
		return mend(err, "name fewer columns, or write the file with smaller pages")
	case err != nil:
		return damaged(err)
	}
	return r.persist(ctx, func() error { return checkUnchanged(ctx, files, name, first) })
}
