package schemas

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/service"
)

// pod is one running weir.
type pod struct {
	service *service.Service
	stop    func()
}

// events is a pipeline from the topic events to the table events. Each argument is more YAML, or empty.
func events(f format, pipelineKeys, outputKeys string) string {
	join := func(parts ...string) string {
		return "{" + strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ") + "}"
	}
	return join("name: events, topics: [events], format: "+f.setting, pipelineKeys, "outputs: ["+join("table: events", outputKeys)+"]")
}

// load writes a config of some pipelines, and loads it.
func (w *world) load(pipelines ...string) *config.Config {
	w.Helper()
	e := w.box.Endpoints()
	c, err := config.Load(w.write("weir.yaml", fmt.Sprintf(`
kafka: {brokers: [%q]}
registry: {url: %q}
bigquery: {project: %s, dataset: %s, emulator: {http: %q, grpc: %q}}
pipelines: [%s]
`, e.Kafka, e.Registry, project, dataset, e.BigQueryHTTP, e.BigQueryGRPC, strings.Join(pipelines, ", "))), config.Options{})
	w.must(err)
	return c
}

func (w *world) service(options service.Options, pipelines []string) *service.Service {
	w.Helper()
	options.Log = zaptest.NewLogger(w, zaptest.Level(zap.WarnLevel))
	running, err := service.New(w.Context(), w.load(pipelines...), options)
	w.must(err)
	return running
}

// start runs pipelines until the test ends, or the pod is stopped.
func (w *world) start(pipelines ...string) *pod {
	w.Helper()
	return w.run(w.service(service.Options{}, pipelines))
}

func (w *world) run(running *service.Service) *pod {
	p := &pod{service: running}
	ctx, cancel := context.WithCancel(w.Context())
	done := make(chan error)
	go func() { done <- p.service.Run(ctx) }()
	p.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			w.Error(err)
		}
	})
	w.Cleanup(p.stop)
	w.pods = append(w.pods, p)
	return p
}

// drain runs pipelines until they have caught up.
func (w *world) drain(pipelines ...string) *pod {
	w.Helper()
	p := &pod{service: w.service(service.Options{UntilCaughtUp: true, LastingHold: time.Second}, pipelines)}
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	w.must(p.service.Run(ctx))
	w.must(ctx.Err())
	return p
}

func (p *pod) status() pipeline.Status { return p.service.Pipelines()[0].Status() }

// counts are those of the first topic at the first output.
func (p *pod) counts() pipeline.OutputStatus { return p.status().Topics[0].Outputs[0] }

// awaitTrouble returns the pod's first trouble, once it has one.
func (w *world) awaitTrouble(p *pod) (trouble pipeline.Trouble) {
	w.Helper()
	w.await("a trouble", func() bool {
		troubles := p.status().Troubles
		if len(troubles) > 0 {
			trouble = troubles[0]
		}
		return len(troubles) > 0
	})
	return trouble
}

// committed adds up the offsets that the broker has for a pipeline's group in a topic.
func (w *world) committed(pipeline, topic string) (records int) {
	w.Helper()
	offsets, err := kadm.NewClient(w.producer).FetchOffsets(w.Context(), "weir-"+pipeline)
	if !errors.Is(err, kerr.GroupIDNotFound) {
		w.must(err)
	}
	for _, offset := range offsets[topic] {
		records += int(max(offset.At, 0))
	}
	return records
}

// awaitCommitted waits until a pipeline has committed all that was sent to some topics.
func (w *world) awaitCommitted(pipeline string, topics ...string) {
	w.Helper()
	for _, topic := range topics {
		w.await("the commits in "+topic, func() bool { return w.committed(pipeline, topic) == w.sent[topic] })
	}
}

func (w *world) catchUp() {
	w.Helper()
	w.awaitCommitted("events", "events")
}

func (w *world) expectMentions(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("%q does not mention %q", text, part)
		}
	}
}
