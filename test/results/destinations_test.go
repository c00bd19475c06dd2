package results

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/sink/results"
	"github.com/weir/weir/internal/tool/validate"
)

// place is a destination that is down until it is mended.
type place struct {
	entry string
	// trouble is the error ID while it is down.
	trouble string
	mend    func()
	// read returns the JSON of each result that it holds, without weir's help.
	read func() []string
}

func inTable(w *world) place {
	w.box.BigQuery().SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.TablesGet}, {Permission: fakebq.TablesCreate}}})
	return place{"{table: quality, retention: 30d}", "permission-denied", func() { w.box.BigQuery().SetFaults(fakebq.Faults{}) }, func() (documents []string) {
		for _, row := range w.query("select name, tmst, kind, id, consumer_group, format, value from weir.quality") {
			documents = append(documents, fmt.Sprintf(`{"name":%q,"tmst":%v,"kind":%q,"id":%q,"group":%q,"format":%v,"value":%s}`, row...))
		}
		return documents
	}}
}

func (w *world) query(sql string) [][]any {
	w.Helper()
	found, err := sandbox.Query(w.Context(), filepath.Join(w.dir, "box"), sql)
	must(w.T, err)
	return found.Rows
}

func (w *world) kafka(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(w.box.Endpoints().Kafka))...)
	must(w.T, err)
	w.Cleanup(client.Close)
	return client
}

// inTopic has a broker that denies every topic, until it is mended.
func inTopic(w *world) place {
	var mended atomic.Bool
	w.box.Kafka().ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		w.box.Kafka().KeepControl()
		response := request.ResponseKind().(*kmsg.MetadataResponse)
		for _, topic := range request.(*kmsg.MetadataRequest).Topics {
			response.Topics = append(response.Topics, kmsg.MetadataResponseTopic{Topic: topic.Topic, ErrorCode: kerr.TopicAuthorizationFailed.Code})
		}
		return response, nil, !mended.Load() && len(response.Topics) > 0
	})
	return place{"{topic: results}", "permission-denied", func() { mended.Store(true) }, func() (documents []string) {
		client := w.kafka(kgo.ConsumeTopics("results"))
		for len(documents) < 3 {
			fetches := client.PollFetches(w.Context())
			must(w.T, fetches.Err())
			for message := range fetches.RecordsAll() {
				documents = append(documents, string(message.Value))
			}
		}
		return documents
	}}
}

func inFolder(w *world) place {
	dir := filepath.Join(w.dir, "out")
	w.write("out", "") // a file is in the way, since no mode stops root
	return place{"{url: file://out}", "result-refused", func() { must(w.T, os.Remove(dir)) }, w.objects(bucket.Location{Scheme: "file", Prefix: dir})}
}

func inCloudStorage(w *world) place {
	fake, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true})
	must(w.T, err)
	fake.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "lake"})
	return inBucket(w, "gs", fake.HTTPHandler())
}

func inS3(w *world) place {
	backend := s3mem.New()
	must(w.T, backend.CreateBucket("lake"))
	return inBucket(w, "s3", gofakes3.New(backend).Server())
}

func inBucket(w *world, scheme string, fake http.Handler) place {
	url, mend := w.gate(fake, http.StatusForbidden)
	location := bucket.Location{Scheme: scheme, Bucket: "lake", Prefix: "weir", Endpoint: url, Local: true}
	return place{fmt.Sprintf(`{url: "%s://lake/weir?endpoint=%s"}`, scheme, url), "permission-denied", mend, w.objects(location)}
}

func inElasticsearch(w *world) place {
	fake := newElasticsearch(w.T)
	url, mend := w.gate(fake, http.StatusServiceUnavailable)
	return place{fmt.Sprintf("{elasticsearch: {url: %q}}", url), "unavailable", mend, fake.documents}
}

// gate answers with a status in place of a server, until it is mended.
func (w *world) gate(fake http.Handler, status int) (url string, mend func()) {
	var mended atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if mended.Load() {
			fake.ServeHTTP(out, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		out.WriteHeader(status)
	}))
	w.Cleanup(server.Close)
	return server.URL, func() { mended.Store(true) }
}

func (w *world) objects(location bucket.Location) func() []string {
	return func() (documents []string) {
		b := bucket.Open(location)
		defer b.Close()
		for _, folder := range []string{"check", "miss", "profile"} {
			must(w.T, b.List(w.Context(), folder, func(key string) error {
				return b.Get(w.Context(), key, func(r io.Reader) error {
					content, err := io.ReadAll(r)
					documents = slices.AppendSeq(documents, strings.Lines(string(content)))
					return err
				})
			}))
		}
		return documents
	}
}

// summaries sorts documents, and leaves out what differs from run to run.
func summaries(t *testing.T, documents []string) (all []string) {
	t.Helper()
	for _, document := range documents {
		var d struct {
			results.Document
			State string
		}
		must(t, json.Unmarshal([]byte(document), &d))
		all = append(all, strings.TrimSpace(fmt.Sprintln(d.Format, d.Kind, d.Group, d.Name, d.ID, d.Tmst, string(d.Value), d.State)))
	}
	slices.Sort(all)
	return all
}

