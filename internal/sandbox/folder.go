package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	// formatVersion covers all that is in the folder. It rises for a change that an older weir would misread.
	formatVersion = 1

	formatFile    = "sandbox.json"
	endpointsFile = "endpoints.json"
	lockFile      = "sandbox.lock"
)

// Endpoints say where a sandbox listens: a URL for the registry, host:port for the rest.
type Endpoints struct {
	Kafka        string `json:"kafka"`
	BigQueryHTTP string `json:"bigquery_http"`
	BigQueryGRPC string `json:"bigquery_grpc"`
	Registry     string `json:"registry"`
}

type format struct {
	Version int `json:"format"`
}

// ReadEndpoints returns the endpoints of the sandbox that is running in dir.
func ReadEndpoints(dir string) (Endpoints, error) {
	notRunning := fmt.Errorf("no sandbox is running in %s; start one with `weir sandbox --dir %s`", dir, dir)
	var endpoints Endpoints
	if err := readJSON(filepath.Join(dir, endpointsFile), &endpoints); errors.Is(err, fs.ErrNotExist) {
		return Endpoints{}, notRunning
	} else if err != nil {
		return Endpoints{}, err
	}
	// A killed sandbox leaves its endpoints behind, and the ports may now be someone else's.
	lock := flock.New(filepath.Join(dir, lockFile))
	free, err := lock.TryRLock()
	if err != nil {
		return Endpoints{}, fmt.Errorf("check the sandbox's lock: %w", err)
	}
	if free {
		return Endpoints{}, errors.Join(notRunning, lock.Unlock())
	}
	return endpoints, nil
}

// A folder is a sandbox's directory, locked for this process. The system drops the
// lock when the process dies, so a crash leaves nothing to clean up.
type folder struct {
	dir  string
	lock *flock.Flock
}

func openFolder(dir string) (*folder, error) {
	if dir == "" {
		return nil, errors.New("the sandbox needs a folder for its data")
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("create the sandbox's folder: %w", err)
	}
	f := &folder{dir: dir, lock: flock.New(filepath.Join(dir, lockFile))}

	// ReadEndpoints holds the lock for an instant, which must not pass for a rival.
	ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	if _, err := f.lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("a sandbox is already running in %s; stop it, or choose another --dir", dir)
	} else if err != nil {
		return nil, fmt.Errorf("lock the sandbox's folder: %w", err)
	}

	err := checkFormat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = writeJSON(filepath.Join(dir, formatFile), format{formatVersion})
	}
	if err == nil {
		err = f.unpublish()
	}
	if err != nil {
		return nil, errors.Join(err, f.lock.Unlock())
	}
	return f, nil
}

func checkFormat(dir string) error {
	var found format
	if err := readJSON(filepath.Join(dir, formatFile), &found); err != nil {
		return err
	}
	if found.Version != formatVersion {
		return fmt.Errorf("%s holds a sandbox in format %d, and this weir reads format %d; use the weir that wrote it, or choose another --dir",
			dir, found.Version, formatVersion)
	}
	return nil
}

func (f *folder) unpublish() error {
	if err := os.Remove(filepath.Join(f.dir, endpointsFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func readJSON(path string, v any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

// writeJSON renames the file into place, so that no reader sees half of it.
func writeJSON(path string, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".tmp", append(data, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}
