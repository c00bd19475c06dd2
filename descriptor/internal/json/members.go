package json

import (
	"bytes"
	"iter"
)

// Members yields an object's names, as they are spelled between their quotes, and its values.
// It checks nothing, and stops where the text is no object.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		s := scanner{text: bytes.TrimPrefix(object, byteOrderMark)}
		for more := s.punctuation("{"); more; more = s.punctuation(",") {
			name := s.rawValue()
			if len(name) < len(`""`) || !s.punctuation(":") || !yield(name[1:len(name)-1], s.rawValue()) {
				return
			}
		}
	}
}
