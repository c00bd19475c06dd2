//go:build interop

package interop

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/testkit/offline"
)

// patience is far more than any step takes, so that a busy machine fails nothing.
const patience = 3 * time.Minute

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// command has no home to find credentials in, and its proxy and metadata address are the guard's.
func command(ctx context.Context, t *testing.T, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(offline.Env(), "PATH="+os.Getenv("PATH"), "HOME="+t.TempDir(), "TZ=UTC")
	return cmd
}

// run returns what a program prints, once it has succeeded.
func run(t *testing.T, stdin, program string, args ...string) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := command(ctx, t, program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return stdout
}

func python(t *testing.T, args ...string) []byte {
	t.Helper()
	return run(t, "", os.Getenv("WEIR_PYTHON"), args...)
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	check(t, err)
	return path
}

func createTopics(t *testing.T, partitions int32, topics ...string) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr()))
	check(t, err)
	defer client.Close()
	created, err := kadm.NewClient(client).CreateTopics(t.Context(), partitions, 1, nil, topics...)
	check(t, err)
	check(t, created.Error())
}

// dataset is one in either stand-in.
type dataset struct{ name, http, grpc string }

func inOurStandIn(name string) dataset { return dataset{name, ours.BigQueryHTTP, ours.BigQueryGRPC} }

// config writes a config file for pipelines, each given by its keys. They are named after the dataset.
func (d dataset) config(t *testing.T, pipelines ...string) string {
	t.Helper()
	var named []string
	for i, keys := range pipelines {
		named = append(named, fmt.Sprintf("{name: %s-%d, %s}", d.name, i, keys))
	}
	return writeFile(t, fmt.Sprintf(`
listen: 127.0.0.1:0
kafka: {brokers: [%q]}
registry: {url: %q}
bigquery: {project: %s, dataset: %s, emulator: {http: %q, grpc: %q}}
pipelines: [%s]
`, broker.Addr(), ours.Registry, project, d.name, d.http, d.grpc, strings.Join(named, ", ")))
}

func (d dataset) catchUp(t *testing.T, pipelines ...string) {
	t.Helper()
	t.Logf("weir:\n%s", run(t, "", weirBinary, "run", "--until-caught-up", "-c", d.config(t, pipelines...)))
}

// drain runs weir until it has caught up, and returns the dataset's tables.
func (d dataset) drain(t *testing.T, pipelines ...string) map[string]table {
	t.Helper()
	d.catchUp(t, pipelines...)
	return d.read(t)
}
