package committer

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A version starts every commit's metadata. Fields follow as " name=value", and a reader passes
// over those that it does not know. So version 2 is written only with fields that must not be passed over.
const version1, version2 = "weir1", "weir2"

var anyVersion = regexp.MustCompile(`^weir[1-9][0-9]*$`)

// Metadata is what weir keeps beside a committed offset:
//
//	weir2 topic=<id> cluster=<id> clock=<time> intent=<from>,<next>,<epoch>,<stream>:<rows>,...
type Metadata struct {
	// TopicID tells a topic from a later one of the same name. It is zero where the broker has no ids.
	TopicID [16]byte
	// Cluster is the id of the cluster that the topic was in. It is empty where that is not known.
	Cluster string
	// Partitions is how many the topic had, or 0 where that is not known.
	Partitions int32
	Memo       Memo
	// Intent is nil in a plain commit.
	Intent *Intent
	// Newer says that a later version of weir wrote the metadata. It was not parsed, and may hold an intent.
	Newer bool
}

func (m Metadata) String() string {
	text := []byte(version1)
	isStaged := func(mark Mark) bool { return strings.HasPrefix(mark.Stream, Staged) }
	if m.Memo.needsVersion2() || m.Intent != nil && slices.ContainsFunc(m.Intent.Streams, isStaged) {
		text = []byte(version2)
	}
	if m.TopicID != [16]byte{} {
		text = base64.RawURLEncoding.AppendEncode(append(text, " topic="...), m.TopicID[:])
	}
	if m.Cluster != "" && !strings.ContainsFunc(m.Cluster, unicode.IsSpace) {
		text = fmt.Appendf(text, " cluster=%s", m.Cluster)
	}
	if m.Partitions > 0 {
		text = fmt.Appendf(text, " partitions=%d", m.Partitions)
	}
	text = m.Memo.appendTo(text)
	if intent := m.Intent; intent != nil {
		text = fmt.Appendf(text, " intent=%d,%d,%d", intent.From, intent.Next.Offset, intent.Next.LeaderEpoch)
		for _, mark := range intent.Streams {
			text = fmt.Appendf(text, ",%s:%d", mark.Stream, mark.Rows)
		}
	}
	return string(text)
}

// Origin says where a commit was made, compared with the topic that it is now found beside.
type Origin uint8

// The origins.
const (
	SameTopic Origin = iota
	// EarlierTopic had the same name in the same cluster. Its offsets mean nothing in this one.
	EarlierTopic
	// OtherCluster means that a mirroring tool copied the commit, and translated its offset.
	OtherCluster
	// UnknownOrigin is one of the last two, in a commit that names no cluster.
	UnknownOrigin
)

// Origin compares the metadata with the ids that Kafka gives now. A broker without ids gives zero.
func (m Metadata) Origin(cluster string, topicID [16]byte) Origin {
	switch {
	case m.Cluster != "" && cluster != "" && m.Cluster != cluster:
		return OtherCluster
	case m.TopicID == topicID || m.TopicID == [16]byte{} || topicID == [16]byte{}:
		return SameTopic
	case m.Cluster == cluster:
		return EarlierTopic
	}
	return UnknownOrigin
}

// ParseMetadata reads the metadata that was committed with an offset. It ignores another program's
// metadata, and an intent that somebody copied to a different offset.
func ParseMetadata(text string, offset int64) Metadata {
	var m Metadata
	fields := strings.Fields(text)
	if len(fields) == 0 || fields[0] != version1 && fields[0] != version2 {
		m.Newer = len(fields) > 0 && anyVersion.MatchString(fields[0])
		return m
	}
	for _, field := range fields[1:] {
		switch name, value, _ := strings.Cut(field, "="); name {
		case "topic":
			if id, err := base64.RawURLEncoding.DecodeString(value); err == nil && len(id) == len(m.TopicID) {
				m.TopicID = [16]byte(id)
			}
		case "cluster":
			m.Cluster = value
		case "partitions":
			_, _ = fmt.Sscanf(value, "%d", &m.Partitions)
		case "intent":
			if intent := parseIntent(strings.Split(value, ",")); intent != nil && intent.From == offset {
				m.Intent = intent
			}
		default:
			m.Memo.read(name, value)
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
	intent.Next = Position{Offset: number(parts[1], intent.From, 64), LeaderEpoch: int32(number(parts[2], -1, 32))}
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
