package estimate

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/internal/client/cluster"
)

const lookTimeout = 30 * time.Second

// recent is a partition's offsets, with the first of them that lies in the window.
type recent struct {
	held  cluster.Range
	first cluster.ListedOffset
}

func (t *Topic) measureRate(ctx context.Context, kafka cluster.Config, options Options) error {
	client, err := cluster.NewClient(kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	now := time.Now()
	ranges, _, err := cluster.Ranges(ctx, client, t.Topic, cluster.ReadCommitted)
	if err != nil {
		return fmt.Errorf("look at topic %s: %w", t.Topic, cluster.Classify(err))
	}
	t.Partitions = len(ranges)
	t.Rate = options.Rate
	if t.Rate > 0 {
		return nil
	}
	since := max(0, now.Add(-options.Window).UnixMilli())
	var queries []cluster.OffsetQuery
	for partition := range ranges {
		queries = append(queries, cluster.OffsetQuery{Topic: t.Topic, Partition: partition, Timestamp: since})
	}
	var partitions []recent
	for i, first := range cluster.ListOffsets(ctx, client, cluster.ReadCommitted, queries) {
		if first.Err != nil {
			return fmt.Errorf("measure the rate of topic %s, which --rate can give instead: %w", t.Topic, cluster.Classify(first.Err))
		}
		partitions = append(partitions, recent{ranges[queries[i].Partition], first})
	}
	t.Rate, t.MeasuredSeconds = rateOf(partitions, since, now.UnixMilli())
	return nil
}

// rateOf returns the offsets a second between two times, in Unix milliseconds, and the seconds that it measured.
// A topic that is younger than the window is measured from its first record. So is a partition that retention has cut short.
func rateOf(partitions []recent, since, now int64) (rate, seconds float64) {
	began := now
	for _, p := range partitions {
		switch {
		case p.held.Start == p.held.End:
		case p.first.Offset != p.held.Start:
			began = since
		default:
			began = min(began, max(since, p.first.Timestamp))
		}
	}
	secondsSince := func(from int64) float64 { return max(1, float64(now-from)/1000) }
	for _, p := range partitions {
		if p.first.Offset < 0 {
			continue
		}
		from := began
		if p.held.Start > 0 && p.first.Offset == p.held.Start {
			from = p.first.Timestamp
		}
		rate += float64(max(0, p.held.End-p.first.Offset)) / secondsSince(from)
	}
	return rate, secondsSince(began)
}
