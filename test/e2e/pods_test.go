package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/testkit/rig"
)

const podToken = "a-token-that-no-stranger-may-learn"

func nameOfPod(t *testing.T, url string) string {
	host, err := os.Hostname()
	must(t, err)
	return host + "@" + strings.TrimPrefix(url, "http://")
}

// awaitStatusOf runs `weir status` until it says all of some parts, and expects its exit code then.
func awaitStatusOf(r *rig.Rig, w *rig.Weir, code int, parts ...string) {
	var status *rig.Weir
	r.Await(func() error {
		status = r.Start("status", "--url", w.URL(), "--token-file", r.WriteFile("token", podToken))
		status.Wait()
		for _, part := range parts {
			if !strings.Contains(status.Stdout(), part) {
				return fmt.Errorf("the status lacks %q:\n%s%s", part, status.Stdout(), status.Stderr())
			}
		}
		return nil
	})
	status.ExpectExit(code)
}

func TestWithOneOfThreePodsHeldStatusOnAnyOfThemNamesThePodTheCauseAndTheRemedy(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) {
			r := begin(t)
			topic := r.Topic(3)
			config := r.Config(topic, rig.Config{
				Top: rig.Keys{"token": podToken}, Kafka: rig.Keys{"group_protocol": protocol}, Pipeline: rig.Keys{"start": "committed"},
			})
			// The third partition has no offset, which holds whichever pod gets it.
			r.Start("offsets", "set", "-c", config, "--to-offset", topic.Name+"/0@0", "--to-offset", topic.Name+"/1@0").ExpectExit(0)
			pods := []*rig.Weir{r.Start("run", "-c", config), r.Start("run", "-c", config), r.Start("run", "-c", config)}
			var held *rig.Weir
			var well []*rig.Weir
			r.Await(func() error {
				held = nil
				well = nil
				for _, w := range pods {
					switch m := w.Metrics(); {
					case m.Sum("weir_held") == 1 && !m.Has("weir_lag_records"):
						held = w
					case m.Sum("weir_held") == 0 && m.Has("weir_lag_records"):
						well = append(well, w)
					}
				}
				return rig.Want(held != nil && len(well) == 2, "the partitions are not shared out yet")
			})
			for _, w := range pods {
				status := r.Start("status", "--url", w.URL(), "-c", config)
				status.ExpectExit(1)
				expectText(t, "the status", status.Stdout(),
					"pod "+nameOfPod(t, held.URL())+", "+r.Name+", topic "+topic.Name+", partitions [2]: held for", "(no-offset)", "cause:  ", "weir offsets set --pipeline",
					"Pod "+nameOfPod(t, well[0].URL())+"\n", "Pod "+nameOfPod(t, well[1].URL())+"\n")
				expectEqual(t, "the pods that are running", strings.Count(status.Stdout(), " running "), 2)
			}

			held.Kill()
			awaitStatusOf(r, well[0], 1, "Pod "+nameOfPod(t, held.URL())+": unknown", "connection refused", "session timeout")
		})
	}
}

func TestAnAddressThatAStrangerAnnouncesGetsNoTokenAndIsNotBelieved(t *testing.T) {
	r := begin(t)
	topic := r.Topic(2)
	w := r.Start("run", "-c", r.Config(topic, rig.Config{Top: rig.Keys{"token": podToken}}))
	heard := make(chan http.Header, 1)
	stranger := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		select {
		case heard <- request.Header:
		default:
		}
		name, _, _ := strings.Cut(nameOfPod(t, ""), "@")
		_, _ = fmt.Fprintf(out, `{"pod": {"name": %q, "address": %q}, "pipelines": []}`, name, request.Host)
	}))
	defer stranger.Close()
	name := nameOfPod(t, stranger.URL)
	announcing := cluster.Balancer(cluster.Config{Pod: func() string { return name }}, kgo.CooperativeStickyBalancer())
	r.Producer(kgo.ConsumerGroup(r.Group), kgo.ConsumeTopics(topic.Name), announcing)
	r.Producer(kgo.ConsumerGroup(r.Group), kgo.ConsumeTopics(topic.Name), kgo.ClientID("other-program"))

	awaitStatusOf(r, w, 1, "Pod "+name+": unknown", "not signed", `Pod "other-program" at `)
	header := <-heard
	if strings.Contains(fmt.Sprint(header), podToken) {
		t.Errorf("the token was sent: %v", header)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, w.URL()+"/api/v1/status", http.NoBody)
	must(t, err)
	request.Header = header
	response, err := stranger.Client().Do(request)
	must(t, err)
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	expectEqual(t, "the answer to a signature that was made for another address", response.StatusCode, http.StatusUnauthorized)
}

func TestAStaticMemberThatReturnsAtAnotherAddressIsAskedThere(t *testing.T) {
	r := begin(t)
	topic := r.Topic(2)
	topic.Send(2)
	start := func(instance string) *rig.Weir {
		return r.Start("run", "-c", r.Config(topic, rig.Config{Kafka: rig.Keys{"instance_id": instance, "client_id": "acme"}}))
	}
	stays := start("a")
	moves := start("b")
	topic.AwaitShared(stays, moves)
	awaitStatusOf(r, stays, 0, "Pod "+nameOfPod(t, moves.URL())+"\n")
	moves.Stop()
	moved := start("b")
	topic.AwaitShared(stays, moved)
	awaitStatusOf(r, stays, 0, "Pod "+nameOfPod(t, moved.URL())+"\n")
}
