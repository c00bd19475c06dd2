// Package bucket writes and reads objects in a folder, in Cloud Storage or in S3.
package bucket

import (
	"context"
	"io"
	"path"

	"github.com/weir/weir/internal/client/googleauth"
)

// Location names a bucket, and a place in it.
type Location struct {
	// Scheme is file, gs or s3.
	Scheme string
	// Bucket is empty for a folder, whose absolute path is then Prefix.
	Bucket, Prefix string
	// Endpoint is the server's URL, where that is not the cloud's own.
	Endpoint string
	// Local says that Endpoint is on this machine, so that no credential is looked up.
	Local bool
	// Region is for s3.
	Region string
	// Google is for gs.
	Google googleauth.Account
}

func (l Location) String() string { return l.Scheme + "://" + path.Join(l.Bucket, l.Prefix) }

// Bucket holds objects, whose keys are slash-separated and relative to the prefix.
// It is safe for concurrent use, and its errors are classed.
type Bucket interface {
	// Put stores a new object. It is durable once Put returns nil, and is never seen in part.
	Put(ctx context.Context, key string, content []byte) error
	// List calls each for the keys at any depth under a folder, in no set order. It fails rather than leave one out.
	List(ctx context.Context, folder string, each func(key string) error) error
	// Get gives read an object's content.
	Get(ctx context.Context, key string, read func(io.Reader) error) error
	// Delete removes an object. One that does not exist is no error.
	Delete(ctx context.Context, key string) error
	// Names returns the next page of the names directly in a folder that sort after a name, in byte order.
	// They may include those of subfolders. A page with more to follow is never empty.
	Names(ctx context.Context, folder, after string) (names []string, more bool, err error)
	Stat(ctx context.Context, key string) (Attributes, error)
	// ReadAt fills buffer from an offset of an object.
	ReadAt(ctx context.Context, key string, buffer []byte, offset int64) error
	Close() error
}

// Open does no I/O. Credentials are looked up at the first use, and again until they are found.
func Open(l Location) Bucket {
	if l.Scheme == "file" {
		return folder(l.Prefix)
	}
	return &cloud{location: l}
}
