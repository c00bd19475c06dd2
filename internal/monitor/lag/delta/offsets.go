package delta

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// batch is a file of Spark's offset log: where each source stands once that batch is done.
type batch struct {
	planned time.Time
	offsets []offset
}

type offset struct {
	id   string
	kind Kind
	// absent says that the source has no offset yet.
	absent bool
	delta  position
	kafka  map[string]map[int32]int64
}

// position is a Delta source's offset.
type position struct {
	Format  int    `json:"sourceVersion"`
	TableID string `json:"reservoirId"`
	// Version is the one being read. A finished version is stored as the next one, which may not exist yet.
	Version int64 `json:"reservoirVersion"`
	// Index is the last file that was read of Version, and negative for none.
	Index int64 `json:"index"`
	// InSnapshot says that Index counts the files of the whole table at Version.
	InSnapshot bool `json:"isStartingVersion"`
}

// begun says that the stream has seen Version, which therefore exists.
func (p position) begun() bool {
	const atSchemaChange, pastSchemaChange = -20, -19
	return p.InSnapshot || p.Index >= 0 || p.Index == atSchemaChange || p.Index == pastSchemaChange
}

var formatLine = regexp.MustCompile(`^v\d{1,9}$`)

func parseBatch(text string) (b batch, err error) {
	lines := strings.Split(strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n"), "\n")
	switch format := lines[0]; {
	case !formatLine.MatchString(format):
		return b, errors.New("not a file of Spark's offset log")
	case format != "v1" && format != "v2":
		return b, fmt.Errorf("the offset log's format is %s, and weir reads v1 and v2", format)
	case len(lines) < 3:
		return b, errors.New("cut short before its first source")
	}
	var metadata struct {
		Planned int64 `json:"batchTimestampMs"`
	}
	if lines[1] != "" && json.Unmarshal([]byte(lines[1]), &metadata) != nil {
		return b, errors.New("line 2 is not a batch's metadata")
	}
	if metadata.Planned > 0 {
		b.planned = time.UnixMilli(metadata.Planned)
	}
	for i, line := range lines[2:] {
		var id string
		if lines[0] == "v2" {
			id, line, _ = strings.Cut(line, ":")
		}
		o, err := parseOffset(line)
		if err != nil {
			return b, fmt.Errorf("line %d: %w", i+3, err)
		}
		o.id = id
		b.offsets = append(b.offsets, o)
	}
	// Spark writes v2's lines in no order. The ids are the sources' numbers, unless the query names them.
	slices.SortStableFunc(b.offsets, func(x, y offset) int { return cmp.Or(len(x.id)-len(y.id), cmp.Compare(x.id, y.id)) })
	return b, nil
}

func parseOffset(line string) (offset, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(line), &fields); err != nil {
		if line == "" || strings.HasPrefix(line, "{") {
			return offset{}, errors.New("not a whole offset")
		}
		return offset{kind: Other, absent: line == "-"}, nil
	}
	if !strings.HasPrefix(string(fields["reservoirId"]), `"`) {
		var topics map[string]map[int32]int64
		if json.Unmarshal([]byte(line), &topics) == nil && len(topics) > 0 {
			return offset{kind: Kafka, kafka: topics}, nil
		}
		return offset{kind: Other}, nil
	}
	p := position{Version: -1}
	if json.Unmarshal([]byte(line), &p) != nil || p.TableID == "" || p.Version < 0 || p.Version > maxVersion || fields["index"] == nil {
		return offset{}, errors.New("a Delta offset needs a reservoirId, a reservoirVersion and an index")
	}
	if p.Format != 1 && p.Format != 3 {
		return offset{}, fmt.Errorf("the Delta offset's sourceVersion is %d, and weir reads 1 and 3", p.Format)
	}
	return offset{kind: Delta, delta: p}, nil
}
