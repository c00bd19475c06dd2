package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/api/googleapi"
	storage "google.golang.org/api/storage/v1"

	"github.com/weir/weir/internal/client/googleauth"
	"github.com/weir/weir/internal/fault"
)

const (
	requestTimeout = 2 * time.Minute
	deletesAtOnce  = 16
)

// objects is one table's folder in the staging bucket.
type objects interface {
	// read returns the generation 0 for an object that does not exist.
	read(ctx context.Context, name string) (content []byte, generation int64, err error)
	// replace reports false, and writes nothing, unless the object has the given generation.
	replace(ctx context.Context, name string, generation int64, content []byte) (bool, error)
	// create writes the pieces as one object. It may be repeated with the same content.
	create(ctx context.Context, name string, pieces ...[]byte) error
	list(ctx context.Context, folder string) ([]string, error)
	// delete passes over the objects that do not exist.
	delete(ctx context.Context, names []string) error
}

// cloudFolder uses the generated client, because it alone neither retries nor buffers, and shows an object's generation.
type cloudFolder struct {
	connect        func() (*storage.Service, error)
	bucket, prefix string
}

func newCloudFolder(connect func() (*storage.Service, error), folder string) cloudFolder {
	bucket, prefix, _ := strings.Cut(folder, "/")
	return cloudFolder{connect, bucket, prefix}
}

// call makes one request. It returns the status of a refusal if that is the expected one, and no error.
func (f cloudFolder) call(ctx context.Context, doing string, expected int, do func(context.Context, *storage.Service) error) (isExpected bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	service, err := f.connect()
	if err == nil {
		err = do(ctx, service)
	}
	if err == nil {
		return false, nil
	}
	doing = fmt.Sprintf("%s gs://%s/%s", doing, f.bucket, f.prefix)
	if failure := googleauth.Failure(doing, err); failure != nil {
		return false, failure
	}
	cause := fmt.Errorf("%s: %w", doing, err)
	refusal, isRefusal := errors.AsType[*googleapi.Error](err)
	switch {
	case !isRefusal:
	case refusal.Code == expected:
		return true, nil
	case refusal.Code == http.StatusUnauthorized, refusal.Code == http.StatusForbidden:
		return false, fault.Hold(fault.PermissionDenied, cause, "grant weir's account roles/storage.objectUser on the bucket")
	case refusal.Code == http.StatusNotFound:
		return false, fault.Hold(fault.NotFound, cause, "create the bucket, or correct load.staging")
	case refusal.Code == http.StatusTooManyRequests:
		return false, fault.Wait(fault.Quota, cause)
	}
	return false, fault.Wait(fault.Unavailable, cause)
}

func (f cloudFolder) read(ctx context.Context, name string) (content []byte, generation int64, err error) {
	_, err = f.call(ctx, "read "+name+" in", http.StatusNotFound, func(ctx context.Context, service *storage.Service) error {
		response, err := service.Objects.Get(f.bucket, f.prefix+name).Context(ctx).Download()
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if generation, err = strconv.ParseInt(response.Header.Get("X-Goog-Generation"), 10, 64); err != nil {
			return fmt.Errorf("the answer names no generation: %w", err)
		}
		content, err = io.ReadAll(response.Body)
		return err
	})
	return content, generation, err
}

func (f cloudFolder) write(ctx context.Context, name string, generation int64, content io.Reader) (isWritten bool, _ error) {
	hasChanged, err := f.call(ctx, "write to", http.StatusPreconditionFailed, func(ctx context.Context, service *storage.Service) error {
		// A public bucket's cache must never serve an old chain.
		object := &storage.Object{Name: f.prefix + name, CacheControl: "no-store"}
		_, err := service.Objects.Insert(f.bucket, object).IfGenerationMatch(generation).Fields("name").
			Media(content, googleapi.ChunkSize(0), googleapi.ContentType("application/octet-stream")).Context(ctx).Do()
		return err
	})
	return !hasChanged && err == nil, err
}

func (f cloudFolder) replace(ctx context.Context, name string, generation int64, content []byte) (bool, error) {
	return f.write(ctx, name, generation, bytes.NewReader(content))
}

func (f cloudFolder) create(ctx context.Context, name string, pieces ...[]byte) error {
	_, err := f.write(ctx, name, 0, new(net.Buffers(slices.Clone(pieces))))
	return err
}

func (f cloudFolder) list(ctx context.Context, folder string) (names []string, err error) {
	_, err = f.call(ctx, "list", 0, func(ctx context.Context, service *storage.Service) error {
		return service.Objects.List(f.bucket).Prefix(f.prefix+folder).Fields("items/name", "nextPageToken").Pages(ctx, func(page *storage.Objects) error {
			for _, object := range page.Items {
				names = append(names, strings.TrimPrefix(object.Name, f.prefix))
			}
			return nil
		})
	})
	return names, err
}

func (f cloudFolder) delete(ctx context.Context, names []string) error {
	deleting, ctx := errgroup.WithContext(ctx)
	deleting.SetLimit(deletesAtOnce)
	for _, name := range names {
		deleting.Go(func() error {
			_, err := f.call(ctx, "delete from", http.StatusNotFound, func(ctx context.Context, service *storage.Service) error {
				return service.Objects.Delete(f.bucket, f.prefix+name).Context(ctx).Do()
			})
			return err
		})
	}
	return deleting.Wait()
}
