package check

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/client/hdfs"
	"github.com/weir/weir/internal/fault"
)

// objectChunk is how much of an object one request reads.
const objectChunk = 4 << 20

// store is what a check asks of a bucket, of HDFS, or of this machine's disk.
type store interface {
	List(ctx context.Context, folder string, each func(key string) error) error
	Stat(ctx context.Context, key string) (bucket.Attributes, error)
	ReadAt(ctx context.Context, key string, buffer []byte, offset int64) error
	Close() error
}

func (s *side) openStore() store {
	switch {
	case s.Bucket == nil:
		return bucket.Open(bucket.Location{Scheme: "file", Prefix: "/"})
	case s.Bucket.Scheme != "hdfs":
		return bucket.Open(*s.Bucket)
	}
	files := hdfs.Open(s.Bucket.Bucket)
	files.Enter = func(folder string) bool {
		inside, _ := matches(s.File, folder)
		return inside
	}
	return files
}

func objectNames(ctx context.Context, objects store, pattern string) (names []string, err error) {
	folder := pattern
	if at := strings.IndexAny(pattern, globMarks); at >= 0 {
		folder = pattern[:max(strings.LastIndexByte(pattern[:at], '/'), 0)]
	} else if pattern != "" {
		if _, err := objects.Stat(ctx, pattern); err == nil || fault.Of(err).ID != fault.NotFound {
			return []string{pattern}, err
		}
	}
	err = objects.List(ctx, folder, func(key string) error {
		key = strings.TrimPrefix(key, "/")
		if _, whole := matches(pattern, key); whole {
			names = append(names, key)
			if len(names) > maxFiles {
				return errTooManyFiles
			}
		}
		return nil
	})
	return names, err
}

// objectReader reads by ranges, so that no request lasts as long as judging a large file does.
type objectReader func(chunk []byte, offset int64) error

func (r *run) openObject(ctx context.Context, objects store, key string) (io.ReadCloser, error) {
	var first bucket.Attributes
	err := r.persist(ctx, func() (err error) {
		first, err = objects.Stat(ctx, key)
		return err
	})
	o := objectReader(func(chunk []byte, offset int64) error {
		return r.persist(ctx, func() error {
			if err := objects.ReadAt(ctx, key, chunk, offset); err != nil || offset == 0 || offset+int64(len(chunk)) < first.Size {
				return err
			}
			return checkUnchanged(ctx, objects, key, first)
		})
	})
	return io.NopCloser(bufio.NewReaderSize(io.NewSectionReader(o, 0, first.Size), int(min(first.Size, objectChunk)))), err
}

func checkUnchanged(ctx context.Context, objects store, key string, first bucket.Attributes) error {
	last, err := objects.Stat(ctx, key)
	if err == nil && (last.Size != first.Size || !last.Modified.Equal(first.Modified)) {
		return mend(errors.New("the object was replaced while it was read"), "run the check again")
	}
	return err
}

func (fill objectReader) ReadAt(chunk []byte, offset int64) (int, error) {
	if err := fill(chunk, offset); err != nil {
		return 0, err
	}
	return len(chunk), nil
}