func (p *pod) logged() (documents []string) {
	for line := range strings.Lines(p.log.String()) {
		if strings.HasPrefix(line, "{") {
			documents = append(documents, line)
		}
	}
	return documents
}

func TestEachDestinationDownAndThenUp(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*world) place{
		"table": inTable, "topic": inTopic, "elasticsearch": inElasticsearch, "file": inFolder, "gs": inCloudStorage, "s3": inS3,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			d := open(w)
			p := w.start(d.entry+", {log: true}", "")
			if reached := validate.ReachResults(t.Context(), p.config); reached[0].OK || reached[0].Detail == "" || !reached[1].OK {
				t.Errorf("while it is down, validate finds %+v", reached)
			}
			profile := result(results.Profile, "p", 0, `{"records":3}`)
			profile.State = []byte("state")
			p.Publish(profile)
			delivered := make(chan error, 1)
			go func() {
				delivered <- p.Deliver(t.Context(), result(results.Check, "w", 1, `{"miss":1}`), result(results.Miss, "m", 1, `{"offset":7}`))
			}()
			want := []string{
				`1 check weir-check-c c w 1772359260000 {"miss":1}`, `1 miss weir-check-c c m 1772359260000 {"offset":7}`,
				`1 profile weir-c c p 1772359200000 {"records":3}`,
			}
			await(t, "the log to have them", func() bool { return slices.Equal(summaries(t, p.logged()), want) })
			await(t, "a trouble", func() bool { return p.first().Trouble != nil })
			if trouble := p.first().Trouble; string(trouble.ID) != d.trouble || trouble.Remedy == "" || !strings.Contains(p.log.String(), d.trouble) {
				t.Errorf("the trouble is %+v, and the log has\n%s", trouble, p.log)
			}
			if len(delivered) > 0 || len(p.page("misses", "").Misses) != 1 {
				t.Error("Deliver has not waited, or the API has")
			}
			p.wantMetrics("failing{} 1", "written_total{} 0")

			d.mend()
			must(t, <-delivered)
			await(t, "the trouble to pass", func() bool {
				s := p.first()
				return s.Trouble == nil && s.Written == 3 && p.ScopeOf(results.Lag, "").CaughtUp
			})
			p.wantMetrics("failing{} 0", "written_total{} 3", "queued_bytes{} 0", `dropped_total{,reason="unsent"} 0`)
			if name == "topic" {
				want[2] += " c3RhdGU="
			}
			if got := summaries(t, d.read()); !slices.Equal(got, want) {
				t.Errorf("it holds %q", got)
			}
			if reached := validate.ReachResults(t.Context(), p.config); !reached[0].OK {
				t.Errorf("once it is up, validate finds %+v", reached)
			}
		})
	}
}

func TestWhatWaitsForCompanyIsSentAtTheEnd(t *testing.T) {
	w := newWorld(t)
	p := w.start("{url: file://out}", "")
	p.Publish(result(results.Profile, "a", 0, `{}`), result(results.Profile, "b", 0, `{}`))
	p.stop()
	if got := w.objects(bucket.Location{Scheme: "file", Prefix: filepath.Join(w.dir, "out")})(); len(got) != 2 {
		t.Errorf("the folder has %q", got)
	}
}

func TestARowThatBigQueryRefusesHoldsNoOther(t *testing.T) {
	w := newWorld(t)
	p := w.start("{table: quality}", "")
	tooDeep := strings.Repeat(`{"hunter2":`, 600) + "1" + strings.Repeat("}", 600)
	p.deliver(result(results.Check, "a", 0, `{}`), result(results.Check, "deep", 0, tooDeep), result(results.Check, "b", 0, `{}`))
	if got := fmt.Sprint(w.query("select id from weir.quality order by id")); got != "[[a] [b]]" || strings.Contains(p.log.String(), "hunter2") {
		t.Errorf("the table has %s, and the log\n%s", got, p.log)
	}
	p.wantMetrics(`dropped_total{,reason="refused"} 1`)
}

func TestRowsAreDeliveredWhileADestinationIsDown(t *testing.T) {
	w := newWorld(t)
	must(t, w.kafka(kgo.AllowAutoTopicCreation()).ProduceSync(t.Context(), &kgo.Record{Topic: "in", Value: []byte(`{"n":1}`)}).FirstErr())
	down := inElasticsearch(w)
	p := w.newPod(down.entry+", {topic: results}", "")
	p.Publish(result(results.Lag, "l", 0, `{}`))
	p.run(func(ctx context.Context) {
		if err := p.service.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	await(t, "the row, with a destination in trouble", func() bool {
		topics := p.service.Pipelines()[0].Status().Topics
		return len(topics) == 1 && topics[0].Outputs[0].Written == 1 && p.first().Trouble != nil && p.Status()[1].Written > 0
	})
	down.mend()
	pipelines, err := service.Compile(t.Context(), p.config)
	if err != nil {
		t.Fatal(err)
	}
	if topics, err := pipelines[0].Topics(t.Context()); err != nil || !slices.Equal(topics, []string{"in"}) {
		t.Errorf("the pattern matches %v: %v", topics, err)
	}
	await(t, "the trouble to pass", func() bool { return p.first().Trouble == nil })
}
