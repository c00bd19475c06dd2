//go:build interop

package chart

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/testkit/rig"
)

// Token is the one in a Release's Secret.
const Token = "the-token-of-this-test"

// OnSandbox returns a rig whose broker is a sandbox's.
func OnSandbox(tb testing.TB) (*rig.Rig, sandbox.Endpoints) {
	tb.Helper()
	s, err := sandbox.Start(sandbox.Options{Dir: tb.TempDir(), FreePorts: true, Fleeting: true})
	Must(tb, err)
	tb.Cleanup(func() { Must(tb, s.Close()) })
	return rig.On(tb, s.Endpoints().Kafka), s.Endpoints()
}

// Release is a use of the chart that works only if its config, schema files, variables and Secrets all reach weir.
type Release struct {
	// Values is the path of its values.
	Values  string
	Secrets Objects

	rig   *rig.Rig
	topic *rig.Topic
	sent  []rig.Sent
}

// NewRelease makes a topic, and values that take it to the rig's table.
func NewRelease(tb testing.TB, r *rig.Rig) *Release {
	tb.Helper()
	topic := r.Topic(2)
	values := Write(tb, rig.Keys{
		"config": rig.Keys{
			"kafka":    rig.Keys{"brokers": []string{"${BROKER}"}},
			"bigquery": rig.Keys{"project": rig.Project, "dataset": rig.Dataset, "emulator": rig.Keys{"http": r.BigQuery.HTTPAddr(), "grpc": r.BigQuery.GRPCAddr()}},
			"pipelines": []rig.Keys{{
				"name": r.Name, "topics": []string{topic.Name}, "format": "protobuf",
				"schema":       rig.Keys{"file": "event.proto", "message": "Event"},
				"outputs":      []rig.Keys{{"table": rig.Table, "columns": rig.Keys{"hash": []string{"name"}, "hash_key_file": "/etc/weir-secrets/orders/pepper"}}},
				"dead_letters": rig.Keys{"table": rig.DeadLetters},
			}},
		},
		"schemas": rig.Keys{"files": rig.Keys{
			"event.proto":        `syntax = "proto3"; import "common/event.proto"; message Event { int64 id = 1; string name = 2; Kind kind = 9; }`,
			"common/event.proto": `syntax = "proto3"; enum Kind { PLAIN = 0; }`,
		}},
		"secrets": []string{"orders"},
		"token":   rig.Keys{"key": "page"},
		"env":     []rig.Keys{{"name": "BROKER", "valueFrom": rig.Keys{"secretKeyRef": rig.Keys{"name": "orders", "key": "broker"}}}},
	})
	secret := Secret("orders", map[string]string{"broker": r.Broker, "pepper": "the-hash-key-of-this-test", "page": Token + "\n"})
	return &Release{Values: values, Secrets: Objects{secret}, rig: r, topic: topic}
}

// ExpectWorks starts a pod, and expects it to pass its probes, deliver, and stop cleanly.
// Its API must answer with these codes, without the token and with it.
func (rel *Release) ExpectWorks(tb testing.TB, pod Pod, objects Objects, withoutToken, withToken int) {
	tb.Helper()
	w := pod.Start(tb, rel.rig, append(objects, rel.Secrets...))
	c := pod.Containers[0]
	for _, path := range []string{c.StartupProbe.HTTPGet.Path, c.LivenessProbe.HTTPGet.Path, c.ReadinessProbe.HTTPGet.Path, "/metrics"} {
		w.AwaitCode(path, http.StatusOK)
	}
	rel.sent = append(rel.sent, rel.topic.SendEach(100, func(id int64) *kgo.Record {
		return &kgo.Record{Value: rig.Event{ID: id, Name: "an event"}.Encode()}
	})...)
	rel.topic.AwaitCommitted()
	rel.rig.ExpectOnce(rig.Table, rel.sent)

	for _, path := range []string{"/api/v1/status", fmt.Sprintf("/api/v1/pipelines/%s/profiles", rel.rig.Name)} {
		if code, _ := w.Get(path); code != withoutToken {
			tb.Errorf("%s answers %d without the token, want %d", path, code, withoutToken)
		}
		request, err := http.NewRequestWithContext(tb.Context(), http.MethodGet, w.URL()+path, nil)
		Must(tb, err)
		request.Header.Set("Authorization", "Bearer "+Token)
		response, err := http.DefaultClient.Do(request)
		Must(tb, err)
		response.Body.Close()
		if response.StatusCode != withToken {
			tb.Errorf("%s answers %d with the token, want %d", path, response.StatusCode, withToken)
		}
	}
	w.Stop()
}
