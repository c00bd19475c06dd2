package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/service/api"
)

// groupStatus is what `weir status --json` prints: the status of the pod that was asked, and all pods.
type groupStatus struct {
	api.Status
	api.Group
}

// narrow leaves only one pipeline, and reports whether any pod runs it.
func (g *groupStatus) narrow(name string) (found bool) {
	keep := func(s *api.Status) {
		s.Checks = nil
		s.Pipelines = slices.DeleteFunc(slices.Clone(s.Pipelines), func(p pipeline.Status) bool { return p.Name != name })
		found = found || len(s.Pipelines) > 0
	}
	keep(&g.Status)
	for _, pod := range g.Pods {
		if pod.Status != nil {
			keep(pod.Status)
		}
	}
	return found
}

// isWell is true only if every pod is known, holds nothing, and runs the config that it was last given.
func (g *groupStatus) isWell() bool {
	isHeld := func(p pipeline.Status) bool { return p.State == pipeline.Held }
	return g.Unlisted == nil && !slices.ContainsFunc(g.Pods, func(pod api.Pod) bool {
		s := pod.Status
		return s == nil || s.Reload.Cause != "" || anyCheckUnwell(s.Checks) || slices.ContainsFunc(s.Pipelines, isHeld)
	})
}

// print names the pods only where there are several.
func (g *groupStatus) print(w io.Writer) {
	for i, pod := range g.Pods {
		if i > 0 {
			fmt.Fprintln(w)
		}
		if pod.Status == nil {
			printUnknown(w, "Pod "+pod.String()+": unknown", pod.Unknown)
			continue
		}
		where := ""
		if len(g.Pods) > 1 {
			where = "pod " + pod.String() + ", "
			fmt.Fprintf(w, "Pod %s\n", pod)
		}
		if len(pod.Status.Pipelines) > 0 || len(pod.Status.Checks) == 0 {
			printStatus(w, where, pod.Status.Pipelines)
		}
		printCheckStatus(w, pod.Status.Checks)
		if reload := pod.Status.Reload; reload.Cause != "" {
			title := fmt.Sprintf("\n%sthe config: not reloaded for %s", where, time.Since(reload.Time).Round(time.Second))
			printUnknown(w, title, &api.Unknown{Cause: reload.Cause, Remedy: reload.Remedy})
		}
	}
	if g.Unlisted != nil {
		printUnknown(w, "\nOther pods: unknown", g.Unlisted)
	}
}

func printUnknown(w io.Writer, title string, why *api.Unknown) {
	fmt.Fprintf(w, "%s\n  cause:  %s\n  remedy: %s\n", title, strings.ReplaceAll(why.Cause, "\n", "\n          "), why.Remedy)
}
