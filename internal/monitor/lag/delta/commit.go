package delta

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// Where a commit's time comes from, best first.
const (
	fromInCommit = "inCommitTimestamp"
	fromWriter   = "timestamp"
	fromFile     = "modification-time"
)

// commit sums up a file of actions.
type commit struct {
	time     time.Time
	timeFrom string
	// adds and removes count only files that change the data, which a compaction's do not.
	adds, removes, changeFiles int64
	metadata                   *metadata
	protocol                   *protocol
	// whole is false where reading stopped as soon as the caller had enough.
	whole bool
}

type action struct {
	Add, Remove *struct{ DataChange bool }
	CDC         *struct{}
	MetaData    *metadata
	Protocol    *protocol
	// CommitInfo may be any JSON.
	CommitInfo json.RawMessage
}

// What a caller needs of a commit. One commit can add a million files, and most callers need only its first lines.
func itsTime(c *commit) bool        { return c.timeFrom != "" }
func itsTimeAndData(c *commit) bool { return c.timeFrom != "" && c.adds > 0 }
func itsSettings(c *commit) bool    { return c.metadata != nil && c.protocol != nil }
func allOfIt(*commit) bool          { return false }

// commit reads a version until it has enough, unless this reading already has.
func (t *table) commit(ctx context.Context, version int64, enough func(*commit) bool) (*commit, error) {
	if c := t.commits[version]; c != nil && (c.whole || enough(c)) {
		return c, nil
	}
	c, err := t.readActions(ctx, commitFile(version).key(), enough)
	if err == nil {
		t.commits[version] = c
	}
	return c, err
}

// timedCommit falls back on the file's own time, which a copy of the table does not keep.
func (t *table) timedCommit(ctx context.Context, version int64, enough func(*commit) bool) (*commit, error) {
	c, err := t.commit(ctx, version, enough)
	if err != nil || c.timeFrom != "" {
		return c, err
	}
	attributes, err := t.Stat(ctx, commitFile(version).key())
	if err == nil {
		c.time = attributes.Modified
		c.timeFrom = fromFile
	}
	return c, err
}

func (t *table) readActions(ctx context.Context, key string, enough func(*commit) bool) (*commit, error) {
	c := &commit{}
	return c, t.Get(ctx, key, func(r io.Reader) error {
		lines := bufio.NewScanner(r)
		lines.Buffer(nil, maxDocumentBytes)
		for n := 1; lines.Scan(); n++ {
			if len(bytes.TrimSpace(lines.Bytes())) == 0 {
				continue
			}
			var a action
			if json.Unmarshal(lines.Bytes(), &a) != nil {
				if lines.Err() != nil {
					break // the connection cut the line short
				}
				// The decoder's error could quote a file's statistics, which are the table's values.
				return t.malformed(key, fmt.Errorf("line %d is not a Delta action", n))
			}
			c.count(a)
			if enough(c) {
				return nil
			}
		}
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			return t.malformed(key, fmt.Errorf("a line is %w", errTooLarge))
		}
		c.whole = true
		return lines.Err()
	})
}

func (c *commit) count(a action) {
	switch {
	case a.Add != nil && a.Add.DataChange:
		c.adds++
	case a.Remove != nil && a.Remove.DataChange:
		c.removes++
	case a.CDC != nil:
		c.changeFiles++
	case a.MetaData != nil:
		c.metadata = a.MetaData
	case a.Protocol != nil:
		c.protocol = a.Protocol
	case a.CommitInfo != nil:
		var info struct{ InCommitTimestamp, Timestamp int64 }
		_ = json.Unmarshal(a.CommitInfo, &info) // a field of another type is left at 0
		if info.InCommitTimestamp > 0 {
			c.time = time.UnixMilli(info.InCommitTimestamp)
			c.timeFrom = fromInCommit
		} else if info.Timestamp > 0 {
			c.time = time.UnixMilli(info.Timestamp)
			c.timeFrom = fromWriter
		}
	}
}
