package check

import (
	"testing"
	"time"
)

func TestWhatAPartitionVouchesFor(t *testing.T) {
	t.Parallel()
	const idleAfter = 10 * time.Second
	now := time.UnixMilli(1_000_000)
	p := newPartition(nil, 0, now)
	p.next = 0
	read := func(times ...int64) {
		for _, at := range times {
			p.observe(at, now)
			p.next++
		}
	}
	expect := func(when string, end, want int64) {
		t.Helper()
		p.heardEnd(end, now, idleAfter)
		if p.watermark() != want {
			t.Errorf("%s: the watermark is %d, want %d", when, p.watermark(), want)
		}
	}
	now = now.Add(time.Hour)
	expect("an hour without progress, short of the end", 100, never)
	read(900_000)
	for at := range int64(blockRecords - 1) {
		read(at)
	}
	expect("a backlog with one wrong clock", 100, blockRecords/2)
	p.next = 99
	read(500)
	expect("the end that was first heard of", 200, 500)
	p.next = 200
	now = now.Add(idleAfter - time.Millisecond)
	expect("the end, not yet idle", 200, 500)
	now = now.Add(time.Second)
	expect("an open transaction", 201, 500)
	p.next = 201
	expect("idle", 201, now.Add(-idleAfter).UnixMilli())
	read(600)
	expect("woken by an old record", 202, 600)
	read(now.UnixMilli() + 60_000)
	expect("a record from ahead of the clock", 203, now.UnixMilli())
}

func TestACommitOfAnotherVersionIsNotGuessedAt(t *testing.T) {
	t.Parallel()
	if n, err := parseNote(`weir-check/1 {"closed_through":"2026-03-01T10:00:00Z","counted":7}`); err != nil || n.ClosedThrough.Hour() != 10 || n.Counted != 7 {
		t.Errorf("got %+v, %v", n, err)
	}
	if n, err := parseNote("set by hand"); err != nil || n != (note{}) {
		t.Errorf("another program's metadata gives %+v, %v", n, err)
	}
	if _, err := parseNote("weir-check/2 {}"); err == nil {
		t.Error("a later version was taken")
	}
}
