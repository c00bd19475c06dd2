//go:build interop

package interop

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/testkit/kafka"
	"github.com/weir/weir/internal/testkit/offline"
)

const project = "acme"

// What all tests share. Each keeps to its own topics, groups and datasets.
var (
	weirBinary string
	broker     *kafka.Broker
	// ours has the registry and the BigQuery stand-in. Its broker is not used.
	ours sandbox.Endpoints
)

func TestMain(m *testing.M) {
	if !kafka.Available() || os.Getenv("WEIR_PYTHON") == "" {
		fmt.Println(`skipped: run eval "$(.ci/install)" first`)
		return
	}
	os.Exit(offline.Guard(suite{m}).Run())
}

type suite struct{ tests *testing.M }

func (s suite) Run() int {
	dir, err := os.MkdirTemp("", "weir-interop-")
	if err != nil {
		return fail(err)
	}
	defer os.RemoveAll(dir)

	box, err := sandbox.Start(sandbox.Options{Dir: filepath.Join(dir, "sandbox"), FreePorts: true, Fleeting: true})
	if err != nil {
		return fail(err)
	}
	defer box.Close()
	ours = box.Endpoints()
	weirBinary = filepath.Join(dir, "weir")

	built := make(chan error)
	go func() { built <- build() }()
	if broker, err = kafka.Start(filepath.Join(dir, "kafka"), nil); err == nil {
		defer broker.Kill()
	}
	if err := errors.Join(err, <-built); err != nil {
		return fail(err)
	}
	return s.tests.Run()
}

func build() error {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", weirBinary, "../../cmd/weir")
	// .ci/install has downloaded the modules, and the tests stay on loopback.
	cmd.Env = append(os.Environ(), "GOPROXY=off")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build weir: %w\n%s", err, output)
	}
	return nil
}

func fail(err error) int {
	fmt.Fprintln(os.Stderr, err)
	return 1
}
