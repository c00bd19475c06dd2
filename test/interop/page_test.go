//go:build interop

package interop

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/sandbox/fakebq"
)

// startServing runs weir, and returns the URL that it prints.
func startServing(t *testing.T, args ...string) (origin string, stop func()) {
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	check(t, err)
	defer output.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cmd := command(ctx, t, weirBinary, args...)
	cmd.Env = append(cmd.Env, "TMPDIR="+t.TempDir())
	cmd.Stdout = output
	cmd.Stderr = output
	check(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		cancel()
		_ = cmd.Wait() // it was killed
	})
	t.Cleanup(stop)
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		text, _ := os.ReadFile(output.Name())
		if found := regexp.MustCompile(`(?:"url":"|The page: +)(http://127\.0\.0\.1:\d+)\D`).FindSubmatch(text); found != nil {
			return string(found[1]), stop
		} else if time.Now().After(deadline) {
			t.Fatalf("weir serves nothing:\n%s", text)
		}
	}
}

func TestThePageFromEmptyToHeldToOutOfTouch(t *testing.T) {
	t.Parallel()
	const (
		token = "a-token-for-the-page"
		// Apache Kafka refuses such a topic, and the sandbox's broker does not.
		topic, field, value, group = "in<b>topic</b>", "<i>field</i>", `<img src=/planted onerror="document.title=1">`, "<u>a/group</u>"
	)
	dir := t.TempDir()
	box, err := sandbox.Start(sandbox.Options{Dir: dir, FreePorts: true, Fleeting: true})
	check(t, err)
	t.Cleanup(func() { _ = box.Close() })
	client, err := kgo.NewClient(kgo.SeedBrokers(box.Endpoints().Kafka), kgo.AllowAutoTopicCreation())
	check(t, err)
	defer client.Close()
	send := func(topic string, at time.Time, fields any) {
		text, _ := json.Marshal(fields)
		check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: text, Timestamp: at}).FirstErr())
	}
	for _, name := range []string{topic, "wide", "asked", "answered"} {
		check(t, box.Kafka().CreateTopic(name, 2, nil))
	}
	tokenFile := writeFile(t, token+"\n")
	origin, stop := startServing(t, "run", "--sandbox", dir, "-c", writeFile(t, fmt.Sprintf(`
listen: 127.0.0.1:0
token_file: %q
pipelines:
  - {name: events, topic_pattern: "in.*", format: json, outputs: [{table: events}], quality: {profile: {top: [said]}}}
  - {name: wide, topics: [wide], format: json, json: {max_columns: 700}}
checks:
  - name: answers
    window: 1s
    idle_after: 1s
    accuracy: {source: {topic: asked, format: json, key: [said, id]}, target: {topic: answered, format: json, key: [said, id]}, min_matched: 1}
results: [{table: measured}]
watch: [{group: %q, every: 1s}]
`, tokenFile, group)))
	b := openBrowser(t, origin, token)

	// Empty. A group that does not exist has no lag of 0.
	b.visit("")
	b.awaitText("main", "2 partitions", "No window has closed yet", group+" cannot be measured", "unknown unknown unknown unknown")
	b.look("empty")
	b.visit("pipeline/events")
	b.awaitText("main", "Over time this pod", topic, "No records have been profiled yet")
	b.look("empty-pipeline")
	b.visit("watch/" + url.PathEscape(group))
	b.awaitText("main", group, "Lag unknown", "Headroom unknown")

	send(topic, time.Now(), object{"said": value, field: 1})
	check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte("{cut short")}).FirstErr())
	send("asked", time.Now().Add(-time.Minute), object{"said": value, "id": int64(1)<<62 + 1})
	for minute := range 10 {
		wide := object{}
		for i := range 700 {
			wide[fmt.Sprintf("sensor_%03d", i)] = (i + 3) * (minute + 5) % 97
		}
		send("wide", time.Now().Add(-time.Duration(minute)*time.Minute), wide)
	}

	// 700 columns, by keyboard alone.
	b.visit("")
	b.awaitText("main", "Pipelines")
	for tabs := 0; b.eval("document.activeElement.hash") != "#/pipeline/wide"; tabs++ {
		b.press("Tab")
		if tabs > 30 {
			t.Fatal("Tab does not reach the pipeline")
		}
	}
	b.press("Enter")
	const columnRows = `document.querySelectorAll('[aria-label=Columns] tbody tr').length`
	b.awaitText("main", "700 of 700 columns")
	b.await(columnRows, "25")
	b.look("700-columns")
	b.press("/", "_", "6", "9")
	b.awaitText("main", "10 of 700 columns", "sensor_699")
	asOf := b.eval("document.getElementById('source').innerText")
	b.await(fmt.Sprintf("document.getElementById('source').innerText != %q", asOf), "true")
	b.await("document.activeElement.value + ' ' + "+columnRows, "_69 10") // a refresh keeps the focus and the search

	// Markup stays text.
	const planted = "document.querySelectorAll('main :is(b, i, u, img)').length"
	b.visit("pipeline/events")
	b.awaitText("main", topic, field, value, "undecodable at events", "create the table", "1 written")
	b.await(planted, "0")
	b.look("markup")
	b.visit("check/answers")
	b.awaitText("[aria-label=Misses]", value, "4611686018427387905")
	b.await(planted, "0")
	b.await(`try { document.body.innerHTML = '<b></b>' } catch (error) { error.name }`, "TypeError")
	b.expectComplaint("TrustedHTML")

	if status := run(t, "", weirBinary, "status", "--url", origin, "--token-file", tokenFile, "--pipeline", "wide"); !strings.Contains(string(status), "running") {
		t.Errorf("weir status says:\n%s", status)
	}

	const background = "getComputedStyle(document.body).backgroundColor"
	light := b.eval(background)
	b.emulate(1280, "dark")
	b.await(fmt.Sprintf("%s != %q", background, light), "true")
	b.eval("document.getElementById('theme').focus()")
	b.press("Enter")
	b.await(background, light)
	b.press("Enter", "Enter")
	b.awaitText("#theme", "auto")

	// A new token shuts the page out, until it is reloaded.
	check(t, os.WriteFile(tokenFile, []byte("the-next-token"), 0o600))
	b.awaitText("[role=alert]", "the token is no longer accepted", "Reload the page")
	b.mu.Lock()
	b.password = "the-next-token"
	b.mu.Unlock()
	b.call("Page.reload", nil, nil)
	b.await("document.querySelector('[role=alert]')?.innerText === '' && document.querySelector('h1') != null", "true")

	// Held: it comes first, with its remedy, and goes once it is mended. This is late because a new table's refusals count as passing.
	box.BigQuery().SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.TablesUpdateData}}})
	send(topic, time.Now(), object{"said": "later"})
	b.visit("")
	b.awaitText("main .problem", "events is held", "permission-denied", "What to do grant weir's account bigquery.tables.updateData")
	b.awaitText("[aria-label=Problems]", "Results to table", "are held")
	b.await(planted, "0")
	b.look("held")
	box.BigQuery().SetFaults(fakebq.Faults{})
	b.await("document.querySelector('main').innerText.includes('events is held')", "false")

	stop()
	b.awaitText("[role=alert]", "lost touch with weir", "weir cannot be reached")
	b.awaitText("h1", "State unknown")
	b.look("out-of-touch")
}

