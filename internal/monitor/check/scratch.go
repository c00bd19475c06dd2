package check

import (
	"cmp"
	"fmt"
	"os"

	"github.com/weir/weir/internal/fault"
)

// scratch is one run's share of the disk.
type scratch struct {
	dir         string
	limit, used int64
}

func newScratch(config *Config) *scratch {
	return &scratch{dir: cmp.Or(config.ScratchDir, os.TempDir()), limit: config.ScratchLimit}
}

// scratchFile is a temporary file. It is unlinked once it is open, where the
// system allows, so even a killed process leaves nothing behind.
type scratchFile struct {
	file    *os.File
	scratch *scratch
	size    int64
}

func (s *scratch) createNamed() (*os.File, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, s.explain(err)
	}
	file, err := os.CreateTemp(s.dir, "weir-check-")
	return file, s.explain(err)
}

func (s *scratch) create() (*scratchFile, error) {
	file, err := s.createNamed()
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name())
	return &scratchFile{file: file, scratch: s}, nil
}

func (f *scratchFile) Write(p []byte) (int, error) {
	if f.scratch.used+int64(len(p)) > f.scratch.limit {
		return 0, f.scratch.full()
	}
	n, err := f.file.Write(p)
	f.size += int64(n)
	f.scratch.used += int64(n)
	return n, f.scratch.explain(err)
}

func (f *scratchFile) remove() {
	_ = f.file.Close()
	_ = os.Remove(f.file.Name())
	f.scratch.used -= f.size
}

func (s *scratch) full() error {
	return fault.Hold(fault.Scratch, fmt.Errorf("the open windows need more than %d MiB of scratch disk", s.limit>>20),
		"raise scratch.limit, or shorten window and within, or the range from --from to --to")
}

func (s *scratch) explain(err error) error {
	if err == nil {
		return nil
	}
	return fault.Hold(fault.Scratch, fmt.Errorf("scratch disk: %w", err), "make scratch.dir a writable folder with room")
}
