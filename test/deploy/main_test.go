//go:build interop && linux

package deploy

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/testkit/chart"
	"github.com/weir/weir/internal/testkit/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// serve runs a program until the test ends, and prints the end of its log if that fails.
func serve(t *testing.T, program string, args ...string) {
	t.Helper()
	cmd := chart.Command(t, program, args...)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	chart.Must(t, err)
	cmd.Stdout = log
	cmd.Stderr = log
	// The parent, to Linux, is the thread that forked. Keep it until the process exits.
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	chart.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has killed it
		chart.Must(t, log.Close())
		text := chart.Read(t, log.Name())
		if t.Failed() {
			t.Logf("%s logged:\n%s", program, text[max(len(text)-2000, 0):])
		}
	})
}

// freeAddress is for programs that cannot choose a port and say which.
func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	chart.Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// call sends a request, and returns the body of a successful answer.
func call(t *testing.T, client *http.Client, method, url string, header http.Header, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %s", method, url, response.Status, answer)
	}
	return answer, err
}
