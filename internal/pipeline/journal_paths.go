package pipeline

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/layout"
)

// keptPaths bounds the paths of each outcome that a pipeline names, with digits and without, since keys can be data.
const keptPaths = 100

// DivertedPath is a path whose values, or some of them, do not go to a column of its own name.
type DivertedPath struct {
	Output string `json:"output"`
	Table  string `json:"table"`
	Path   string `json:"path"`
	// Outcome is widened, rescued or dropped. Column is where the values go, unless they are dropped.
	Outcome string `json:"outcome"`
	Column  string `json:"column,omitempty"`
	// Since is when this process first saw it.
	Since time.Time `json:"since"`
}

func (j *journal) pathsWidened(route *convert.Route) {
	for _, widening := range route.Table.Binding.Widened {
		j.divert(route, DivertedPath{Path: widening.Field, Outcome: "widened", Column: widening.Column},
			"a field is widened: the values that do not fit its column go to one beside it")
	}
}

func (j *journal) PathUnmapped(route *convert.Route, path string) {
	if route.Table.Binding.Policy.OnUnmapped == layout.Drop {
		j.divert(route, DivertedPath{Path: path, Outcome: "dropped"}, "a value has no column that it fits, and is dropped")
		return
	}
	j.divert(route, DivertedPath{Path: path, Outcome: "rescued", Column: layout.RescuedColumn}, "a value has no column that it fits, and is rescued")
}

// divert notes and logs a path, unless it has before.
func (j *journal) divert(route *convert.Route, path DivertedPath, message string) {
	path.Output = route.Output.Name
	path.Table = tableAt(route.To)
	j.mu.Lock()
	defer j.mu.Unlock()
	alike := 0
	for _, known := range j.paths {
		path.Since = known.Since
		if known == path {
			return
		}
		if known.Outcome == path.Outcome && convert.MayHoldID([]byte(known.Path)) == convert.MayHoldID([]byte(path.Path)) {
			alike++
		}
	}
	if alike >= keptPaths {
		return
	}
	path.Since = time.Now()
	j.paths = append(j.paths, path)
	j.log.Warn(message, zap.String("output", path.Output), zap.String("table", path.Table), zap.String("path", path.Path), zap.String("column", path.Column))
}

func (j *journal) divertedPaths() []DivertedPath {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.paths)
}
