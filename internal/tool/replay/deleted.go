package replay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pipeline/convert"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/sink/deadletter"
)

// This file keeps a replay from bringing back a deleted row. An upsert table knows nothing of
// deletes from before it was made, and forgets the others after two days. The log still has them.

const (
	// tableRemembers is well inside those two days.
	tableRemembers = 24 * time.Hour
	// creationMargin covers a letter that is stored only after a later record has made the table.
	creationMargin = time.Hour
	fetchTimeout   = 30 * time.Second
)

// deletion is the last delete of one key in one partition.
type deletion struct {
	partition     int32
	offset, stamp int64
}

// rowID names a row by a record's key or, for a delete that is a record with its primary key, by that.
type rowID struct{ key, inValue string }

// deletions has those of a topic.
type deletions map[rowID][]deletion

func (d deletions) add(key rowID, partition int32, record *raw.Record) {
	others := slices.DeleteFunc(d[key], func(earlier deletion) bool { return earlier.partition == partition })
	d[key] = append(others, deletion{partition, record.Offset, convert.Stamp(record, time.Now())})
}

// follow reports whether one of them comes after a letter's record.
func (d deletions) follow(key rowID, letter *deadletter.Letter) bool {
	clock := max(letter.Clock, convert.Stamp(letter.Record, letter.Time))
	return slices.ContainsFunc(d[key], func(found deletion) bool {
		if found.partition == letter.Partition {
			return found.offset > letter.Record.Offset
		}
		return found.stamp > clock
	})
}

// wasDeletedSince reads the letter's topic, once, unless its table is sure to know of any later delete.
func (r *replayer) wasDeletedSince(ctx context.Context, letter *deadletter.Letter) (bool, error) {
	if r.output.Mode != config.Upsert {
		return false, nil
	}
	if r.deletes[letter.Topic] == nil {
		remembers, err := r.remembersDeletesSince(ctx, letter)
		if remembers || err != nil {
			return false, err
		}
		if r.deletes[letter.Topic], err = r.readDeletes(ctx, letter.Topic); err != nil {
			return false, fmt.Errorf("read topic %s, to see which rows were deleted after their letters: %w", letter.Topic, cluster.Classify(err))
		}
	}
	deletes := r.deletes[letter.Topic]
	if letter.Record.Key != nil && deletes.follow(rowID{key: string(letter.Record.Key)}, letter) {
		return true, nil
	}
	conversion := r.converter.Begin(convert.Origin{Topic: letter.Topic, Partition: letter.Partition, Received: time.Now()})
	defer conversion.End()
	if _, err := conversion.Decide(ctx, nil, letter.Record); err != nil {
		return false, err
	}
	inValue := conversion.KeyInValue(r.output)
	return inValue != "" && deletes.follow(rowID{inValue: inValue}, letter), nil
}

func (r *replayer) remembersDeletesSince(ctx context.Context, letter *deadletter.Letter) (bool, error) {
	name, err := r.source.TableFor(r.output, letter.Topic, "")
	if err != nil || time.Since(letter.Time) > tableRemembers {
		return false, err
	}
	var createdAt time.Time
	err = fault.Persist(ctx, func() (err error) {
		createdAt, err = r.tables.Table(name).CreatedAt(ctx)
		return err
	})
	return !createdAt.IsZero() && letter.Time.After(createdAt.Add(creationMargin)), err
}

func (r *replayer) readDeletes(ctx context.Context, topic string) (deletions, error) {
	client, err := cluster.NewClient(r.Kafka, kgo.RequestRetries(3), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return nil, err
	}
	defer client.Close()
	look, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	found := deletions{}
	ranges, _, err := cluster.Ranges(look, client, topic, cluster.ReadCommitted)
	if cluster.IsMissingTopic(err) {
		return found, nil
	} else if err != nil {
		return nil, err
	}
	conversion := r.converter.Begin(convert.Origin{Topic: topic, Received: time.Now()})
	defer conversion.End()
	for message, err := range cluster.ReadRanges(ctx, client, topic, ranges, func() time.Duration { return fetchTimeout }) {
		if err != nil {
			return nil, err
		}
		if message.Attrs.IsControl() {
			continue
		}
		record := cluster.RawRecord(message)
		conversion.Partition = message.Partition
		decisions, err := conversion.Decide(ctx, nil, &record)
		if err != nil {
			return nil, err
		}
		if decisions[0].Verdict != convert.Written || !decisions[0].Deletes {
			continue
		}
		row := rowID{inValue: conversion.KeyInValue(r.output)}
		if row.inValue == "" {
			row.key = string(record.Key)
		}
		found.add(row, message.Partition, &record)
	}
	return found, nil
}
