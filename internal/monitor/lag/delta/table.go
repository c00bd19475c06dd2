package delta

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/fault"
)

const (
	logFolder     = "_delta_log"
	versionDigits = 20
	// maxVersion leaves room to add to any version.
	maxVersion = 1 << 56
)

// table is a Delta table's log, as one reading found it.
type table struct {
	place
	head int64
	// newest are the files that were listed, in order, up to the log's last.
	newest   []logFile
	settings settings
	commits  map[int64]*commit
}

func (t *table) String() string {
	if t.settings.id == "" {
		return t.name + " (whose log no longer holds its id)"
	}
	return fmt.Sprintf("%s (id %q)", t.name, t.settings.id)
}

// logFile is a file of the log: a version, and what follows its dot.
type logFile struct {
	version int64
	suffix  string
}

func commitFile(version int64) logFile { return logFile{version, "json"} }

func (f logFile) key() string    { return fmt.Sprintf("%s/%020d.%s", logFolder, f.version, f.suffix) }
func (f logFile) isCommit() bool { return f.suffix == "json" }

func openTable(ctx context.Context, p place) (*table, error) {
	t := &table{place: p, commits: map[int64]*commit{}}
	hint, err := t.lastCheckpoint(ctx)
	if err == nil {
		err = t.findHead(ctx, hint)
	}
	if err == nil && t.head < 0 && hint > 0 {
		err = t.findHead(ctx, 0) // the hint outlived its table
	}
	if err != nil {
		return nil, err
	}
	if t.head < 0 {
		return nil, fault.Hold(fault.NotFound, fmt.Errorf("%s is not a Delta table: it has no commit in %s", t.name, logFolder),
			"give the folder that holds "+logFolder)
	}
	err = t.readSettings(ctx)
	return t, err
}

// lastCheckpoint is only a hint of where to start listing, so one that is absent or half written counts as 0.
func (t *table) lastCheckpoint(ctx context.Context) (int64, error) {
	text, err := t.readAll(ctx, logFolder+"/_last_checkpoint")
	if err != nil && !bucket.IsMissing(err) {
		return 0, err
	}
	var hint struct{ Version int64 }
	_ = json.Unmarshal(text, &hint)
	return min(max(hint.Version, 0), maxVersion), nil
}

// findHead sets head, to -1 if there is no commit from that version on, and newest.
func (t *table) findHead(ctx context.Context, from int64) error {
	files, more, err := t.list(ctx, from)
	t.newest = files
	t.head = highestCommit(files, -1)
	if err != nil || !more {
		return err
	}
	if t.head, err = t.searchHead(ctx, t.head); err != nil {
		return err
	}
	from = max(from, t.head-pageSpan)
	last, _, err := t.list(ctx, from)
	// The first page stays for its checkpoint, which may be the latest there is.
	t.newest = append(slices.DeleteFunc(files, func(f logFile) bool { return f.version >= from }), last...)
	t.head = max(t.head, highestCommit(last, -1))
	return err
}

// searchHead takes ever longer strides until it has passed the head, and then halves.
func (t *table) searchHead(ctx context.Context, low int64) (int64, error) {
	list := func(after int64) (int64, bool, error) {
		files, more, err := t.list(ctx, after+1)
		return highestCommit(files, after), more, err
	}
	for stride := int64(8 * pageSpan); ; stride = min(8*stride, maxVersion) {
		after := low + stride
		found, more, err := list(after)
		if err == nil && found == after {
			return searchHighest(low, after, list)
		} else if err != nil || !more {
			return found, err
		}
		low = found
	}
}

func highestCommit(files []logFile, otherwise int64) int64 {
	for _, f := range slices.Backward(files) {
		if f.isCommit() {
			return f.version
		}
	}
	return otherwise
}

// list returns a page of the log's files from a version on, and whether more follow.
func (t *table) list(ctx context.Context, from int64) (files []logFile, more bool, err error) {
	// One page nearly always does, but a checkpoint can have enough parts to fill it.
	for after := fmt.Sprintf("%020d", from); ; {
		names, more, err := t.Names(ctx, logFolder, after)
		if err != nil {
			return nil, false, err
		}
		for _, name := range names {
			digits, suffix, _ := strings.Cut(name, ".")
			if version, err := strconv.ParseUint(digits, 10, 56); err == nil && len(digits) == versionDigits {
				files = append(files, logFile{int64(version), suffix})
			}
		}
		if !more || names[len(names)-1] > ":" { // which sorts just after the digits
			return files, false, nil
		}
		after = names[len(names)-1]
		if highestCommit(files, -1) >= 0 {
			return files, true, nil
		}
	}
}
