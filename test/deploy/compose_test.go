//go:build interop && linux

package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/chart"
	"github.com/weir/weir/internal/testkit/rig"
)

// The services of weir's image run as processes, with each mount's path replaced by its source, on free ports of loopback.
func TestTheComposeFilesCommandsDeliverItsRecords(t *testing.T) {
	t.Parallel()
	dir, err := filepath.Abs("../../deployments")
	chart.Must(t, err)
	var file struct {
		Services map[string]struct {
			Command, Volumes []string
			Healthcheck      struct{ Test []string }
		}
	}
	chart.Decode(t, chart.Read(t, dir+"/compose.yaml"), &file)
	sources := map[string]string{}
	for _, service := range file.Services {
		for _, volume := range service.Volumes {
			parts := strings.Split(volume, ":")
			if strings.HasPrefix(volume, ".") {
				sources[parts[1]] = filepath.Join(dir, parts[0])
				_, err := os.Stat(sources[parts[1]])
				chart.Must(t, err)
			}
		}
	}

	r := rig.On(t, "127.0.0.1:1") // the sandbox is one of the services
	const configPath = "/etc/weir/weir.yaml"
	moves := []string{"/example/", sources["/example"] + "/", "/tmp/sandbox", t.TempDir(), "0.0.0.0:9464", "127.0.0.1:0"}
	config := r.WriteFile("weir.yaml", strings.NewReplacer(moves...).Replace(string(chart.Read(t, sources[configPath]))))
	move := strings.NewReplacer(append(moves, configPath, config)...).Replace
	start := func(command []string, more ...string) *rig.Weir {
		var args []string
		for _, arg := range command {
			args = append(args, move(arg))
		}
		return r.Start(append(args, more...)...)
	}

	healthcheck := file.Services["sandbox"].Healthcheck.Test[2:]
	start(healthcheck).ExpectExit(2)
	start(file.Services["sandbox"].Command, "--free-ports")
	r.Await(func() error { return rig.Want(start(healthcheck).Wait().Success(), "the sandbox is not healthy") })
	w := start(file.Services["weir"].Command)
	start(file.Services["produce"].Command).ExpectExit(0)
	w.AwaitMetric(2, "weir_rows_written_total")
}
