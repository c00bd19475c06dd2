package service

import (
	"os"

	"github.com/weir/weir/internal/config"
)

// edits tells the files that were changed in place from those that were replaced. Only the first kind can be half written.
type edits struct {
	last    map[string]os.FileInfo
	inPlace map[string]bool
}

// look notes what has happened to the files since the last look.
func (e *edits) look(files config.Files) {
	next := edits{last: map[string]os.FileInfo{}, inPlace: map[string]bool{}}
	for name := range files {
		now, err := os.Stat(name)
		if err != nil {
			continue
		}
		next.last[name] = now
		before := e.last[name]
		if before != nil && os.SameFile(before, now) && (e.inPlace[name] || before.Size() != now.Size() || !before.ModTime().Equal(now.ModTime())) {
			next.inPlace[name] = true
		}
	}
	*e = next
}

// trust takes the files to be whole, as they were at the last look.
func (e *edits) trust() { clear(e.inPlace) }

func (e *edits) mayBePartial() bool { return len(e.inPlace) > 0 }
