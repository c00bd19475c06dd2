package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/weir/weir/internal/fault"
)

// unfinished ends the name of a file that is being written, or whose writer died.
const unfinished = ".tmp"

// folder is a Bucket on a file system. It does not use gocloud's, which syncs
// nothing, and lists a folder that it cannot read as if that were empty.
type folder string

func (f folder) path(key string) string { return filepath.Join(string(f), filepath.FromSlash(key)) }

func (f folder) Put(_ context.Context, key string, content []byte) error {
	return f.explain(writing, f.put(f.path(key), content))
}

func (f folder) put(path string, content []byte) error {
	existing := filepath.Dir(string(f))
	for _, err := os.Stat(existing); errors.Is(err, fs.ErrNotExist) && existing != filepath.Dir(existing); _, err = os.Stat(existing) {
		existing = filepath.Dir(existing)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o770); err != nil {
		return err
	}
	file, err := os.OpenFile(path+unfinished, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o660)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	// Every folder on the way may be new, also if another writer made it.
	for dir := path; dir != existing; {
		dir = filepath.Dir(dir)
		if err := syncFolder(dir); err != nil && (dir != existing || !errors.Is(err, fs.ErrPermission)) {
			return err
		}
	}
	return nil
}

func syncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	// A read-only root cannot be synced, and has no need.
	if err := dir.Sync(); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.EROFS) {
		return err
	}
	return nil
}

func (f folder) List(ctx context.Context, under string, each func(string) error) error {
	dir, err := os.Open(f.path(under))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return f.explain("list", err)
	}
	defer dir.Close()
	for ctx.Err() == nil {
		entries, err := dir.ReadDir(1000)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return f.explain("list", err)
		}
		for _, entry := range entries {
			key := under + "/" + entry.Name()
			if entry.IsDir() {
				err = f.List(ctx, key, each)
			} else if !strings.HasSuffix(key, unfinished) {
				err = each(key)
			}
			if err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (f folder) Get(_ context.Context, key string, read func(io.Reader) error) error {
	file, err := os.Open(f.path(key))
	if err != nil {
		return f.explain("read", err)
	}
	defer file.Close()
	return read(file)
}

func (f folder) Delete(_ context.Context, key string) error {
	err := os.Remove(f.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return f.explain(deleting, err)
}

func (folder) Close() error { return nil }

// explain makes every error a hold: a disk that is full, read-only or gone does not mend itself.
func (f folder) explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	cause := fmt.Errorf("%s folder %s: %w", doing, string(f), err)
	switch denied := errors.Is(err, fs.ErrPermission); {
	case denied && (doing == writing || doing == deleting):
		return fault.Hold(fault.PermissionDenied, cause, "let weir's user read and write it")
	case doing == writing:
		return fault.Hold(fault.DeadLetterRefused, cause, "make it a writable folder with room")
	case denied:
		return fault.Hold(fault.PermissionDenied, cause, "let weir's user read it")
	case errors.Is(err, fs.ErrNotExist):
		return fault.Hold(fault.NotFound, cause, "check the path")
	default:
		return fault.Hold(fault.RequestRefused, cause, "check that the path names a folder")
	}
}