func TestTheDemoFillsThePage(t *testing.T) {
	t.Parallel()
	origin, _ := startServing(t, "demo", "--keep", "--listen", "127.0.0.1:0")
	b := openBrowser(t, origin, "")
	b.visit("")
	b.awaitText("main", "orders running", "shop-payments running", "left, by time", "Matched in the last window", "largest", "billing", "working")
	b.visit("pipeline/shop-payments")
	b.awaitText("main", "Columns the whole group", "rule-failed", "add risk_score", "has_country", "wallet", "median", "distinct")
	b.look("demo-pipeline")
	b.visit("pipeline/orders")
	b.awaitText("main", "version 1 of orders-for-couriers-value", "hidden")
	b.visit("check/checkouts_paid")
	b.awaitText("main", "passed", "missed", "checkout_id co-")
	b.look("demo-check")
	b.visit("check/takings")
	b.awaitText("[aria-label=Results]", "payments", "largest")
	b.visit("watch/billing")
	b.awaitText("main", "Over time", "shop-payments")
	b.look("demo-watch")
	expectVerdicts(b)
}

// expectVerdicts gives the page's judgement what would take a pipeline hours to come to.
func expectVerdicts(b *browser) {
	for change, want := range map[string]string{
		``: "",
		`p.lag = {lag_seconds: 299, headroom_seconds: 9000}`:                          "",
		`p.lag = {lag_seconds: 300, headroom_seconds: null}`:                          "warn p is 5m behind",
		`p.lag = {lag_seconds: 0, headroom_seconds: 600}`:                             "",
		`p.lag = {lag_seconds: 60, headroom_seconds: 600}`:                            "bad p can lose data in 10m",
		`p.lag = {lag_seconds: 90000, headroom_seconds: 86400}`:                       "bad p can lose data in 1d",
		`p.freshness = [{topic: 't', stale: true}]; p.status.topics = [{lost: 1200}]`: "bad p has lost up to 1,200 records, warn p has stale data",
		`p.freshness = [{topic: 'of another pod', stale: true}]`:                      "",
		`p.freshness = [{topic: 't', drift: [{measure: 'volume'}]}]`:                  "note p has drifted",
		`p.status.targets = [{subject: 's', refused: {version: 2}}]`:                  "warn p refuses version 2 of s",
		`p.status.troubles = [{held: false}]; w.state = 'lost'`:                       "bad w has lost data, warn p is retrying",
		`w.lag_seconds = 61; w.headroom_seconds = 0`:                                  "bad w can lose data at any moment",
	} {
		got := b.eval(fmt.Sprintf(`import('./page/problems.js').then(({problemsOf}) => {
			const status = {name: 'p', troubles: [], topics: [], partitions: [{topic: 't'}]}
			const p = {status, scope: 'pod', lag: {}, history: [], bad_records: [], freshness: []}, w = {name: 'w'}
			%s
			return problemsOf({pipelines: [p], watches: [w], checks: [], destinations: [], reload: {succeeded: true}}).map(x => [x.tone, x.name, x.title].join(' ')).join(', ')
		})`, change))
		if got != want {
			b.t.Errorf("after %s: got %q, want %q", change, got, want)
		}
	}
}

