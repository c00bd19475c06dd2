package check

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/sink/results"
)

// Accuracy is the value of an accuracy check's result.
type Accuracy struct {
	Total   int64 `json:"total"`
	Matched int64 `json:"matched"`
	Miss    int64 `json:"miss"`
	// Ratio is 1 where the source is empty.
	Ratio       float64 `json:"matched_ratio"`
	TargetTotal int64   `json:"target_total"`
	Duplicates  int64   `json:"duplicates"`
	Extras      int64   `json:"extras"`
	// NullKeys counts the source's records whose key is null in every part.
	NullKeys int64 `json:"null_keys"`
	// Unverifiable counts those whose match Kafka may have deleted unread.
	Unverifiable int64 `json:"unverifiable"`
	Passed       bool  `json:"passed"`
	Notes
}

// Miss is the value of a missed record. It has a topic's coordinates, a file's or a collection's, or a table's name.
type Miss struct {
	Topic      string `json:"topic,omitempty"`
	Partition  *int32 `json:"partition,omitempty"`
	Offset     *int64 `json:"offset,omitempty"`
	File       string `json:"file,omitempty"`
	Table      string `json:"table,omitempty"`
	Collection string `json:"collection,omitempty"`
	// Line is for text, and Record for Avro, Parquet and a collection. Both count from 1.
	Line   int64           `json:"line,omitempty"`
	Record int64           `json:"record,omitempty"`
	Time   time.Time       `json:"time,omitzero"`
	Key    json.RawMessage `json:"key,omitempty"`
}

// accuracy sorts both sides by key and rank, so that one pass matches them.
//
// An entry is the key, the rank, a byte that puts targets first, what a miss would show, and the key's length.
type accuracy struct {
	*run
	sorter sorter
	keys   keyWriter
	// entry and shown are buffers that are reused for each record.
	entry, shown []byte
}

const signBit = 1 << 63

func newAccuracy(r *run) *accuracy {
	from := r.sides[source].form()
	to := r.sides[target].form()
	parts := len(r.sides[source].key)
	keys := keyWriter{readsText: from != to || from == formatCSV, hasSpelled: make([]bool, parts)}
	keys.ofNumbers = slices.Repeat([]bool{from == formatCSV && to == formatCSV}, parts)
	return &accuracy{run: r, sorter: sorter{scratch: r.scratch, memory: r.memory, capacity: runBytes}, keys: keys}
}

func (a *accuracy) fit(context.Context) error { return a.sorter.fit() }

func (a *accuracy) release() { a.sorter.forget(forever) }

func (a *accuracy) add(ctx context.Context, r *record) error {
	s := r.side
	a.entry = a.entry[:0]
	a.shown = a.shown[:0]
	for i, part := range s.key {
		value, err := s.evaluator.Scalar(part, &r.Input)
		if err != nil {
			return fault.Record(fault.InvalidValue, "key %s: %v", s.Key[i], err)
		}
		compared := s.asWritten(r, i, value)
		if isNumber := compared.Kind == model.Int || compared.Kind == model.Decimal; isNumber && !a.keys.ofNumbers[i] {
			if err := a.compareAsNumbers(ctx, i); err != nil {
				return err
			}
		}
		a.entry = a.keys.appendPart(a.entry, i, compared)
		if s.index == source && !a.hidesKeys {
			a.shown = append(appendShown(a.shown, value), 0) // which JSON never holds
		}
	}
	keyBytes := len(a.entry)
	at := r.time
	if a.within == 0 {
		at = 0
	}
	a.entry = binary.BigEndian.AppendUint64(a.entry, uint64(rankOf(s.index, at, a.within))^signBit)
	a.entry = append(a.entry, byte(target-s.index))
	if s.index == source {
		for _, n := range [...]int64{int64(r.Partition), r.Record.Offset, r.time} {
			a.entry = binary.AppendVarint(a.entry, n)
		}
		a.entry = append(a.entry, a.shown...)
	}
	a.entry = binary.BigEndian.AppendUint32(a.entry, uint32(keyBytes))
	return a.sorter.add(a.entry, at+a.lookBack(s.index))
}

// compareAsNumbers makes a part one of numbers, also in the keys that are kept already.
func (a *accuracy) compareAsNumbers(ctx context.Context, part int) error {
	a.keys.ofNumbers[part] = true
	if !a.keys.hasSpelled[part] {
		return nil
	}
	kept := a.sorter
	defer kept.forget(forever)
	a.sorter = sorter{scratch: kept.scratch, memory: kept.memory, capacity: kept.capacity}
	if err := kept.spill(); err != nil {
		return err
	}
	kept.arena = nil
	var again []byte
	return kept.each(ctx, forever, func(entry []byte) error {
		end := len(entry) - 4
		keyBytes := int(binary.BigEndian.Uint32(entry[end:]))
		side := target - int(entry[keyBytes+8])
		at := int64(binary.BigEndian.Uint64(entry[keyBytes:])^signBit) - rankOf(side, 0, a.within)
		again = a.keys.appendAgain(again[:0], entry[:keyBytes])
		again = binary.BigEndian.AppendUint32(append(again, entry[keyBytes:end]...), uint32(len(again)))
		return a.sorter.add(again, at+a.lookBack(side))
	})
}

