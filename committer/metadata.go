package committer

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// metadataVersion starts every commit's metadata. Fields follow as " name=value",
// and a reader passes over those that it does not know.
const metadataVersion = "weir1"

var anyVersion = regexp.MustCompile(`^weir[1-9][0-9]*$`)

// Metadata is what weir keeps beside a committed offset:
//
//	weir1 topic=<id> intent=<from>,<next>,<epoch>,<stream>:<rows>,...
type Metadata struct {
	// TopicID tells a topic from a later one of the same name. It is zero where the broker has no ids.
	TopicID [16]byte
	// Intent is nil in a plain commit.
	Intent *Intent
	// Newer says that a later version of weir wrote the metadata. It was not parsed, and may hold an intent.
	Newer bool
}

func (m Metadata) String() string {
	text := []byte(metadataVersion)
	if m.TopicID != [16]byte{} {
		text = base64.RawURLEncoding.AppendEncode(append(text, " topic="...), m.TopicID[:])
	}
	if intent := m.Intent; intent != nil {
		text = fmt.Appendf(text, " intent=%d,%d,%d", intent.From, intent.Next.Offset, intent.Next.LeaderEpoch)
		for _, mark := range intent.Streams {
			text = fmt.Appendf(text, ",%s:%d", mark.Stream, mark.Rows)
		}
	}
	return string(text)
}

// ParseMetadata reads the metadata that was committed with an offset. It ignores another program's
// metadata, and an intent that somebody copied to a different offset.
func ParseMetadata(text string, offset int64) Metadata {
	var m Metadata
	fields := strings.Fields(text)
	if len(fields) == 0 || fields[0] != metadataVersion {
		m.Newer = len(fields) > 0 && anyVersion.MatchString(fields[0])
		return m
	}
	for _, field := range fields[1:] {
		switch name, value, _ := strings.Cut(field, "="); name {
		case "topic":
			if id, err := base64.RawURLEncoding.DecodeString(value); err == nil && len(id) == len(m.TopicID) {
				m.TopicID = [16]byte(id)
			}
		case "intent":
			if intent := parseIntent(strings.Split(value, ",")); intent != nil && intent.From == offset {
				m.Intent = intent
			}
		}
	}
	return m
}

func parseIntent(parts []string) *Intent {
	if len(parts) < 4 {
		return nil
	}
	valid := true
	number := func(text string, least int64, bits int) int64 {
		n, err := strconv.ParseInt(text, 10, bits)
		valid = valid && err == nil && n >= least
		return n
	}
	intent := &Intent{From: number(parts[0], 0, 64)}
	intent.Next = Position{number(parts[1], intent.From, 64), int32(number(parts[2], -1, 32))}
	for _, part := range parts[3:] {
		stream, rows, _ := strings.Cut(part, ":")
		valid = valid && stream != "" && marks(intent.Streams).rows(stream) == 0
		intent.Streams = append(intent.Streams, Mark{stream, number(rows, 1, 64)})
	}
	if !valid {
		return nil
	}
	return intent
}
