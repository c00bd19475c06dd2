// Package draft has what the importers share: a config's text with the origin of each line,
// the notes that go with it, and the reading of a Java Kafka client's settings.
package draft

import "slices"

// Kind says what a note asks of its reader.
type Kind uint8

// The kinds.
const (
	ToDo          Kind = iota // weir cannot run until it is done
	Differs                   // carried over, with a difference
	LeftOut                   // not carried over, and the rows are the same without it
	NotReproduced             // not carried over, and the tables or rows would differ
)

// Note is what the config alone does not say about some settings.
type Note struct {
	Kind                     Kind
	Pipeline, Settings, Text string
}

// IsWhole reports that a config reproduces all that it was made from.
func IsWhole(notes []Note) bool {
	return !slices.ContainsFunc(notes, func(note Note) bool { return note.Kind == NotReproduced })
}
