package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/monitor/parquetfile"
	"github.com/weir/weir/internal/record/tape"
)

// A table's checkpoint is one file, classic or V2, or numbered parts. V2 has sidecars too, which list only data files.
var (
	singleCheckpoint = regexp.MustCompile(`^checkpoint\.(parquet|[0-9a-fA-F-]{36}\.(parquet|json))$`)
	checkpointPart   = regexp.MustCompile(`^checkpoint\.(\d{10})\.(\d{10})\.parquet$`)
)

// wholeCheckpoint returns the files of the checkpoint that the last of files completes, if there is one.
func wholeCheckpoint(files []logFile) []logFile {
	last := files[len(files)-1]
	if singleCheckpoint.MatchString(last.suffix) {
		return []logFile{last}
	}
	numbers := checkpointPart.FindStringSubmatch(last.suffix)
	if len(numbers) != 3 || numbers[1] != numbers[2] {
		return nil
	}
	parts := slices.DeleteFunc(slices.Clone(files), func(f logFile) bool {
		return f.version != last.version || !checkpointPart.MatchString(f.suffix) || !strings.HasSuffix(f.suffix, numbers[2]+".parquet")
	})
	if n, _ := strconv.Atoi(numbers[2]); n != len(parts) {
		return nil
	}
	// Spark places an action by the hash of its file's path, and one without a path hashes to the seed.
	const hashSeed = 42
	likeliest := hashSeed % len(parts)
	return slices.Concat(parts[likeliest:likeliest+1], parts[:likeliest], parts[likeliest+1:])
}

func (t *table) readCheckpoint(ctx context.Context, parts []logFile) (state summary, err error) {
	if strings.HasSuffix(parts[0].suffix, ".json") {
		c, err := t.readActions(ctx, parts[0].key(), itsSettings)
		return summary{c.metadata, c.protocol}, err
	}
	for _, part := range parts {
		if err = t.readPart(ctx, part.key(), &state); errors.Is(err, parquetfile.ErrUnreadable) {
			return state, t.malformed(part.key(), err)
		} else if err != nil || state.Metadata != nil {
			break
		}
	}
	return state, err
}

func (t *table) readPart(ctx context.Context, key string, state *summary) error {
	attributes, err := t.Stat(ctx, key)
	if err != nil {
		return err
	}
	file, err := parquetfile.Open(func(buffer []byte, offset int64) error { return t.ReadAt(ctx, key, buffer, offset) }, attributes.Size)
	if err != nil {
		return err
	}
	var row tape.Tape
	var malformed error
	err = file.Each(func(name string) bool { return name == "metaData" || name == "protocol" }, &row, func() bool {
		// Each row is one action, and nearly all are of other kinds.
		if slices.ContainsFunc(row.Cells, func(c tape.Cell) bool { return c != tape.Cell{} }) {
			malformed = json.Unmarshal(row.AppendJSON(nil, tape.Root, file.Type, math.MaxInt), state)
		}
		return malformed == nil && (state.Metadata == nil || state.Protocol == nil)
	})
	if malformed != nil {
		return fmt.Errorf("%w: %w", parquetfile.ErrUnreadable, malformed)
	}
	return err
}
