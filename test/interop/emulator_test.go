//go:build interop

package interop

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// emulator is where a bqemulator listens.
type emulator struct{ http, grpc string }

// startEmulator runs bqemulator until the test ends.
func startEmulator(t *testing.T) emulator {
	t.Helper()
	program := os.Getenv("WEIR_BQEMULATOR")
	if program == "" {
		t.Skip("WEIR_BQEMULATOR is not set")
	}
	restPort := freePort(t, 10000)
	grpcPort := freePort(t, 15000)
	e := emulator{"127.0.0.1:" + restPort, "127.0.0.1:" + grpcPort}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)

	cmd := command(t.Context(), t, program, "start", "--ephemeral", "--project", project,
		"--rest-host", "127.0.0.1", "--rest-port", restPort, "--grpc-host", "127.0.0.1", "--grpc-port", grpcPort)
	cmd.Stdout = log
	cmd.Stderr = log
	check(t, cmd.Start())
	running, exit := context.WithCancelCause(context.WithoutCancel(t.Context()))
	go func() { exit(cmd.Wait()) }()
	t.Cleanup(func() {
		<-running.Done()
		_ = log.Close()
		written, _ := os.ReadFile(log.Name())
		if t.Failed() {
			t.Logf("bqemulator's log ends:\n%s", written[max(0, len(written)-6000):])
		}
	})

	for deadline := time.After(patience); request(running, http.MethodGet, "http://"+e.http+"/readyz", "") != nil; {
		select {
		case <-running.Done():
			t.Fatalf("bqemulator exited: %v", context.Cause(running))
		case <-deadline:
			t.Fatalf("bqemulator is not ready after %s", patience)
		case <-time.After(100 * time.Millisecond):
		}
	}
	return e
}

// create makes a dataset. For a table in a missing one bqemulator answers 500, which weir waits out.
func (e emulator) create(t *testing.T, name string) dataset {
	t.Helper()
	datasets := "http://" + e.http + "/bigquery/v2/projects/" + project + "/datasets"
	check(t, request(t.Context(), http.MethodPost, datasets, fmt.Sprintf(`{"datasetReference": {"datasetId": %q}}`, name)))
	return dataset{name, e.http, e.grpc}
}

// freePort picks below the range that the system hands out, where no other test's socket can take it meanwhile.
func freePort(t *testing.T, lowest int) string {
	t.Helper()
	for range 100 {
		port := strconv.Itoa(lowest + rand.IntN(5000))
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			check(t, listener.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return ""
}

func request(ctx context.Context, method, url, body string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s", method, url, response.Status)
	}
	return nil
}
