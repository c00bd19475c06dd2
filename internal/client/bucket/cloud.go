package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/storage"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"gocloud.dev/blob"
	"google.golang.org/api/googleapi"

	"github.com/weir/weir/internal/client/googleauth"
	"github.com/weir/weir/internal/fault"
)

// callTimeout turns a server that has stopped answering into an error.
const callTimeout = 2 * time.Minute

// cloud is a Bucket in Cloud Storage or S3, both of which show an object only once it is whole and durable.
type cloud struct {
	location Location

	mu     sync.Mutex
	bucket *blob.Bucket
	// release lets go of the client's connections.
	release func()
}

// call runs do with a deadline, and classes its error.
func (c *cloud) call(ctx context.Context, doing string, do func(context.Context, *blob.Bucket) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	bucket, err := c.open(ctx)
	if err != nil {
		return err
	}
	return c.explain(doing, do(ctx, bucket))
}

func (c *cloud) open(ctx context.Context) (_ *blob.Bucket, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.bucket != nil:
	case c.location.Scheme == "gs":
		c.bucket, c.release, err = openGCS(context.WithoutCancel(ctx), c.location)
	default:
		c.bucket, c.release, err = openS3(ctx, c.location)
	}
	return c.bucket, err
}

func (c *cloud) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bucket == nil {
		return nil
	}
	defer c.release()
	bucket := c.bucket
	c.bucket = nil
	return bucket.Close()
}

func (c *cloud) Put(ctx context.Context, key string, content []byte) error {
	options := &blob.WriterOptions{ContentType: "application/x-ndjson"}
	if c.location.Scheme == "gs" {
		options.BufferSize = -1 // one request, with no 16 MiB buffer
	}
	return c.call(ctx, writing, func(ctx context.Context, bucket *blob.Bucket) error {
		return bucket.WriteAll(ctx, path.Join(c.location.Prefix, key), content, options)
	})
}

func (c *cloud) List(ctx context.Context, folder string, each func(string) error) error {
	prefix := strings.TrimPrefix(path.Join(c.location.Prefix, folder)+"/", "/") // empty at the bucket's root
	for token := blob.FirstPageToken; len(token) > 0; {
		var page []*blob.ListObject
		err := c.call(ctx, "list", func(ctx context.Context, bucket *blob.Bucket) (err error) {
			page, token, err = bucket.ListPage(ctx, token, 1000, &blob.ListOptions{Prefix: prefix})
			return err
		})
		for _, object := range page {
			if err == nil {
				err = each(folder + "/" + strings.TrimPrefix(object.Key, prefix))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *cloud) Get(ctx context.Context, key string, read func(io.Reader) error) error {
	var readErr error
	err := c.call(ctx, "read", func(ctx context.Context, bucket *blob.Bucket) error {
		reader, err := bucket.NewReader(ctx, path.Join(c.location.Prefix, key), nil)
		if err != nil {
			return err
		}
		readErr = read(reader)
		return reader.Close()
	})
	return errors.Join(readErr, err)
}

func (c *cloud) Delete(ctx context.Context, key string) error {
	err := c.call(ctx, deleting, func(ctx context.Context, bucket *blob.Bucket) error {
		return bucket.Delete(ctx, path.Join(c.location.Prefix, key))
	})
	if err != nil && fault.Of(err).ID == fault.NotFound {
		return nil
	}
	return err
}

// writing and deleting are the calls whose remedies ask for more than a reader needs.
const writing, deleting = "write to", "delete from"

var (
	readPermissions = map[string]string{
		"gs": "grant weir's account storage.objects.get and list on the bucket",
		"s3": "check the keys, and grant them s3:GetObject and s3:ListBucket",
	}
	deletePermissions = map[string]string{
		"gs": "grant weir's account storage.objects.delete on the bucket",
		"s3": "check the keys, and grant them s3:DeleteObject",
	}
	writePermissions = map[string]string{
		"gs": "grant weir's account storage.objects.create, get and list on the bucket",
		"s3": "check the keys, and grant them s3:PutObject, s3:GetObject and s3:ListBucket",
	}
)

// explain goes by the HTTP status, since gocloud's codes report a denial as a missing object.
func (c *cloud) explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	if failure := googleauth.Failure(doing+" "+c.location.String(), err); failure != nil {
		return failure
	}
	cause := fmt.Errorf("%s %s: %w", doing, c.location, err)
	status := 0
	var answer interface{ HTTPStatusCode() int }
	if refusal, ok := errors.AsType[*googleapi.Error](err); ok {
		status = refusal.Code
	} else if errors.As(err, &answer) {
		status = answer.HTTPStatusCode()
	} else if errors.Is(err, storage.ErrBucketNotExist) || errors.Is(err, storage.ErrObjectNotExist) {
		status = http.StatusNotFound
	}
	permissions := readPermissions
	ifMissing := "check the bucket's name, and the path"
	refused := fault.RequestRefused
	if doing == deleting {
		permissions = deletePermissions
	}
	if doing == writing {
		permissions = writePermissions
		ifMissing = "create the bucket, or check its name"
		refused = fault.DeadLetterRefused
	}
	// S3 sends a 400 for several things that its code tells apart.
	var code string
	var coded interface{ ErrorCode() string }
	if errors.As(err, &coded) {
		code = coded.ErrorCode()
	}
	_, throttled := retry.DefaultThrottleErrorCodes[strings.TrimPrefix(code, "KMS.")]
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fault.Hold(fault.PermissionDenied, cause, permissions[c.location.Scheme])
	case code == "ExpiredToken", code == "InvalidToken", code == "TokenRefreshRequired":
		return fault.Hold(fault.PermissionDenied, cause, "renew the session's credentials, or give the pod a role")
	case status == http.StatusNotFound:
		return fault.Hold(fault.NotFound, cause, ifMissing)
	case status == http.StatusTooManyRequests, throttled:
		return fault.Wait(fault.Quota, cause)
	case status < http.StatusMultipleChoices, status >= http.StatusInternalServerError, status == http.StatusRequestTimeout,
		code == "RequestTimeout", code == "OperationAborted":
		return fault.Wait(fault.Unavailable, cause)
	default:
		return fault.Hold(refused, cause, "check the URL's region and endpoint, and the bucket's policy")
	}
}
