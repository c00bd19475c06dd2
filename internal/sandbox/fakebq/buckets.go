package fakebq

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"

	"github.com/fsouza/fake-gcs-server/fakestorage"
	"google.golang.org/grpc/codes"
)

const maxUploadBytes = 1 << 30

var bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{1,220}[a-z0-9]$`)

// openBuckets starts the fake of Cloud Storage with the objects that the folder holds. The fake keeps them in memory, and
// each change is copied to the store, since the fake's own files do not outlast a process that is killed in mid-write.
func (s *Server) openBuckets() error {
	var objects []fakestorage.Object
	err := s.store.EachObject(func(attributes, content []byte) error {
		objects = append(objects, fakestorage.Object{Content: content})
		return json.Unmarshal(attributes, &objects[len(objects)-1].ObjectAttrs)
	})
	if err != nil {
		return err
	}
	s.buckets, err = fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true, InitialObjects: objects})
	return err
}

func (s *Server) routeBuckets(mux *http.ServeMux) {
	const bucket = "/storage/v1/b/{bucket}"
	mux.Handle("GET "+bucket, s.storage(CallGetBucket))
	mux.Handle("GET "+bucket+"/iam/testPermissions", jsonHandler(s.testBucketPermissions))
	mux.Handle("GET "+bucket+"/o", s.storage(CallListObjects))
	mux.Handle("GET "+bucket+"/o/{object...}", s.storage(CallGetObject))
	mux.Handle("GET /download"+bucket+"/o/{object...}", s.storage(CallGetObject))
	mux.Handle("DELETE "+bucket+"/o/{object...}", s.storage(CallDeleteObject))
	mux.Handle("POST /upload"+bucket+"/o", s.storage(CallInsertObject))
	mux.Handle("PUT /upload"+bucket+"/o", s.storage(CallInsertObject))
}

// storage serves a call of Cloud Storage under the faults. The fake's answer is held back, so that a fault can lose it.
func (s *Server) storage(call Call) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		// The body is read first, so that a slow writer holds up no other.
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxUploadBytes))
		if err == nil {
			r.Body = io.NopCloser(bytes.NewReader(body))
			name := objectName(r, body)
			err = s.guard(r.Context(), call, noTable, name, func() error { return s.callBucket(call, name, answer, r) })
		}
		if err != nil {
			jsonHandler(func(*http.Request) (any, error) { return nil, err }).ServeHTTP(w, r)
			return
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w) // fails only when the client has gone
	}
}

// objectName finds the object that a call is about, or a listing's prefix. An upload may name it in its first part.
func objectName(r *http.Request, body []byte) string {
	if name := cmp.Or(r.PathValue("object"), r.URL.Query().Get("name"), r.URL.Query().Get("prefix")); name != "" {
		return name
	}
	var metadata io.Reader = bytes.NewReader(body)
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if part, err := multipart.NewReader(bytes.NewReader(body), parameters["boundary"]).NextPart(); err == nil {
		metadata = part
	}
	var named struct{ Name string }
	_ = json.NewDecoder(metadata).Decode(&named) // the fake refuses what is malformed
	return named.Name
}

// callBucket passes one call at a time to the fake. The fake ignores ifGenerationMatch on deletes, reads and plain
// uploads, so it is checked here.
func (s *Server) callBucket(call Call, name string, answer *httptest.ResponseRecorder, r *http.Request) error {
	bucket := r.PathValue("bucket")
	if !bucketName.MatchString(bucket) {
		return invalid("Invalid bucket name: %q", bucket)
	}
	if call == CallInsertObject && (name == "" || len(name) > 1024) {
		return invalid("An object's name has 1 to 1,024 bytes")
	}
	s.bucketMu.Lock()
	defer s.bucketMu.Unlock()
	s.buckets.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: bucket})
	before := s.generation(bucket, name)
	query := r.URL.Query()
	if wanted := query.Get("ifGenerationMatch"); wanted != "" && (before != 0 || call == CallInsertObject) && wanted != strconv.FormatInt(before, 10) {
		return refuse(codes.FailedPrecondition, "At least one of the pre-conditions you specified did not hold.")
	}
	if limit, _ := strconv.Atoi(query.Get("maxResults")); call == CallListObjects && (limit == 0 || limit > maxListItems) {
		query.Set("maxResults", strconv.Itoa(maxListItems))
		r.URL.RawQuery = query.Encode()
	}
	r.Header.Del("Origin") // or the fake would let any web page read its answer
	s.buckets.HTTPHandler().ServeHTTP(answer, r)
	if s.generation(bucket, name) == before {
		return nil
	}
	return s.saveObject(bucket, name)
}

// generation is 0 for an object that does not exist.
func (s *Server) generation(bucket, name string) int64 {
	found, err := s.buckets.GetObjectStreaming(bucket, name)
	if err != nil {
		return 0
	}
	defer found.Close()
	return found.Generation
}

// saveObject makes the store agree with the fake about an object that has changed. The caller holds s.bucketMu.
func (s *Server) saveObject(bucket, name string) error {
	found, missing := s.buckets.GetObject(bucket, name)
	s.mu.Lock()
	defer s.mu.Unlock()
	if missing != nil {
		s.stats.ObjectsDeleted++
		return s.store.DropObject(bucket, name)
	}
	attributes, err := json.Marshal(found.ObjectAttrs)
	if err != nil {
		return err
	}
	s.stats.ObjectsWritten++
	s.stats.ObjectBytes += int64(len(found.Content))
	return s.store.SaveObject(bucket, name, attributes, found.Content)
}

func splitURI(uri string) (bucket, name string) {
	bucket, name, _ = strings.Cut(strings.TrimPrefix(uri, "gs://"), "/")
	return bucket, name
}

// Objects returns, in order, the URIs of the objects under a prefix such as gs://bucket/staging/.
func (s *Server) Objects(prefix string) []string {
	bucket, name := splitURI(prefix)
	s.bucketMu.Lock()
	defer s.bucketMu.Unlock()
	listed, _ := s.buckets.ListObjectsWithOptionsPaginated(bucket, fakestorage.ListOptions{Prefix: name}) // an unused bucket is empty
	var uris []string
	for _, found := range listed.Objects {
		uris = append(uris, "gs://"+bucket+"/"+found.Name)
	}
	return uris
}

// ReadObject returns the content of the object at a gs:// URI.
func (s *Server) ReadObject(uri string) ([]byte, error) {
	s.bucketMu.Lock()
	defer s.bucketMu.Unlock()
	found, err := s.buckets.GetObject(splitURI(uri))
	if err != nil {
		return nil, refuse(codes.NotFound, "Not found: URI %s", uri)
	}
	return found.Content, nil
}

// DeleteObject removes the object at a gs:// URI, as a lifecycle rule or a person might. It meets no fault.
func (s *Server) DeleteObject(uri string) error {
	bucket, name := splitURI(uri)
	s.bucketMu.Lock()
	defer s.bucketMu.Unlock()
	if err := s.buckets.Backend().DeleteObject(bucket, name); err != nil {
		return refuse(codes.NotFound, "Not found: URI %s", uri)
	}
	return s.saveObject(bucket, name)
}
