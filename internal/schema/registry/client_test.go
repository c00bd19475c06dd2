package registry

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/sandbox/fakesr"
)

// rig is a registry, a client under test, and a producer's client.
type rig struct {
	*fakesr.Server
	client   *Client
	producer *sr.Client
}

func newRig(t *testing.T) *rig {
	t.Helper()
	server, err := fakesr.Start(fakesr.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	producer, err := sr.NewClient(sr.URLs(server.URL()))
	if err != nil {
		t.Fatal(err)
	}
	return &rig{server, connect(t, Config{URL: server.URL() + "/"}), producer}
}

func connect(t *testing.T, config Config) *Client {
	t.Helper()
	client, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func (r *rig) register(t *testing.T, subject string, schema sr.Schema) int {
	t.Helper()
	id, err := r.producer.RegisterSchema(t.Context(), subject, schema, -1, -1)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func protoFile(message string, imports ...string) sr.Schema {
	schema := sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3";`}
	for _, path := range imports {
		schema.Schema += fmt.Sprintf("import %q;", path)
		schema.References = append(schema.References, sr.SchemaReference{Name: path, Subject: path, Version: 1})
	}
	schema.Schema += "message " + message + " {}"
	return schema
}

// exported compares what a caller can see of two schemas.
var exported = cmpopts.IgnoreUnexported(Schema{})

func TestEachFormatIsFetchedOnceByIDAndByGUID(t *testing.T) {
	r := newRig(t)
	for name, schema := range map[string]sr.Schema{
		"AVRO": {Schema: `"string"`}, "PROTOBUF": protoFile("M"), "JSON": {Type: sr.TypeJSON, Schema: `{"type":"object"}`},
	} {
		id := r.register(t, name, schema)
		registered, err := r.producer.SchemaByVersion(t.Context(), name, 1)
		if err != nil {
			t.Fatal(err)
		}
		guid, _ := hex.DecodeString(strings.ReplaceAll(registered.GUID, "-", ""))
		before := r.Requests()
		for range 3 {
			want := &Schema{ID: id, Type: name, Text: registered.Schema.Schema}
			if got, err := r.client.byID(t.Context(), id, ""); !cmp.Equal(got, want, exported) {
				t.Fatalf("by id: got %+v, %v", got, err)
			}
			want.ID = 0
			if got, err := r.client.byGUID(t.Context(), [16]byte(guid)); !cmp.Equal(got, want, exported) {
				t.Fatalf("by GUID: got %+v, %v", got, err)
			}
		}
		if requests := r.Requests() - before; requests != 2 {
			t.Errorf("%s took %d requests", name, requests)
		}
	}
}

func TestReferencesComeOnceEachWithDependenciesFirst(t *testing.T) {
	r := newRig(t)
	r.register(t, "acme/base.proto", protoFile("Base"))
	left := r.register(t, "acme/left.proto", protoFile("Left", "acme/base.proto"))
	r.register(t, "acme/right.proto", protoFile("Right", "acme/base.proto"))
	id := r.register(t, "top-value", protoFile("Top", "acme/left.proto", "acme/right.proto", "acme/base.proto"))

	r.FailWhen(func(request *http.Request) int {
		if strings.Contains(request.URL.Path, "right") {
			return http.StatusBadGateway
		}
		return 0
	})
	_, err := r.client.byID(t.Context(), id, "")
	wantFault(t, err, fault.Passing, fault.Unavailable, "502")
	r.Fail(0)

	schema, err := r.client.byID(t.Context(), id, "")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for i, reference := range schema.References {
		names = append(names, reference.Name)
		if !strings.Contains(reference.Text, "message "+[]string{"Base", "Left", "Right"}[i]) {
			t.Errorf("%s is %s", reference.Name, reference.Text)
		}
	}
	if !slices.Equal(names, []string{"acme/base.proto", "acme/left.proto", "acme/right.proto"}) {
		t.Errorf("got %v", names)
	}
	before := r.Requests()
	if _, err := r.client.byID(t.Context(), left, ""); err != nil || r.Requests() != before+1 {
		t.Errorf("a known reference was fetched again: %d requests, %v", r.Requests()-before, err)
	}
}

func TestSoftDeletedReferencesStillResolve(t *testing.T) {
	r := newRig(t)
	r.register(t, "base.proto", protoFile("Base"))
	id := r.register(t, "top", protoFile("Top", "base.proto"))
	for _, subject := range []string{"top", "base.proto"} {
		if _, err := r.producer.DeleteSubject(t.Context(), subject, sr.SoftDelete); err != nil {
			t.Fatal(err)
		}
	}
	if schema, err := r.client.byID(t.Context(), id, ""); err != nil || len(schema.References) != 1 {
		t.Fatalf("got %+v, %v", schema, err)
	}
}

func TestBrokenReferencesHold(t *testing.T) {
	referring := func(subject string) string {
		return fmt.Sprintf(`{"schema":"x","references":[{"name":%q,"subject":%[1]q,"version":1}]}`, subject)
	}
	client := connect(t, Config{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/subjects/"), "/versions/1")
		next := map[string]string{"/schemas/ids/1": "a", "a": "b", "b": "a", "/schemas/ids/2": "gone", "/schemas/ids/3": "x"}[name]
		if name[0] == 'x' {
			next = name + "x"
		}
		if next == "" {
			http.Error(w, `{"error_code":40402}`, http.StatusNotFound)
			return
		}
		fmt.Fprint(w, referring(next))
	})})
	for id, want := range map[int]string{
		1: `cycle: subject "a" version 1 -> subject "b" version 1 -> subject "a" version 1`,
		2: `subject "gone" version 1, which the registry lacks`,
		3: `more than 2000 schemas`,
	} {
		_, err := client.byID(t.Context(), id, "")
		wantFault(t, err, fault.NeedsPerson, fault.BadSchema, want)
	}
}

func TestLatest(t *testing.T) {
	r := newRig(t)
	const odd = "a/b c?d#%2F"
	for _, subject := range []string{odd, "", ".."} {
		_, err := r.client.Latest(t.Context(), subject)
		wantFault(t, err, fault.NeedsPerson, fault.NotFound, "no such subject")
		if !errors.Is(err, ErrNoSubject) {
			t.Errorf("%q: %v is not ErrNoSubject", subject, err)
		}
	}
	for _, text := range []string{`"int"`, `"long"`} {
		id := r.register(t, odd, sr.Schema{Schema: text})
		if got, err := r.client.Latest(t.Context(), odd); !cmp.Equal(got, &Schema{ID: id, Type: "AVRO", Text: text}, exported) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestThePasswordIsReadForEachRequest(t *testing.T) {
	r := newRig(t)
	r.RequireBasicAuth("weir", "new")
	password := fixed(secret)
	client := connect(t, Config{URL: r.URL(), Username: "weir", Password: func() (string, error) { return password() }})
	wantFault(t, client.Ping(t.Context()), fault.NeedsPerson, fault.PermissionDenied, "registry.password")
	password = func() (string, error) { return "", errors.New("no such file") }
	wantFault(t, client.Ping(t.Context()), fault.NeedsPerson, fault.PermissionDenied, "no such file")
	password = fixed("new")
	if err := client.Ping(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// waitForAskers returns once that many callers wait for an id.
func waitForAskers(t *testing.T, c *Client, id, askers int) {
	t.Helper()
	for got := 0; got != askers && t.Context().Err() == nil; runtime.Gosched() {
		c.schemas.mu.Lock()
		if f := c.schemas.flights[Name{ID: id}]; f != nil {
			got = f.askers
		}
		c.schemas.mu.Unlock()
	}
}

func TestAskersShareARequestThatOutlivesTheFirstOfThem(t *testing.T) {
	r := newRig(t)
	id := r.register(t, "s", sr.Schema{Schema: `"int"`})
	release := make(chan struct{})
	before := r.Requests()
	r.FailWhen(func(*http.Request) int { <-release; return 0 })
	results := make(chan error)
	ask := func(ctx context.Context) { _, err := r.client.byID(ctx, id, ""); results <- err }

	first, leave := context.WithCancel(t.Context())
	go ask(first)
	waitForAskers(t, r.client, id, 1)
	for range 8 {
		go ask(t.Context())
	}
	waitForAskers(t, r.client, id, 9)
	leave()
	if err := <-results; !errors.Is(err, context.Canceled) {
		t.Errorf("the asker that left got %v", err)
	}
	close(release)
	for range 8 {
		if err := <-results; err != nil {
			t.Error(err)
		}
	}
	if requests := r.Requests() - before; requests != 1 {
		t.Errorf("%d requests", requests)
	}
}

func TestARequestEndsWithItsLastAsker(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	ended := make(chan struct{})
	var requests atomic.Int32
	client := connect(t, Config{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			leave()
			<-r.Context().Done()
			close(ended)
		}
		fmt.Fprint(w, `{"schema":"x","ruleSet":{"domainRules":[{"kind":"NOVEL"}]}}`)
	})})
	client.server.http.Timeout = 0
	if _, err := client.byID(ctx, 1, ""); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if _, err := client.byID(t.Context(), 1, ""); err != nil {
		t.Fatalf("the next asker got %v", err)
	}
	<-ended
}
