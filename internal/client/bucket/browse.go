package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/storage"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"

	"github.com/weir/weir/internal/fault"
)

// PageSize is the most names that Names returns, and the most that S3 lists in one request.
const PageSize = 1000

// Attributes describe an object.
type Attributes struct {
	Size     int64
	Modified time.Time
}

// IsMissing says whether err is for an object, or a bucket, that does not exist.
func IsMissing(err error) bool {
	return err != nil && fault.Of(err).ID == fault.NotFound
}

func (c *cloud) Names(ctx context.Context, folder, after string) (names []string, more bool, err error) {
	prefix := path.Join(c.location.Prefix, folder) + "/"
	start := prefix + after
	options := &blob.ListOptions{Prefix: prefix, Delimiter: "/", BeforeList: func(as func(any) bool) error {
		var input *s3.ListObjectsV2Input
		var query *storage.Query
		if as(&input) && input.ContinuationToken == nil {
			input.StartAfter = &start
		} else if as(&query) {
			query.StartOffset = start // which is listed too
		}
		return nil
	}}
	var page []*blob.ListObject
	err = c.call(ctx, "list", func(ctx context.Context, bucket *blob.Bucket) (err error) {
		var token []byte
		page, token, err = bucket.ListPage(ctx, blob.FirstPageToken, PageSize, options)
		more = len(token) > 0
		return err
	})
	// A server may add subfolders from beyond the page's end, and a caller that went on from one would skip names.
	if more && slices.ContainsFunc(page, func(o *blob.ListObject) bool { return !o.IsDir && o.Key > start }) {
		for page[len(page)-1].IsDir {
			page = page[:len(page)-1]
		}
	}
	for _, object := range page {
		if object.Key > start {
			names = append(names, strings.TrimPrefix(object.Key, prefix))
		} else if object.Key < start && !object.IsDir && more {
			return nil, false, fault.Hold(fault.RequestRefused, fmt.Errorf("list %s: the server does not start where it is asked to", c.location),
				"use a store that lists in order, with start-after")
		}
	}
	slices.Sort(names)
	return names, more && len(names) > 0, err
}

func (c *cloud) Stat(ctx context.Context, key string) (attributes Attributes, err error) {
	err = c.call(ctx, "read", func(ctx context.Context, bucket *blob.Bucket) error {
		found, err := bucket.Attributes(ctx, path.Join(c.location.Prefix, key))
		if err == nil {
			attributes = Attributes{found.Size, found.ModTime}
		}
		return err
	})
	return attributes, err
}

func (c *cloud) ReadAt(ctx context.Context, key string, buffer []byte, offset int64) error {
	return c.call(ctx, "read", func(ctx context.Context, bucket *blob.Bucket) error {
		reader, err := bucket.NewRangeReader(ctx, path.Join(c.location.Prefix, key), offset, int64(len(buffer)), nil)
		if err != nil {
			return err
		}
		_, err = io.ReadFull(reader, buffer)
		return errors.Join(err, reader.Close())
	})
}

// Names goes through the whole folder, which a file system lists in no order, and holds only the first names.
func (f folder) Names(ctx context.Context, under, after string) (names []string, more bool, err error) {
	dir, err := os.Open(f.path(under))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, f.explain("list", err)
	}
	defer dir.Close()
	for ctx.Err() == nil {
		next, err := dir.Readdirnames(4 * PageSize)
		if errors.Is(err, io.EOF) {
			return names, more, nil
		} else if err != nil {
			return nil, false, f.explain("list", err)
		}
		next = slices.DeleteFunc(next, func(name string) bool { return name <= after || (more && name > names[PageSize-1]) })
		names = append(names, next...)
		slices.Sort(names)
		if len(names) > PageSize {
			names = names[:PageSize]
			more = true
		}
	}
	return nil, false, ctx.Err()
}

func (f folder) Stat(_ context.Context, key string) (Attributes, error) {
	info, err := os.Stat(f.path(key))
	if err != nil {
		return Attributes{}, f.explain("read", err)
	}
	return Attributes{info.Size(), info.ModTime()}, nil
}

func (f folder) ReadAt(_ context.Context, key string, buffer []byte, offset int64) error {
	file, err := os.Open(f.path(key))
	if err == nil {
		defer file.Close()
		_, err = file.ReadAt(buffer, offset)
	}
	return f.explain("read", err)
}
