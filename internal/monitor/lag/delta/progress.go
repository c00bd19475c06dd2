package delta

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/fault"
)

// afterHidden sorts after Hadoop's checksums and temporary files, which begin with a dot, and before any digit.
const afterHidden = ".~"

// maxDocumentBytes bounds a file, or a commit's line, that is held whole.
const maxDocumentBytes = 32 << 20

var errTooLarge = fmt.Errorf("over the limit of %d MiB", maxDocumentBytes>>20)

// progress is what a Spark checkpoint says.
type progress struct {
	committed *int64
	pending   bool
	// batch is the committed one, or else the last that was planned.
	batch
}

func readProgress(ctx context.Context, checkpoint place) (p progress, err error) {
	// Spark writes offsets/N before batch N runs, and commits/N once it has succeeded.
	number, err := lastBatch(ctx, checkpoint, "commits")
	if err != nil {
		return p, err
	}
	if number >= 0 {
		p.committed = new(number)
		planned, err := checkpoint.Stat(ctx, fmt.Sprint("offsets/", number+1))
		if err != nil && !bucket.IsMissing(err) {
			return p, err
		}
		p.pending = planned.Size > 0
	} else if number, err = lastBatch(ctx, checkpoint, "offsets"); err != nil {
		return p, err
	} else if number >= 0 {
		p.pending = true
	} else {
		if _, err = checkpoint.Stat(ctx, "metadata"); bucket.IsMissing(err) {
			err = fault.Hold(fault.NotFound, fmt.Errorf("%s is not a Spark checkpoint: it has no metadata, offsets or commits", checkpoint.name),
				"give the stream's checkpointLocation")
		}
		return p, err
	}

	key := fmt.Sprint("offsets/", number)
	text, err := checkpoint.readAll(ctx, key)
	if bucket.IsMissing(err) {
		return p, checkpoint.malformed(key, errors.New("missing, though that batch is committed"))
	} else if err != nil {
		return p, err
	}
	if p.batch, err = parseBatch(string(text)); err != nil {
		return p, checkpoint.malformed(key, err)
	}
	return p, nil
}

// lastBatch returns the highest number in a folder, or -1.
//
// The names are not padded, so they list as 1, 10, 100, 101. The first page thus shows
// how many digits the highest has, and among names of that length the order is the numbers'.
func lastBatch(ctx context.Context, checkpoint place, folder string) (int64, error) {
	list := func(after string, highest int64) (_ int64, more bool, err error) {
		names, more, err := checkpoint.Names(ctx, folder, after)
		since := 0
		for _, name := range names {
			if n, err := strconv.ParseInt(name, 10, 60); err == nil && n >= 0 && name == strconv.FormatInt(n, 10) {
				since++
				if n > highest {
					highest = n
					since = 0
				}
			}
		}
		// Nine in ten names are of the full length, for as long as there are any.
		return highest, more && since < 100, err
	}
	highest, more, err := list(afterHidden, -1)
	if err != nil || !more || highest < 0 {
		return highest, err
	}
	nines := int64(math.Pow10(len(strconv.FormatInt(highest, 10)))) - 1
	return searchHighest(highest, nines, func(after int64) (int64, bool, error) {
		return list(strconv.FormatInt(after, 10), after)
	})
}

func (p place) readAll(ctx context.Context, key string) (content []byte, err error) {
	err = p.Get(ctx, key, func(r io.Reader) (err error) {
		content, err = io.ReadAll(io.LimitReader(r, maxDocumentBytes+1))
		if len(content) > maxDocumentBytes {
			return p.malformed(key, errTooLarge)
		}
		return err
	})
	return content, err
}
