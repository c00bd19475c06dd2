package committer_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/committer"
)

// A story is blocks of commands, each followed by "----" and the state that they must leave:
//
//	own N [fresh]     start a ledger at N, which Kafka holds unless it is fresh
//	track a=N ...     open batches that end at N
//	finish a ...
//	advance a=N       finish the records of a before N
//	rewind N
//	flush [unanswered]  commit; an unanswered one lands, and reports an error
//	disown
//
// The state is the finished offset, the offset in Kafka, and the oldest open batch.
func TestStories(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no stories: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s := &story{kafka: -1, acks: map[string]committer.Ack{}, names: map[int64]string{}}
			s.committer = committer.New(committer.Config{Store: s})
			for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
				commands, want, _ := strings.Cut(block, "\n----\n")
				for line := range strings.Lines(commands) {
					s.play(t, strings.Fields(line))
				}
				if got := s.state(); got != want {
					t.Fatalf("after\n%s\ngot  %s\nwant %s", commands, got, want)
				}
			}
		})
	}
}

type story struct {
	committer *committer.Committer
	ledger    *committer.Ledger
	acks      map[string]committer.Ack
	// names finds a batch by its time.
	names  map[int64]string
	kafka  int64
	answer error
}

func (s *story) Commit(_ context.Context, commits []committer.Commit) []error {
	s.kafka = commits[0].Offset
	return []error{s.answer}
}

func (s *story) play(t *testing.T, words []string) {
	position := func(text string) committer.Position {
		offset, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		return at(offset)
	}
	args := words[1:]
	switch words[0] {
	case "#":
	case "own":
		stored := !slices.Contains(args, "fresh")
		s.ledger = s.committer.Own(orders(0), position(args[0]), stored)
		if stored {
			s.kafka = position(args[0]).Offset
		}
	case "track":
		for _, arg := range args {
			name, end, _ := strings.Cut(arg, "=")
			millis := int64(len(s.names) + 1)
			s.acks[name] = s.ledger.Track(position(end), time.UnixMilli(millis))
			s.names[millis] = name
		}
	case "finish":
		for _, name := range args {
			s.acks[name].Finish()
		}
	case "advance":
		name, to, _ := strings.Cut(args[0], "=")
		s.acks[name].Advance(position(to))
	case "rewind":
		s.ledger.Rewind(position(args[0]))
	case "flush":
		s.answer = nil
		if slices.Contains(args, "unanswered") {
			s.answer = context.DeadlineExceeded
		}
		if err := s.committer.Flush(t.Context()); !errors.Is(err, s.answer) {
			t.Fatalf("flush returned %v, want %v", err, s.answer)
		}
	case "disown":
		s.committer.Disown(s.ledger)
	default:
		t.Fatalf("unknown command %q", words[0])
	}
}

func (s *story) state() string {
	progress := s.ledger.Progress()
	state := fmt.Sprintf("finished=%d kafka=%d", progress.Finished, s.kafka)
	if !progress.Oldest.IsZero() {
		state += " oldest=" + s.names[progress.Oldest.UnixMilli()]
	}
	return state
}
