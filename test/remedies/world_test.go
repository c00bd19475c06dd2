package remedies

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/testkit/rig"
)

type keys = rig.Keys

// world is an operator's view of one weir. Its pipeline takes schemaless JSON from one partition to a table, until a story changes that.
type world struct {
	*rig.Rig
	t     *testing.T
	topic *rig.Topic
	// These are the config's blocks, which are written out for each command.
	top, pipeline, output keys
	weir                  *rig.Weir
	// running is the path of the config that weir was started with.
	running string

	// id is the hold that the story is about, and remedy is what weir last said to do.
	id      fault.ID
	remedy  string
	wasHeld bool
}

func newWorld(t *testing.T, id fault.ID) *world {
	w := &world{Rig: rig.New(t), t: t, id: id, top: keys{}, output: keys{"table": rig.Table}}
	topics := w.Topics(2, 1)
	w.topic = topics[0]
	w.pipeline = keys{"name": w.Name, "topics": []string{w.topic.Name}, "format": "json", "outputs": []keys{w.output}}
	// With a second pipeline in the config, a command works only if it says which one it means.
	bystander := keys{"name": w.Name + "-bystander", "topics": []string{topics[1].Name}, "format": "json", "outputs": []keys{{"table": "bystander"}}}
	w.top["pipelines"] = []keys{w.pipeline, bystander}
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) config() string { return w.Config(nil, rig.Config{Top: w.top}) }

func (w *world) send(values ...string) {
	for _, value := range values {
		w.topic.Produce(kgo.StringRecord(value))
	}
}

func (w *world) start() {
	w.running = w.config()
	w.weir = w.Start("run", "-c", w.running)
}

// drain delivers what the topic has, as a weir that ran earlier did.
func (w *world) drain() { w.Drain(w.config(), "--pipeline", w.Name) }

// hold starts weir, and waits until the pipeline has the story's hold.
func (w *world) hold() {
	w.t.Helper()
	w.start()
	w.awaitHold(w.id)
}

func (w *world) awaitHold(id fault.ID) {
	w.t.Helper()
	w.awaitHoldAmong(id, func() []rig.Trouble { return w.weir.Status().Troubles })
}

func (w *world) awaitHoldAmong(id fault.ID, troubles func() []rig.Trouble) {
	w.t.Helper()
	w.Await(func() error {
		found := troubles()
		for _, trouble := range found {
			if trouble.Held && trouble.Error == string(id) {
				w.remedy = trouble.Remedy
				w.wasHeld = w.wasHeld || id == w.id
				w.t.Logf("%s: %s; %s", id, trouble.Cause, trouble.Remedy)
				return nil
			}
		}
		return fmt.Errorf("waiting for the hold %s, weir has %+v", id, found)
	})
}

// told requires that the remedy has some words, which the story goes on to follow.
func (w *world) told(words string) {
	w.t.Helper()
	w.quote(regexp.QuoteMeta(words))
}

// quote returns the groups of a pattern that the remedy must match.
func (w *world) quote(pattern string) []string {
	w.t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(w.remedy)
	if found == nil {
		w.t.Fatalf("the remedy %q does not match %s", w.remedy, pattern)
	}
	return found[1:]
}

// run runs the first weir command that the remedy quotes after some words. Blanks are pairs of a placeholder and its value.
func (w *world) run(after string, blanks ...string) {
	w.t.Helper()
	command := w.quote(regexp.QuoteMeta(after) + "[^`]*`weir ([^`]+)`")[0]
	args := strings.Fields(strings.NewReplacer(blanks...).Replace(command))
	w.Start(append(args, "-c", w.config())...).ExpectExit(0)
}

// stopAndRun is run for a command that needs weir to be stopped. It starts weir again.
func (w *world) stopAndRun(after string, blanks ...string) {
	w.t.Helper()
	w.told("stop weir")
	w.weir.Stop()
	w.run(after, blanks...)
	w.start()
}

// set copies a key's value from the remedy into a block of the config. A dotted key leads into inner blocks.
func (w *world) set(block keys, key string, blanks ...string) {
	w.t.Helper()
	text := w.quote(regexp.QuoteMeta(key) + `: (\[[^\]]*\]|\{[^}]*\}|[\w-]+)`)[0]
	var value any
	w.must(yaml.Unmarshal([]byte(strings.NewReplacer(blanks...).Replace(text)), &value))
	path := strings.Split(key, ".")
	for _, name := range path[:len(path)-1] {
		if block[name] == nil {
			block[name] = keys{}
		}
		block = block[name].(keys)
	}
	block[path[len(path)-1]] = value
}

// restart has the pipeline start again with a changed config, by the reload that `weir status` must have promised.
func (w *world) restart() {
	w.t.Helper()
	status := w.Start("status", "--url", w.weir.URL())
	status.Wait()
	if !strings.Contains(status.Stdout(), "reloads a changed config") {
		w.t.Errorf("the status does not say that weir reloads:\n%s", status.Stdout())
	}
	const reloaded = "the config is reloaded"
	before := len(w.weir.Logged(reloaded))
	w.must(os.Rename(w.config(), w.running))
	w.Await(func() error {
		return rig.Want(len(w.weir.Logged(reloaded)) > before, "weir has not reloaded: %v", w.weir.Logged("cannot be reloaded"))
	})
}

// resumes waits until the pipeline has delivered everything, and has no trouble left.
func (w *world) resumes() {
	w.t.Helper()
	w.Await(func() error {
		status := w.weir.Status()
		committed := fmt.Sprint(w.topic.Committed())
		ends := fmt.Sprint(w.topic.Ends())
		return rig.Want(status.State == "running" && committed == ends, "committed %s of %s, and the status is %+v", committed, ends, status)
	})
}

// expectRows compares some columns of a table, in the order of the first.
func (w *world) expectRows(table, columns, want string) {
	w.t.Helper()
	if got := fmt.Sprint(w.Query("select %s from %s order by 1", columns, table)); got != want {
		w.t.Errorf("%s has the rows %s, want %s", table, got, want)
	}
}

// resumesWith is resumes, after which the table must have these rows and there must be no dead letter.
func (w *world) resumesWith(columns, want string) {
	w.t.Helper()
	w.resumes()
	w.expectRows(w.output["table"].(string), columns, want)
	if letters := w.Rows(rig.DeadLetters, "reason"); len(letters) > 0 {
		w.t.Errorf("there are dead letters: %v", letters)
	}
}
