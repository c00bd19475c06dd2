package hide

import (
	"slices"

	"github.com/weir/weir/internal/record/raw"
)

// Forward says what an output gets of a record besides its value.
type Forward struct {
	Key, AllHeaders bool
	// Headers names the headers to forward, when AllHeaders is false.
	Headers []string
}

// Header reports whether a header is forwarded.
func (f *Forward) Header(h raw.Header) bool {
	return f.AllHeaders || slices.ContainsFunc(f.Headers, func(name string) bool { return name == string(h.Key) })
}

// Sight is all that one output may see of a record. A nil field hides nothing.
type Sight struct {
	Fields  *View
	Forward *Forward
}
