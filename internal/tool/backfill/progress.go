package backfill

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/committer"
	"github.com/weir/weir/internal/client/cluster"
	"github.com/weir/weir/internal/sink/load"
	"github.com/weir/weir/internal/support/backoff"
)

// sessionTimeout is how long a run that was killed keeps its partitions, at most.
const sessionTimeout = 10 * time.Second

// forgetProgress clears the offsets of a backfill that goes by its tables, so that it reads its whole range again. That also
// drops the streamed rows that a killed run had yet to publish, which are then missing like any others. Kafka refuses it while
// the group has a member, so a run never compares the tables while another of the same range fills them.
func forgetProgress(ctx context.Context, kafka cluster.Config, group string, loads *load.Client) error {
	client, err := cluster.NewClient(kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	forget := func() error {
		commits, err := cluster.Commits(ctx, client, group)
		if err != nil {
			return err
		}
		delete(commits, "") // a topic that has just been deleted has only an id
		if err := finishLoads(ctx, kadm.NewClient(client), group, commits, loads); err != nil {
			return err
		}
		var none kadm.Offsets
		commits.Each(func(commit kadm.OffsetResponse) { none.AddOffset(commit.Topic, commit.Partition, -1, -1) })
		if len(none) == 0 {
			return nil
		}
		return kadm.NewClient(client).CommitAllOffsets(ctx, group, none)
	}
	for began := time.Now(); ; {
		err := forget()
		hasMembers := errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.RebalanceInProgress)
		if !hasMembers {
			return cluster.Classify(err)
		}
		if time.Since(began) > 3*sessionTimeout || backoff.Sleep(ctx, time.Second/2) != nil {
			return fmt.Errorf("another backfill of this range is running, in the group %s; wait for it, or stop it", group)
		}
	}
}

// finishLoads waits for the staged rows that the commits name. They cannot be dropped, since
// a job may have them already, and would add them after the tables were found to lack them.
func finishLoads(ctx context.Context, admin *kadm.Client, group string, commits kadm.OffsetResponses, loads *load.Client) error {
	for _, commit := range commits.Sorted() {
		intent := committer.ParseMetadata(commit.Metadata, commit.At).Intent
		if intent == nil {
			continue
		}
		// Committing the intent again proves that no running backfill has it.
		if err := admin.CommitAllOffsets(ctx, group, kadm.OffsetsList{commit.Offset}.Offsets()); err != nil {
			return err
		}
		for _, stream := range intent.Streams {
			if !load.IsStaged(stream.Stream) {
				continue
			}
			err := loads.Settle(ctx, stream)
			if err != nil && !errors.Is(err, committer.ErrStreamLost) && !errors.Is(err, load.ErrChainGone) {
				return fmt.Errorf("load the rows that an interrupted backfill had staged: %w", err)
			}
		}
	}
	return nil
}
