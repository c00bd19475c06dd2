package verify

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
)

// spoolMemory is how much of a spool stays in memory. A table without gaps never needs more.
const spoolMemory = 64 << 10

// spool keeps runs, in a temporary file once they are many: a filter can make one of every other row.
// It is written by one goroutine, and then read by any.
type spool struct {
	file *os.File
	// The first spilled bytes are in the file, and the rest in tail.
	spilled int64
	tail    []byte
}

// section is one partition's runs in a spool, in order of their first offsets.
type section struct {
	spool    *spool
	from, to int64
}

// add appends a run to a section, which must be empty or the spool's last.
func (s *spool) add(to section, r run) (section, error) {
	if to.spool == nil {
		to = section{spool: s, from: s.spilled + int64(len(s.tail))}
	}
	for _, n := range [...]int64{r.first, r.last - r.first, r.copies, r.earliest, r.latest - r.earliest, r.sum - r.earliest, r.mixed, r.repeats, r.whole} {
		s.tail = binary.AppendVarint(s.tail, n)
	}
	to.to = s.spilled + int64(len(s.tail))
	if len(s.tail) < spoolMemory {
		return to, nil
	}
	if err := s.spill(); err != nil {
		return to, fmt.Errorf("keep offsets in a temporary file: %w; set TMPDIR to a folder with room", err)
	}
	return to, nil
}

func (s *spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "weir-verify-"); err != nil {
			return err
		}
		// Where the system allows it, not even a killed process leaves the file behind.
		_ = os.Remove(s.file.Name())
	}
	_, err = s.file.Write(s.tail)
	s.spilled += int64(len(s.tail))
	s.tail = s.tail[:0]
	return err
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

func (s section) open() io.ByteReader {
	if s.spool == nil {
		return bytes.NewReader(nil)
	}
	spilled := s.spool.spilled
	inMemory := bytes.NewReader(s.spool.tail[max(s.from-spilled, 0):max(s.to-spilled, 0)])
	if s.from >= spilled {
		return inMemory
	}
	return bufio.NewReader(io.MultiReader(io.NewSectionReader(s.spool.file, s.from, min(s.to, spilled)-s.from), inMemory))
}

// readRun returns io.EOF at the end of a section.
func readRun(from io.ByteReader) (r run, err error) {
	for i, n := range [...]*int64{&r.first, &r.last, &r.copies, &r.earliest, &r.latest, &r.sum, &r.mixed, &r.repeats, &r.whole} {
		if *n, err = binary.ReadVarint(from); err != nil && i > 0 {
			return r, io.ErrUnexpectedEOF
		} else if err != nil {
			return r, err
		}
	}
	r.last += r.first
	r.latest += r.earliest
	r.sum += r.earliest
	return r, nil
}
