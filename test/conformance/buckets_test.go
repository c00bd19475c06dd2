package conformance

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	gcs "google.golang.org/api/storage/v1"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

// bucket is a folder of a test's own in Cloud Storage.
type bucket struct {
	*env
	objects      *gcs.ObjectsService
	name, folder string
}

func (e *env) bucket() bucket {
	b := bucket{env: e, name: "any-bucket", folder: "weir_conformance_" + rand.Text() + "/"}
	if e.server != nil {
		b.reconnect()
		return b
	}
	b.name = os.Getenv("WEIR_CONFORMANCE_BUCKET")
	if b.name == "" {
		e.Skip("set WEIR_CONFORMANCE_BUCKET to the name of a bucket in the US")
	}
	service, err := gcs.NewService(context.WithoutCancel(e.Context()))
	e.ok(err)
	b.objects = service.Objects
	e.Cleanup(func() {
		for _, name := range b.list("") {
			e.ok(b.objects.Delete(b.name, b.folder+name).Do())
		}
	})
	return b
}

func (b *bucket) reconnect() {
	service, err := gcs.NewService(b.Context(),
		option.WithHTTPClient(&http.Client{Transport: &http.Transport{}}),
		option.WithEndpoint("http://"+b.server.HTTPAddr()+"/storage/v1/"))
	b.ok(err)
	b.objects = service.Objects
}

func (b bucket) uri(name string) string { return "gs://" + b.name + "/" + b.folder + name }

func (b bucket) put(name string, generation int64, content []byte, options ...googleapi.MediaOption) (*gcs.Object, error) {
	return b.objects.Insert(b.name, &gcs.Object{Name: b.folder + name}).IfGenerationMatch(generation).Media(bytes.NewReader(content), options...).Do()
}

func (b bucket) read(name string) string {
	response, err := b.objects.Get(b.name, b.folder+name).Download()
	b.ok(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	b.ok(err)
	return string(content)
}

func (b bucket) list(prefix string) (names []string) {
	b.ok(b.objects.List(b.name).Prefix(b.folder+prefix).MaxResults(2).Pages(context.WithoutCancel(b.Context()), func(page *gcs.Objects) error {
		for _, object := range page.Items {
			names = append(names, strings.TrimPrefix(object.Name, b.folder))
		}
		return nil
	}))
	return names
}

func httpStatus(err error) int {
	if refusal, ok := errors.AsType[*googleapi.Error](err); ok {
		return refusal.Code
	}
	return 0
}

func TestAnObjectChangesOnlyAtTheGenerationNamed(t *testing.T) {
	b := anywhere(t).bucket()
	b.equal(b.list(""), []string{})
	b.equal(httpStatus(errOf(b.put("a/b", 7, nil))), 412)
	first, err := b.put("a/b", 0, []byte("first"))
	b.ok(err)
	b.equal(httpStatus(errOf(b.put("a/b", 0, nil))), 412)
	// Content beyond one chunk goes by a resumable upload.
	long := strings.Repeat("x", 2*googleapi.MinUploadChunkSize+1)
	second, err := b.put("a/b", first.Generation, []byte(long), googleapi.ChunkSize(googleapi.MinUploadChunkSize))
	b.ok(err)
	b.equal(httpStatus(errOf(b.put("a/b", first.Generation, nil))), 412)
	b.equal(httpStatus(b.objects.Delete(b.name, second.Name).IfGenerationMatch(first.Generation).Do()), 412)
	b.equal(b.read("a/b") == long, true)
	b.ok(b.objects.Delete(b.name, second.Name).IfGenerationMatch(second.Generation).Do())
	b.equal(httpStatus(b.objects.Delete(b.name, second.Name).IfGenerationMatch(second.Generation).Do()), 404)
	b.equal(httpStatus(errOf(b.objects.Get(b.name, second.Name).Do())), 404)
}

func TestOneOfManyRivalsChangesAnObject(t *testing.T) {
	b := standIn(t).bucket()
	for range 10 {
		name := rand.Text()
		var generation int64
		for _, mayDelete := range []bool{false, true} {
			var winners, next atomic.Int64
			var rivals sync.WaitGroup
			for i := range 8 {
				rivals.Go(func() {
					if mayDelete && i%2 == 0 {
						if b.objects.Delete(b.name, b.folder+name).IfGenerationMatch(generation).Do() == nil {
							winners.Add(1)
						}
					} else if object, err := b.put(name, generation, nil); err == nil {
						winners.Add(1)
						next.Store(object.Generation)
					}
				})
			}
			rivals.Wait()
			b.equal(winners.Load(), int64(1))
			generation = next.Load()
		}
	}
}

func TestObjectsSurviveARestart(t *testing.T) {
	b := standIn(t).bucket()
	for _, name := range []string{"x/3", "x/1", "x/2", "x/gone", "y"} {
		b.ok(errOf(b.put(name, 0, []byte(name))))
	}
	kept, err := b.put("x", 0, nil)
	b.ok(err)
	b.ok(b.server.DeleteObject(b.uri("x/gone")))
	b.restart()
	b.reconnect()
	b.equal(b.list("x/"), []string{"x/1", "x/2", "x/3"})
	b.equal(b.server.Objects(b.uri("y")), []string{b.uri("y")})
	b.equal(b.read("x/2"), "x/2")
	b.ok(errOf(b.put("x", kept.Generation, nil)))
}

func TestAnUploadCanBeRefusedOrLoseItsAnswer(t *testing.T) {
	b := standIn(t).bucket()
	b.inject(
		fakebq.Failure{Call: fakebq.CallInsertObject, Object: "/refused", Code: codes.Unavailable},
		fakebq.Failure{Call: fakebq.CallInsertObject, Object: "/unanswered", Code: codes.Unavailable, Applied: true})
	b.equal(httpStatus(errOf(b.put("refused", 0, nil))), 503)
	b.equal(httpStatus(errOf(b.put("unanswered", 0, nil))), 503)
	b.ok(errOf(b.put("plain", 0, nil)))
	b.server.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.ObjectsDelete}}})
	b.equal(httpStatus(b.objects.Delete(b.name, b.folder+"plain").Do()), 403)
	b.equal(b.list(""), []string{"plain", "unanswered"})
}
