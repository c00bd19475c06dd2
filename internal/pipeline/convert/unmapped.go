package convert

import (
	"bytes"
	"sync"
)

// mostPaths bounds the unmapped paths of each class that are reported for a route, since keys can be data.
const mostPaths = 100

// MayHoldID reports whether a path has a digit. Such paths are bounded apart, so that a flood of ids cannot crowd out the others.
func MayHoldID(path []byte) bool { return bytes.ContainsAny(path, "0123456789") }

// reportedPaths are the unmapped paths that the observer has heard of.
type reportedPaths struct {
	mu    sync.Mutex
	paths map[string]bool
	// plain and withIDs count them.
	plain, withIDs int
	path           []byte
}

// reportUnmapped tells the observer of each new path in the last row that had no column.
func (c *Conversion) reportUnmapped(route *Route) {
	r := &route.reported
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.paths == nil {
		r.paths = map[string]bool{}
	}
	c.decoder.UnmappedPaths(func(path []byte) {
		r.path = appendReportable(r.path[:0], path)
		count := &r.plain
		if MayHoldID(r.path) {
			count = &r.withIDs
		}
		if *count < mostPaths && !r.paths[string(r.path)] {
			*count++
			r.paths[string(r.path)] = true
			c.converter.options.Observer.PathUnmapped(route, string(r.path))
		}
	})
}

// appendReportable spells items[2].sku as items.sku, as the config does. It cuts a very long path short, and
// ends one with * at a key that looks like somebody's address, since a log must not quote data.
func appendReportable(dst, path []byte) []byte {
	const longest = 300
	key := len(dst) // where the present key starts
	for at := 0; at < len(path) && len(dst) < longest; at++ {
		isEscaped := at > 0 && path[at-1] == '\\'
		switch c := path[at]; {
		case c == '[' && !isEscaped:
			at += max(bytes.IndexByte(path[at:], ']'), 0)
		case c == '@' && len(dst) > key:
			return append(dst[:key], '*')
		case c == '.' && !isEscaped:
			dst = append(dst, c)
			key = len(dst)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
