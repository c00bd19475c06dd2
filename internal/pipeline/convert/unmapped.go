package convert

import (
	"bytes"
	"sync"
)

// mostPaths bounds the unmapped paths that are reported for a route, since keys can be data.
const mostPaths = 100

// reportedPaths are the unmapped paths that the observer has heard of.
type reportedPaths struct {
	mu    sync.Mutex
	paths map[string]bool
	path  []byte
}

// reportUnmapped tells the observer of each new path in the last row that had no column.
func (c *Conversion) reportUnmapped(route *Route) {
	r := &route.reported
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.paths) >= mostPaths {
		return
	}
	if r.paths == nil {
		r.paths = map[string]bool{}
	}
	c.decoder.UnmappedPaths(func(path []byte) {
		r.path = appendWithoutIndexes(r.path[:0], path)
		if !r.paths[string(r.path)] && len(r.paths) < mostPaths {
			r.paths[string(r.path)] = true
			c.converter.options.Observer.PathUnmapped(route, string(r.path))
		}
	})
}

// appendWithoutIndexes spells items[2].sku as items.sku, as the config does. It cuts a very long path short.
func appendWithoutIndexes(dst, path []byte) []byte {
	const longest = 300
	for at := 0; at < len(path) && len(dst) < longest; at++ {
		if path[at] == '[' && (at == 0 || path[at-1] != '\\') {
			at += max(bytes.IndexByte(path[at:], ']'), 0)
		} else {
			dst = append(dst, path[at])
		}
	}
	return dst
}