func TestThePageShowsOtherPodsAPausedPipelineAndARefusedConfig(t *testing.T) {
	t.Parallel()
	const token = "a-token-for-the-page"
	dir := t.TempDir()
	box, err := sandbox.Start(sandbox.Options{Dir: dir, FreePorts: true, Fleeting: true})
	check(t, err)
	t.Cleanup(func() { _ = box.Close() })
	check(t, box.Kafka().CreateTopic("orders", 2, nil))
	const text = `
listen: 127.0.0.1:0
token: ` + token + `
pipelines:
  - {name: unset, topics: [orders], format: json, start: committed}
  - {name: resting, topics: [orders], format: json, paused: true}
`
	config := writeFile(t, text)
	origin, _ := startServing(t, "run", "--sandbox", dir, "-c", config)
	other, kill := startServing(t, "run", "--sandbox", dir, "-c", config)
	other = strings.TrimPrefix(other, "http://")
	b := openBrowser(t, origin, token)
	b.visit("")
	b.awaitText("main", other+": unset is held", "resting is paused")
	b.awaitText("[aria-label=Pods]", other, "orders/0", "orders/1", "paused")

	check(t, os.WriteFile(config, []byte(text+"lisen: 1\n"), 0o600))
	b.awaitText("main", "The config cannot be reloaded", `did you mean "listen"`, other+": its config cannot be reloaded")
	b.look("pods")
	kill()
	b.awaitText("main", other+": its state is unknown", "connection refused")
}
