//go:build interop

package chart

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/rig"
)

// Pod is what a kubelet would read of a pod's spec to start weir.
type Pod struct {
	Containers []struct {
		Args       []string
		WorkingDir string
		Ports      []struct{ ContainerPort int }
		Env        []struct {
			Name, Value string
			ValueFrom   *struct {
				SecretKeyRef struct{ Name, Key string }
				FieldRef     *struct{ FieldPath string }
			}
		}
		VolumeMounts                                []struct{ Name, MountPath string }
		StartupProbe, LivenessProbe, ReadinessProbe struct{ HTTPGet struct{ Path string } }
	}
	Volumes []volume
}

type volume struct {
	Name      string
	Secret    *volumeSource
	Projected struct {
		Sources []struct{ ConfigMap volumeSource }
	}
}

type volumeSource struct {
	Name, SecretName string
	Items            []struct{ Key, Path string }
}

// podFields are what the downward API says of a pod. It has no zone.
var podFields = map[string]string{"metadata.name": "weir-0"}

// Pod returns the pod of a Deployment or a StatefulSet.
func (o Object) Pod(tb testing.TB) Pod {
	tb.Helper()
	var spec struct{ Template struct{ Spec Pod } }
	Must(tb, json.Unmarshal(o.Spec, &spec))
	return spec.Template.Spec
}

// Start runs the container's command, or else args, with its environment and files. Two things differ from
// a container: the volumes are under a temporary folder, and weir listens on a free port of loopback.
func (p Pod) Start(tb testing.TB, r *rig.Rig, objects Objects, args ...string) *rig.Weir {
	tb.Helper()
	c := p.Containers[0]
	root := tb.TempDir()
	moves := []string{fmt.Sprint("0.0.0.0:", c.Ports[0].ContainerPort), "127.0.0.1:0"}
	for _, mount := range c.VolumeMounts {
		moves = append(moves, mount.MountPath+"/", root+mount.MountPath+"/")
	}
	move := strings.NewReplacer(moves...).Replace

	for _, mount := range c.VolumeMounts {
		at := slices.IndexFunc(p.Volumes, func(v volume) bool { return v.Name == mount.Name })
		Must(tb, rig.Want(at >= 0, "the pod has no volume named %s", mount.Name))
		files := p.Volumes[at].files(tb, objects)
		if config, found := files["weir.yaml"]; found {
			files["weir.yaml"] = move(config)
		}
		project(tb, root+mount.MountPath, files)
	}
	env := []string{"TMPDIR=" + move("/tmp/")}
	for _, variable := range c.Env {
		if from := variable.ValueFrom; from != nil && from.FieldRef != nil {
			variable.Value = podFields[from.FieldRef.FieldPath]
		} else if from != nil {
			variable.Value = objects.Get(tb, "Secret", from.SecretKeyRef.Name).Data[from.SecretKeyRef.Key]
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	if args == nil {
		for _, arg := range c.Args {
			args = append(args, move(arg))
		}
	}
	return r.StartIn(root+c.WorkingDir, env, args...)
}

func (v volume) files(tb testing.TB, objects Objects) map[string]string {
	tb.Helper()
	files := map[string]string{}
	add := func(kind string, from volumeSource) {
		data := objects.Get(tb, kind, cmp.Or(from.Name, from.SecretName)).Data
		if from.Items == nil {
			maps.Copy(files, data)
		}
		for _, item := range from.Items {
			text, found := data[item.Key]
			Must(tb, rig.Want(found, "the %s of volume %s has no key %s", kind, v.Name, item.Key))
			files[item.Path] = text
		}
	}
	if v.Secret != nil {
		add("Secret", *v.Secret)
	}
	for _, from := range v.Projected.Sources {
		add("ConfigMap", from.ConfigMap)
	}
	return files
}

// project lays files out as a kubelet does: in a hidden folder, behind symbolic links.
func project(tb testing.TB, dir string, files map[string]string) {
	tb.Helper()
	Must(tb, os.MkdirAll(filepath.Join(dir, "..1"), 0o700))
	Must(tb, os.Symlink("..1", filepath.Join(dir, "..data")))
	linked := map[string]bool{}
	for path, text := range files {
		file := filepath.Join(dir, "..1", path)
		Must(tb, os.MkdirAll(filepath.Dir(file), 0o700))
		Must(tb, os.WriteFile(file, []byte(text), 0o400))
		if top, _, _ := strings.Cut(path, "/"); !linked[top] {
			linked[top] = true
			Must(tb, os.Symlink("..data/"+top, filepath.Join(dir, top)))
		}
	}
}
