package service

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/consumer"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/pipeline"
	"github.com/weir/weir/internal/support/backoff"
)

// This file has what a pipeline does while it is paused: it stays out of its group, and only keeps its offsets alive.

// renewTimeout bounds one renewal. Kafka keeps the first member of a group waiting for a few seconds.
const renewTimeout = time.Minute

// Paused says that the pipeline reads nothing.
func (p *Pipeline) Paused() bool { return p.consumer == nil }

func (p *Pipeline) stayPaused(ctx context.Context) {
	p.log.Info("the pipeline is paused, and reads nothing")
	if p.options.UntilCaughtUp {
		return
	}
	// The first renewal comes early, for pods that do not live long, and so does one after a failure.
	soon := p.options.RenewEvery / 12
	// Pods that were paused together take their turns at random.
	for pause := soon; backoff.Sleep(ctx, pause/2+rand.N(pause/2)) == nil; {
		err := p.renewOffsets(ctx)
		if err == nil || ctx.Err() != nil {
			p.renewalTrouble.Store(nil)
			pause = p.options.RenewEvery
			continue
		}
		p.log.Warn("the offsets of the paused pipeline may expire", zap.Error(err))
		trouble := &consumer.Trouble{Partition: -1, Err: err, Since: time.Now()}
		if last := p.renewalTrouble.Load(); last != nil {
			trouble.Since = last.Since
		}
		p.renewalTrouble.Store(trouble)
		pause = soon
	}
}

func (p *Pipeline) renewOffsets(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	c := p.Config()
	if err := cluster.RenewOffsets(ctx, p.source.Kafka, c.Group, c.Kafka.SessionTimeout); err != nil {
		return cluster.Classify(fmt.Errorf("renew the offsets of the group %s: %w", c.Group, err))
	}
	return nil
}

// pausedStatus has all of the group's partitions, as of the latest reading of its lag.
func (p *Pipeline) pausedStatus() pipeline.Status {
	idle := consumer.Status{Ready: true}
	reading := p.Lag()
	for _, measured := range reading.Partitions {
		position := int64(measured.Position.Or(-1))
		partition := consumer.PartitionStatus{
			Topic: measured.Topic, Partition: measured.Partition, Finished: position, Committed: position, End: int64(measured.End.Or(-1)),
		}
		if age := measured.LagSeconds.Or(0); age > 0 {
			partition.Oldest = reading.Time.Add(-time.Duration(float64(age) * float64(time.Second)))
		}
		idle.Partitions = append(idle.Partitions, partition)
	}
	if trouble := p.renewalTrouble.Load(); trouble != nil {
		idle.Troubles = append(idle.Troubles, *trouble)
	}
	status := p.StatusWith(idle)
	if status.State != pipeline.Held {
		status.State = pipeline.Paused
	}
	return status
}
