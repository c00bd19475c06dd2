package main

import (
	"errors"
	"fmt"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/sandbox"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/tool/demo"
)

var errNoPipelines = usageError(errors.New("the config has no pipelines; `weir check` runs its checks once, and `weir lag` measures its watches"))

// configFlags are the flags of every command that reads a config.
type configFlags struct {
	path, pipeline, sandbox string
	json                    bool
}

func addConfigFlags(cmd *cobra.Command) *configFlags {
	f := &configFlags{}
	flags := cmd.Flags()
	flags.StringVarP(&f.path, "config", "c", "weir.yaml", "the config `file`, or a folder of them")
	flags.StringVar(&f.pipeline, "pipeline", "", "only the pipeline of this `name`")
	flags.StringVar(&f.sandbox, "sandbox", "", "use the sandbox that is running in this `folder`")
	flags.BoolVar(&f.json, "json", false, "print the result as JSON")
	return f
}

func (f *configFlags) load() (*config.Config, error) {
	box, err := findSandbox(f.sandbox)
	if err != nil {
		return nil, err
	}
	limit, _ := memlimit.FromCgroup() // it is 0 outside a container, and in one without a limit
	return config.Load(f.path, config.Options{Pipeline: f.pipeline, Sandbox: box, ContainerMemory: int64(limit)})
}

// findSandbox reads the flag --sandbox, and returns nil if that is empty.
func findSandbox(dir string) (*config.Sandbox, error) {
	if dir == "" {
		return nil, nil
	}
	endpoints, err := sandbox.ReadEndpoints(dir)
	if err != nil {
		return nil, usageError(err)
	}
	return demo.ConfigFor(endpoints), nil
}

// noArgs is for the commands whose only file is the config.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError(fmt.Errorf("%s takes no argument; to name a config, write -c %s", cmd.Name(), args[0]))
	}
	return nil
}

// compile loads the config, and compiles its pipelines.
func (f *configFlags) compile(cmd *cobra.Command) (*config.Config, []*convert.Definition, error) {
	c, err := f.load()
	if err != nil {
		return nil, nil, err
	}
	pipelines, err := service.Compile(cmd.Context(), c)
	return c, pipelines, err
}
