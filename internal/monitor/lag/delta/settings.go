package delta

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/fault"
)

// maxRecentCommits bounds how many commits are read for a change of settings since the last summary.
// It covers Delta's default of a checkpoint every 10 commits.
const maxRecentCommits = 10

type metadata struct {
	ID            string
	Configuration map[string]string
}

type protocol struct{ ReaderFeatures []string }

// summary is a table's state at one version. It is also the form of a .crc file.
type summary struct {
	Metadata *metadata
	Protocol *protocol
}

// settings are what a reading needs of a table's metadata and protocol.
type settings struct {
	// id is empty where the log no longer holds it.
	id                         string
	retentions                 []retention
	changeFeed, catalogManaged bool
	notes                      []string
}

// readSettings starts from the newest summary of the table, and applies the commits since.
func (t *table) readSettings(ctx context.Context) error {
	state, version, err := t.newestSummary(ctx)
	if err != nil {
		return err
	}
	first := max(version+1, t.head-maxRecentCommits+1)
	stale := first > version+1
	for v := first; v <= t.head; v++ {
		c, err := t.commit(ctx, v, itsSettings)
		if bucket.IsMissing(err) {
			continue
		} else if err != nil {
			return err
		}
		if c.metadata != nil {
			state.Metadata = c.metadata
			stale = false
		}
		if c.protocol != nil {
			state.Protocol = c.protocol
		}
	}

	s := &t.settings
	if p := state.Protocol; p != nil && (slices.Contains(p.ReaderFeatures, "catalogManaged") || slices.Contains(p.ReaderFeatures, "catalogOwned-preview")) {
		s.catalogManaged = true
		s.notes = append(s.notes, "a catalog manages the table, and may hold commits that its log does not show yet")
	}
	if state.Metadata == nil {
		s.notes = append(s.notes, "id not checked, and retention unknown: no commit, checkpoint or .crc file that weir read holds them")
		return nil
	}
	if stale {
		s.notes = append(s.notes, fmt.Sprintf("retention is as of version %d", version))
	}
	s.id = state.Metadata.ID
	s.changeFeed = strings.EqualFold(state.Metadata.Configuration["delta.enableChangeDataFeed"], "true")
	if s.retentions, err = retentionsOf(state.Metadata.Configuration); err != nil {
		s.notes = append(s.notes, err.Error())
	}
	return nil
}

// newestSummary reads the latest .crc file or checkpoint, and else the first commit. Its version is -1 if there is none.
func (t *table) newestSummary(ctx context.Context) (summary, int64, error) {
	triedChecksum := false
	checkpoints := 0
	// At one version the .crc file sorts after the checkpoint, so the cheaper is tried first.
	for i, f := range slices.Backward(t.newest) {
		var state summary
		var err error
		if f.suffix == "crc" && !triedChecksum {
			triedChecksum = true // older writers leave the metadata out of them all
			state, err = t.readChecksum(ctx, f)
		} else if parts := wholeCheckpoint(t.newest[:i+1]); parts != nil && checkpoints < 2 {
			checkpoints++ // the newest may still be being written
			state, err = t.readCheckpoint(ctx, parts)
		}
		if err == nil && state.Metadata != nil {
			return state, f.version, nil
		} else if err != nil && !bucket.IsMissing(err) && fault.Of(err).ID != fault.BadLog {
			return state, 0, err
		} else if err != nil {
			t.settings.notes = append(t.settings.notes, "passed over "+fault.Of(err).Cause.Error())
		}
	}
	c, err := t.commit(ctx, 0, itsSettings)
	if bucket.IsMissing(err) {
		return summary{}, -1, nil
	} else if err != nil {
		return summary{}, 0, err
	}
	return summary{c.metadata, c.protocol}, 0, nil
}

func (t *table) readChecksum(ctx context.Context, f logFile) (state summary, err error) {
	text, err := t.readAll(ctx, f.key())
	if err == nil && json.Unmarshal(text, &state) != nil {
		state = summary{} // it is optional, and written after its commit
	}
	return state, err
}
