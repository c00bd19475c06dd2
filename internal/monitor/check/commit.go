package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/fault"
)

// A commit's metadata is the tag, a version, a space and a note as JSON.
const metadataTag, metadataVersion = "weir-check/", "1"

// note is what the next owner needs to know besides the offset.
type note struct {
	// ClosedThrough is the time below which no window is reported again.
	ClosedThrough time.Time `json:"closed_through,omitzero"`
	Counted       int64     `json:"counted"`
	// LostUntil is for the partition's side, and is left out once no open window is near it.
	LostUntil time.Time `json:"lost_until,omitzero"`
}

func timeOrZero(at int64) time.Time {
	if at == never {
		return time.Time{}
	}
	return time.UnixMilli(at).UTC()
}

func millisOrNever(at time.Time) int64 {
	if at.IsZero() {
		return never
	}
	return at.UnixMilli()
}

// parseNote reads a commit's metadata. It ignores metadata that another program wrote, as after a reset of the offsets.
func parseNote(metadata string) (n note, err error) {
	rest, isOurs := strings.CutPrefix(metadata, metadataTag)
	if !isOurs {
		return n, nil
	}
	if version, text, _ := strings.Cut(rest, " "); version != metadataVersion || json.Unmarshal([]byte(text), &n) != nil {
		return n, errors.New("the group's commit was written by another version of weir")
	}
	return n, nil
}

// resume sets the offset to read from for each partition that has none yet.
func (l *logs) resume(ctx context.Context) error {
	fresh := slices.DeleteFunc(slices.Clone(l.partitions), func(p *partition) bool { return p.next >= 0 })
	if len(fresh) == 0 {
		return nil
	}
	starts, startsErr := l.offsetsAt(ctx, fresh, cluster.LogStart)
	ends, endsErr := l.offsetsAt(ctx, fresh, cluster.LogEnd)
	commits, err := l.committed(ctx)
	if err := cmp.Or(startsErr, endsErr, err); err != nil {
		return err
	}
	notes := map[*partition]note{}
	for _, p := range fresh {
		commit, _ := commits.Lookup(p.topic.name, p.number)
		if notes[p], err = parseNote(commit.Metadata); err != nil {
			return fault.Hold(fault.NewerFormat, err,
				"run that version; or, to begin as a new check does, stop weir and delete the group "+l.config.Group+" with Kafka's own tools")
		}
	}
	for _, p := range fresh {
		// Results are delivered before any partition is committed, so the latest time in any commit holds for every partition.
		if closed := notes[p].ClosedThrough; !closed.IsZero() {
			l.from = max(l.from, l.windowFrom(closed.UnixMilli()))
		}
		for _, s := range p.topic.sides {
			l.lostUntil[s.index] = max(l.lostUntil[s.index], millisOrNever(notes[p].LostUntil))
		}
		commit, found := commits.Lookup(p.topic.name, p.number)
		p.next = commit.At
		p.end = ends[p]
		p.counted = notes[p].Counted
		switch {
		case !found || commit.At < 0:
			l.beginAtStart(p, starts[p], ends[p])
		case commit.At < starts[p]:
			l.skipTo(p, starts[p])
		default:
			p.resumed = true
		}
	}
	return nil
}

func (l *logs) committed(ctx context.Context) (kadm.OffsetResponses, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	commits, err := kadm.NewClient(l.client).FetchOffsets(ctx, l.config.Group)
	if err := cmp.Or(err, commits.Error()); err != nil {
		return nil, cluster.Classify(fmt.Errorf("read the group's offsets: %w", err))
	}
	return commits, nil
}

// commits returns, for each partition, the lowest offset that an open window needs.
func (l *logs) commits() (topics []kmsg.OffsetCommitRequestTopic) {
	for _, t := range l.topics {
		n := note{ClosedThrough: timeOrZero(l.from)}
		if until := l.lostUntil[t.sides[0].index]; until >= l.from-l.within {
			n.LostUntil = timeOrZero(until)
		}
		committed := kmsg.OffsetCommitRequestTopic{Topic: t.name, TopicID: t.id}
		for _, p := range t.partitions {
			if p.gap != noGap || p.next < 0 {
				continue // so that the next owner finds the gap too
			}
			n.Counted = p.counted
			text, _ := json.Marshal(n) // its times are within the years that JSON takes
			commit := kmsg.NewOffsetCommitRequestTopicPartition()
			commit.Partition = p.number
			commit.Offset = p.needed(l.from)
			commit.Metadata = new(metadataTag + metadataVersion + " " + string(text))
			committed.Partitions = append(committed.Partitions, commit)
		}
		if len(committed.Partitions) > 0 {
			topics = append(topics, committed)
		}
	}
	return topics
}

// commit sends the member's id, so Kafka refuses the commit of an owner that has been replaced without knowing it.
func (l *logs) commit(ctx context.Context, member string, topics []kmsg.OffsetCommitRequestTopic) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = l.config.Group
	request.Topics = topics
	request.MemberID, request.Generation = l.client.GroupMetadata()
	if request.MemberID != member {
		return fmt.Errorf("the group has let this process go; %w", errStartOver)
	} else if request.Generation < 0 {
		return kerr.RebalanceInProgress
	}
	response, err := request.RequestWith(ctx, l.client)
	if err != nil {
		return err
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return err
}