func (a *accuracy) close(ctx context.Context, from, to int64) error {
	t := &tallies{Check: a.Check, from: from, to: to, byStart: map[int64]*Accuracy{}, spilled: newSmallSorter(a.scratch)}
	defer t.spilled.forget(forever)
	if a.within == 0 {
		t.from = never
		t.to = forever // the entries have no times, and only those in range were kept
	}
	if err := a.match(ctx, t); err != nil {
		return err
	}
	if err := a.judgeWindows(ctx, t); err != nil {
		return err
	}
	a.sorter.forget(to)
	return nil
}

func (a *accuracy) judgeWindows(ctx context.Context, t *tallies) error {
	windows, err := t.count(ctx)
	switch {
	case err != nil:
	case windows > maxWindows:
		err = errTooManyWindows
	case windows == 0 && !a.live:
		err = a.judgeWindow(ctx, a.emptyWindow(), &Accuracy{}, t.keyedTarget)
	default:
		err = t.each(ctx, func(start int64, tally *Accuracy) error { return a.judgeWindow(ctx, start, tally, t.keyedTarget) })
	}
	return err
}

func (a *accuracy) judgeWindow(ctx context.Context, start int64, tally *Accuracy, keyedTarget bool) error {
	tally.Ratio = 1
	if tally.Total > 0 {
		tally.Ratio = float64(tally.Matched) / float64(tally.Total)
	}
	tally.Passed = tally.Ratio >= a.config.MinMatched
	tally.Notes = a.notesOn(start)
	if tally.NullKeys == tally.Total && tally.Total > 0 {
		a.journal.warn("every key of the source is null, so the window says nothing; check the names under key")
	}
	if !keyedTarget && tally.TargetTotal > 0 {
		a.journal.warn("every key of the target is null, so nothing can match; check the names under key")
	}
	return a.report(ctx, start, tally, Outcome{Passed: tally.Passed, Accuracy: tally, Notes: tally.Notes})
}

func (a *accuracy) match(ctx context.Context, t *tallies) error {
	m := matcher{within: a.within, judged: t.countTargets}
	var key []byte
	defer m.endKey()
	return a.sorter.each(ctx, t.to+a.within+a.lookBack(source), func(entry []byte) error {
		end := len(entry) - 4
		keyBytes := int(binary.BigEndian.Uint32(entry[end:]))
		if !bytes.Equal(key, entry[:keyBytes]) {
			m.endKey()
			key = append(key[:0], entry[:keyBytes]...)
		}
		if len(t.byStart) >= mostTallies {
			if err := t.spill(); err != nil {
				return err
			}
		}
		rank := int64(binary.BigEndian.Uint64(entry[keyBytes:]) ^ signBit)
		if side := target - int(entry[keyBytes+8]); side == target {
			t.keyedTarget = t.keyedTarget || keyBytes > len(a.sides[target].key)
			m.target(rank + a.within)
			return nil
		}
		tally := t.at(rank)
		tally.Total++
		if keyBytes == len(a.sides[source].key) { // a null is one byte
			tally.NullKeys++
		}
		switch {
		case m.source(rank):
			tally.Matched++
		case rank-a.within <= a.lostUntil[target]:
			tally.Unverifiable++
		case tally != &t.outside:
			tally.Miss++
			return a.reportMiss(ctx, a.windowOf(rank), entry[keyBytes+9:end])
		}
		return nil
	})
}

func (a *accuracy) reportMiss(ctx context.Context, start int64, rest []byte) error {
	var numbers [3]int64
	for i := range numbers {
		n, size := binary.Varint(rest)
		numbers[i] = n
		rest = rest[size:]
	}
	s := a.sides[source]
	partition := int32(numbers[0])
	offset := numbers[1]
	var miss Miss
	switch {
	case s.Topic != "":
		miss.Topic = s.Topic
		miss.Partition = &partition
		miss.Offset = &offset
	case s.Table != nil:
		miss.Table = s.Table.String()
	case s.Mongo != nil:
		miss.Collection = s.Mongo.String()
		miss.Record = offset
	case s.Decoding.Format == "avro", s.Decoding.Format == formatParquet:
		miss.File = a.files[source][partition]
		miss.Record = offset
	default:
		miss.File = a.files[source][partition]
		miss.Line = offset
	}
	if s.hasTimes() && (s.EventTime == "" || !a.hidesKeys) {
		miss.Time = time.UnixMilli(numbers[2]).UTC()
	}
	miss.Key = s.keyJSON(rest)
	_, err := a.emit(ctx, results.Miss, start, fmt.Sprintf("/%d-%d", partition, offset), miss)
	return err
}

// keyJSON takes a key's parts as JSON, each with a zero byte after it.
func (s *side) keyJSON(parts []byte) (key json.RawMessage) {
	if len(parts) == 0 {
		return nil
	}
	for i, shown := range bytes.Split(parts[:len(parts)-1], []byte{0}) {
		key = append(append(tape.AppendQuoted(append(key, ','), s.Key[i]), ':'), shown...)
	}
	key[0] = '{'
	return append(key, '}')
}
