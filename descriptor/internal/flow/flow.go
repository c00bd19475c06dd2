// Package flow says where a projection takes each field, in any format.
package flow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

// maxPaths bounds a listing: types that use each other twice over double it at each level.
const maxPaths = 200_000

// ErrForbidden is in the chain of a conflict that a hidden field causes.
var ErrForbidden = errors.New("this output may not have it")

// Faults of one record.
var (
	ErrNotUTF8 = &fault.Error{
		Class: fault.BadRecord, ID: fault.InvalidValue, Cause: errors.New("the bytes are not UTF-8, and the target has a string"),
		Remedy: "give the field the type bytes in the target",
	}
	ErrTooLong = fault.Record(fault.OverLimit, "the projected record would be larger than %d MiB", tape.MaxRecordBytes>>20)
)

// Conflict says that the target cannot have the source's field at a path.
func Conflict(path, remedy, format string, args ...any) error {
	err := fault.Hold(fault.SchemaConflict, fmt.Errorf(format, args...), remedy)
	err.Field = path
	return err
}

// Forbidden says that the target cannot do without what is hidden at a path.
func Forbidden(path, why string) error {
	return Conflict(path, "take the field out of the target, or have it listed under the output's allow or columns", "%w, and %s", ErrForbidden, why)
}

// Record is what becomes of one record type in one target type. Records form a graph, with cycles where types recur.
type Record struct {
	Edges []Edge
	// Unfilled are fields of the target, and Forbidden those of the source.
	Unfilled, Forbidden []string
}

// Edge takes a value to the target. Its paths start at the Record that has it.
type Edge struct {
	Source, Target string
	Hashed         bool
	// Into is nil for a leaf.
	Into *Record
}

// Under puts edges under a field of the source and one of the target. Either name may be empty.
func Under(source, target string, edges []Edge) []Edge {
	for i := range edges {
		edges[i].Source = Join(source, edges[i].Source)
		edges[i].Target = Join(target, edges[i].Target)
	}
	return edges
}

// Join joins two paths, either of which may be empty.
func Join(parent, rest string) string {
	if rest == "" {
		return parent
	}
	return model.Path(parent, rest)
}

// List returns a Record with only leaves, and with whole paths. A record that recurs is a leaf there.
func List(edges []Edge) (*Record, error) {
	var l lister
	l.visit(&Record{Edges: edges}, "", "")
	if l.paths > maxPaths {
		return nil, Conflict("", "take fewer fields", "the target has more than %d paths", maxPaths)
	}
	return &l.Record, nil
}

type lister struct {
	Record
	ancestry []*Record
	paths    int
}

func (l *lister) visit(r *Record, source, target string) {
	l.paths += len(r.Edges) + len(r.Unfilled) + len(r.Forbidden)
	if l.paths > maxPaths {
		return
	}
	l.ancestry = append(l.ancestry, r)
	for _, name := range r.Unfilled {
		l.Unfilled = append(l.Unfilled, Join(target, name))
	}
	for _, name := range r.Forbidden {
		l.Forbidden = append(l.Forbidden, Join(source, name))
	}
	for _, edge := range r.Edges {
		leaf := Edge{Source: Join(source, edge.Source), Target: Join(target, edge.Target), Hashed: edge.Hashed}
		if edge.Into == nil || slices.Contains(l.ancestry, edge.Into) {
			l.Edges = append(l.Edges, leaf)
		} else {
			l.visit(edge.Into, leaf.Source, leaf.Target)
		}
	}
	l.ancestry = l.ancestry[:len(l.ancestry)-1]
}
