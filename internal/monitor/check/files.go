package check

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/descriptor"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/support/avrofile"
)

const (
	globMarks = `*?[`
	maxFiles  = 100_000
	// peekBytes is how much of a file's start is looked at to tell its form.
	peekBytes = 256 << 10
)

var errTooManyFiles = mend(fmt.Errorf("there are more than %d files", maxFiles), "narrow the pattern")

// filePrefix goes before the name of each of the side's files.
func (s *side) filePrefix() string {
	if s.Bucket == nil {
		return ""
	}
	return s.Bucket.String() + "/"
}

// listFiles gives the side's files in order, and fails if there is none.
func (s *side) listFiles(ctx context.Context) (names []string, err error) {
	if s.Bucket == nil {
		names, err = localFiles(s.File)
	} else {
		objects := s.openStore()
		defer objects.Close()
		names, err = objectNames(ctx, objects, s.File)
	}
	if err == nil && len(names) == 0 {
		err = fault.Hold(fault.NotFound, fmt.Errorf("the %s has no file at %s%s", sideNames[s.index], s.filePrefix(), s.File), "correct its path")
	}
	slices.Sort(names)
	return names, err
}

func (r *run) readFiles(ctx context.Context, s *side) error {
	var names []string
	err := r.persist(ctx, func() (err error) {
		names, err = s.listFiles(ctx)
		return err
	})
	if err != nil {
		return err
	}
	open := openLocal
	prefix := s.filePrefix()
	objects := s.openStore()
	defer objects.Close()
	if s.Bucket != nil {
		open = func(key string) (io.ReadCloser, error) { return r.openObject(ctx, objects, key) }
	}
	for index, name := range names {
		r.files[s.index] = append(r.files[s.index], prefix+name)
		fmt.Fprint(r.digest, prefix+name)
		if s.Decoding.Format == formatParquet {
			if err := r.readParquet(ctx, s, int32(index), objects, name); err != nil {
				return within(prefix+name, err)
			}
			continue
		}
		content, err := open(name)
		if err != nil {
			return err
		}
		err = r.readFile(ctx, s, int32(index), content)
		_ = content.Close()
		if err != nil {
			return within(prefix+name, err)
		}
	}
	return nil
}

// within puts a file's name or a line's number before an error's cause, and keeps its class and remedy.
func within(place string, err error) error {
	classed := *fault.Of(err)
	classed.Cause = fmt.Errorf("%s: %w", place, classed.Cause)
	return &classed
}

func openLocal(name string) (io.ReadCloser, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fault.Hold(fault.PermissionDenied, err, "let weir's user read it")
	}
	return file, nil
}

// isData is false for the files that writers put beside their data, such as _SUCCESS and checksums.
func isData(name string) bool {
	return name != "" && !strings.HasPrefix(name, ".") && !strings.HasPrefix(name, "_")
}

// localFiles takes as much of the pattern literally as exists, so a folder may have [ in its name.
func localFiles(pattern string) (names []string, err error) {
	root := pattern
	rest := ""
	info, err := os.Stat(root)
	for ; errors.Is(err, fs.ErrNotExist) && root != filepath.Dir(root); info, err = os.Stat(root) {
		rest = path.Join(filepath.Base(root), rest)
		root = filepath.Dir(root)
	}
	if err != nil {
		return nil, mend(err, "correct the path, or let weir's user read it")
	} else if !info.IsDir() {
		return []string{pattern}, nil
	}
	err = filepath.WalkDir(root+string(filepath.Separator), func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		relative, _ := filepath.Rel(root, name)
		if relative == "." {
			return nil
		}
		inside, whole := matches(rest, filepath.ToSlash(relative))
		switch {
		case entry.IsDir() && !inside:
			return fs.SkipDir
		case entry.IsDir() || !whole:
		case len(names) == maxFiles:
			return errTooManyFiles
		default:
			names = append(names, name)
		}
		return nil
	})
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		err = fault.Hold(fault.PermissionDenied, err, "let weir's user read it")
	}
	return names, err
}

// matches compares a path with a pattern, one element at a time. inside says that no element differs, and whole
// that the pattern is also used up. So a pattern that names a folder matches everything in it.
func matches(pattern, name string) (inside, whole bool) {
	wanted := strings.FieldsFunc(pattern, func(c rune) bool { return c == '/' })
	for step := range strings.SplitSeq(name, "/") {
		next := "*"
		if len(wanted) > 0 {
			next = wanted[0]
			wanted = wanted[1:]
		}
		if matched, _ := path.Match(next, step); next != step && (!matched || !isData(step) && isData(next)) {
			return false, false
		}
	}
	return true, len(wanted) == 0
}

func (r *run) readFile(ctx context.Context, s *side, index int32, content io.Reader) error {
	in := bufio.NewReaderSize(io.TeeReader(content, r.digest), peekBytes)
	if hasPrefix(in, "\x1f\x8b") {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return damaged(err)
		}
		in = bufio.NewReaderSize(unzipped, peekBytes)
	}
	defer r.decoder.End()
	switch isContainer := hasPrefix(in, avrofile.Magic); {
	case isContainer != (s.Decoding.Format == descriptor.Avro):
		return mend(fmt.Errorf("it is not in the format %s", s.Decoding.Format), "set format; avro takes container files")
	case isContainer:
		return r.readContainer(ctx, s, index, in)
	case hasPrefix(in, "PK\x03\x04"):
		return mend(errors.New("it is a workbook or an archive"), "save it as CSV, JSON lines, Avro or Parquet")
	case hasPrefix(in, "PAR1"):
		return mend(errors.New("it is Parquet"), "set format: parquet")
	case s.Decoding.Format == formatCSV:
		return r.readCSV(ctx, s, index, in)
	default:
		return r.readLines(ctx, s, index, in)
	}
}

func hasPrefix(in *bufio.Reader, prefix string) bool {
	start, _ := in.Peek(len(prefix))
	return string(start) == prefix
}

// damaged reports an error as damage to the file. An error that is already classed, such as a bucket's, stays as it is.
func damaged(err error) error {
	if _, classed := errors.AsType[*fault.Error](err); classed || err == nil {
		return err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("it is cut short")
	}
	return mend(err, "write the file again")
}
