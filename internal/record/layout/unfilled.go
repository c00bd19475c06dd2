package layout

import (
	"slices"
	"strings"
)

// Covers reports whether some columns' paths include a path, or that of a RECORD around it.
func Covers(paths []string, path string) bool {
	return slices.ContainsFunc(paths, func(outer string) bool { return path == outer || strings.HasPrefix(path, outer+".") })
}
