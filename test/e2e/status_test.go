package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/weir/weir/internal/sandbox/fakebq"
	"github.com/weir/weir/internal/testkit/rig"
)

func TestAHeldOutputStopsOnlyWhatFeedsItAndStatusSaysWhy(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"at-least-once", "exactly-once"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			topics := r.Topics(2, 2)
			denied := topics[0]
			allowed := topics[1]
			config := delivering(mode, "{topic}")
			config.Pipeline["topics"] = []string{denied.Name, allowed.Name}
			r.BigQuery.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.TablesGet, Table: denied.Name}}})
			waiting := denied.Send(100)
			w := r.Start("run", "-c", r.Config(nil, config))
			url := w.AwaitLog("serving the API")["url"].(string)
			w.AwaitMetric(1, "weir_held", "error=permission-denied")
			passing := allowed.Send(100)
			allowed.AwaitCommitted()
			r.ExpectOnce(allowed.Name, passing)

			status := r.Start("status", "--url", url)
			status.ExpectExit(1)
			for _, said := range []string{"held", "topic " + denied.Name, "partitions [0 1]", "remedy: grant weir's account bigquery.tables.get"} {
				if !strings.Contains(status.Stdout(), said) {
					t.Errorf("the status does not say %q:\n%s", said, status.Stdout())
				}
			}

			r.BigQuery.SetFaults(fakebq.Faults{})
			denied.AwaitCommitted()
			r.ExpectOnce(denied.Name, waiting)
			w.AwaitState("running")
			r.Start("status", "--url", url).ExpectExit(0)
		})
	}
}

func TestStatusAsksAtTheConfigsAddressAndPrintsOnePipelineAsJSON(t *testing.T) {
	r := begin(t)
	topic := r.Topic(1)
	topic.Send(5)
	pipelines := []rig.Keys{{"name": r.Name, "topics": []string{topic.Name}, "format": "json"}, {"name": r.Name + "-other", "topics": []string{topic.Name}, "format": "json"}}
	w := r.Start("run", "-c", r.Config(nil, rig.Config{Top: rig.Keys{"pipelines": pipelines}}))
	topic.AwaitCommitted()
	config := r.Config(nil, rig.Config{Top: rig.Keys{"pipelines": pipelines, "listen": strings.TrimPrefix(w.URL(), "http://")}})

	status := r.Start("status", "-c", config, "--pipeline", r.Name, "--json")
	status.ExpectExit(0)
	var printed struct{ Pipelines []rig.Status }
	must(t, json.Unmarshal([]byte(status.Stdout()), &printed))
	if p := printed.Pipelines; len(p) != 1 || p[0].Name != r.Name || !strings.Contains(status.Stdout(), `"consumed":5,`) {
		t.Errorf("the status is %s", status.Stdout())
	}
}

func TestStatusSendsTheTokenAndAClosedAPILeavesTheProbes(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	token := r.WriteFile("token", "first\n")
	config := r.Config(r.Topic(1), rig.Config{Top: rig.Keys{"token_file": token}})
	guarded := r.Start("run", "-c", config)
	closed := r.Start("run", "-c", r.Config(r.Topic(1), rig.Config{Top: rig.Keys{"api": false}, Pipeline: rig.Keys{"name": r.Name + "-closed"}}))
	for w, said := range map[*rig.Weir]string{guarded: "401 Unauthorized; give its token with --token-file", closed: "the config says api: false"} {
		w.AwaitCode("/readyz", 200)
		w.AwaitCode("/metrics", 200)
		status := r.Start("status", "--url", w.URL())
		status.ExpectExit(1)
		if !strings.Contains(status.Stderr(), said) {
			t.Errorf("the status does not say %q:\n%s", said, status.Stderr())
		}
	}
	r.Start("status", "--url", guarded.URL(), "-c", config).ExpectExit(0)
	r.WriteFile("token", "second\n")
	r.Start("status", "--url", guarded.URL(), "--token-file", r.WriteFile("old", "first\n")).ExpectExit(1)
	r.Start("status", "--url", guarded.URL(), "--token-file", token).ExpectExit(0)
}
