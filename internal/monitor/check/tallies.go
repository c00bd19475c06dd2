package check

import (
	"bytes"
	"context"
	"encoding/binary"
)

// mostTallies is how many windows are counted in memory at a time, which takes under 1 MB.
const mostTallies = 4096

// tallies holds the counts of each window during one pass over the sorted records.
type tallies struct {
	*Check
	from, to int64
	byStart  map[int64]*Accuracy
	// spilled has the counts that made room for others. An entry is a window's start and its counts, and a window may have several.
	spilled sorter
	// outside counts the records that lie outside these windows, and are kept only to match records inside them.
	outside Accuracy
	// keyedTarget is set once a target record has had a key that is not null in every part.
	keyedTarget bool
}

func (a *Accuracy) counts() [8]*int64 {
	return [...]*int64{&a.Total, &a.Matched, &a.Miss, &a.TargetTotal, &a.Duplicates, &a.Extras, &a.NullKeys, &a.Unverifiable}
}

func (t *tallies) at(time int64) *Accuracy {
	if time < t.from || time >= t.to {
		return &t.outside
	}
	start := t.windowOf(time)
	if t.byStart[start] == nil {
		t.byStart[start] = &Accuracy{}
	}
	return t.byStart[start]
}

func (t *tallies) countTargets(time, count int64, v verdict) {
	tally := t.at(time)
	tally.TargetTotal += count
	switch v {
	case duplicate:
		tally.Duplicates += count
	case extra:
		tally.Extras += count
	}
}

func (t *tallies) spill() error {
	var entry []byte
	for start, tally := range t.byStart {
		entry = binary.BigEndian.AppendUint64(entry[:0], uint64(start)^signBit)
		for _, count := range tally.counts() {
			entry = binary.AppendVarint(entry, *count)
		}
		if err := t.spilled.add(entry, 0); err != nil {
			return err
		}
	}
	clear(t.byStart)
	return nil
}

// each visits the windows that have been spilled, in order, each with the sum of its counts.
func (t *tallies) each(ctx context.Context, visit func(start int64, tally *Accuracy) error) error {
	var start [8]byte
	var sum *Accuracy
	finish := func() error {
		if sum == nil {
			return nil
		}
		return visit(int64(binary.BigEndian.Uint64(start[:])^signBit), sum)
	}
	err := t.spilled.each(ctx, forever, func(entry []byte) error {
		if sum == nil || !bytes.HasPrefix(entry, start[:]) {
			if err := finish(); err != nil {
				return err
			}
			start = [8]byte(entry)
			sum = &Accuracy{}
		}
		entry = entry[len(start):]
		for _, count := range sum.counts() {
			more, size := binary.Varint(entry)
			*count += more
			entry = entry[size:]
		}
		return nil
	})
	if err != nil {
		return err
	}
	return finish()
}

// count spills what is left, and returns how many windows there are.
func (t *tallies) count(ctx context.Context) (windows int, err error) {
	if err := t.spill(); err != nil {
		return 0, err
	}
	err = t.each(ctx, func(int64, *Accuracy) error {
		windows++
		return nil
	})
	return windows, err
}
