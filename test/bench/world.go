package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/weir/weir/test/bench/internal/workload"
)

const (
	project = "acme"
	dataset = "bench"
	group   = "weir-bench"
	// patience is how long a sink may go without a new row, take to commit, or take to exit.
	patience = time.Minute
)

// setting is the conditions of a run.
type setting struct {
	load    *workload.Workload
	sink    sink
	records int
	// Each of the tables has a topic of its name, with so many partitions.
	tables, partitions int
	// hot sends nine batches in ten to the first partition.
	hot      bool
	ackDelay time.Duration
	// loadEvery has weir use load jobs, unless it is 0.
	loadEvery time.Duration
	// cores confines the sink, unless it is 0.
	cores int
}

// world is a new broker and BigQuery end in this process, and a sink in another.
type world struct {
	setting
	dir      string
	topics   []string
	broker   *broker
	bigQuery *bigQuery
	process  *os.Process
	// exited is closed once exitErr is set.
	exited  chan struct{}
	exitErr error
	// turn is the next partition to fill, counted through all topics.
	turn int
}

// inWorld starts the sink, calls work, stops the sink, and checks what it delivered.
// It returns how late each sampled row was.
func inWorld(ctx context.Context, s setting, work func(*world) error) (delays []time.Duration, err error) {
	w := &world{setting: s, exited: make(chan struct{})}
	for i := range s.tables {
		w.topics = append(w.topics, fmt.Sprint("events_", i))
	}
	if w.dir, err = os.MkdirTemp("", "weir-bench-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(w.dir)
	if w.broker, err = startBroker(s.load, w.topics, s.partitions); err != nil {
		return nil, err
	}
	defer w.broker.close()
	if w.bigQuery, err = startBigQuery(filepath.Join(w.dir, "bigquery"), s.ackDelay); err != nil {
		return nil, err
	}
	defer w.bigQuery.close()
	cmd, err := s.sink.command(ctx, w)
	if err != nil {
		return nil, err
	}
	if err := w.supervise(cmd, work); err != nil {
		return nil, fmt.Errorf("%s on %s: %w", s.sink.name, s.load.Name, err)
	}
	rows, _ := w.bigQuery.arrived()
	delays, err = s.load.Check(workload.Delivery{Sent: w.broker.due, Rows: rows, Samples: w.bigQuery.sampled(), Untouched: s.sink.name == floor, CountsOnly: s.loadEvery > 0})
	if err != nil {
		return nil, fmt.Errorf("%s on %s: %w", s.sink.name, s.load.Name, err)
	}
	return delays, nil
}

func (w *world) supervise(cmd *exec.Cmd, work func(*world) error) error {
	log, err := os.Create(filepath.Join(w.dir, "sink.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	if err := startOn(cmd, w.cores); err != nil {
		return err
	}
	w.process = cmd.Process
	go func() {
		w.exitErr = cmd.Wait()
		close(w.exited)
	}()
	if err = work(w); err == nil {
		err = w.stop()
	}
	if err == nil {
		return nil
	}
	_ = w.process.Kill() // it may have ended
	<-w.exited
	output, _ := os.ReadFile(log.Name())
	return fmt.Errorf("%w; its output ends:\n%s", err, output[max(0, len(output)-3000):])
}

func (w *world) stop() error {
	if err := w.process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-w.exited:
		return w.exitErr
	case <-time.After(patience):
		return errors.New("it did not exit on SIGTERM")
	}
}

// fill produces at least so many records, in whole batches, and says how many.
func (w *world) fill(ctx context.Context, records int, hot bool) (sent int, err error) {
	for batch := 0; sent < records; batch++ {
		topic := w.topics[0]
		partition := 0
		if !hot || batch%10 == 9 {
			topic, partition = w.nextPartition()
		}
		if err := w.broker.produce(ctx, topic, partition, w.load.PerBatch); err != nil {
			return 0, err
		}
		sent += w.load.PerBatch
	}
	return sent, nil
}

func (w *world) nextPartition() (topic string, partition int) {
	w.turn++
	return w.topics[w.turn%w.tables], w.turn / w.tables % w.partitions
}

// warmUp has the sink deliver a tenth of the run's records, and a batch of every partition at least.
func (w *world) warmUp(ctx context.Context) error {
	if _, err := w.fill(ctx, max(w.records/10, w.tables*w.partitions*w.load.PerBatch), false); err != nil {
		return err
	}
	return w.await(ctx)
}

// await returns once every record has become its rows and is committed.
func (w *world) await(ctx context.Context) error {
	sent := w.broker.due
	began := time.Now()
	for {
		rows, traffic := w.bigQuery.arrived()
		short := slices.ContainsFunc(w.topics, func(topic string) bool { return rows[topic] < sent[topic] })
		if !short && w.broker.committed(ctx) {
			return nil
		}
		if min(time.Since(began), time.Since(traffic.last)) > patience {
			return fmt.Errorf("after %s without a row, the records %v are not all stored and committed; the rows are %v", patience, sent, rows)
		}
		if err := w.wait(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

// wait lets time pass, unless the sink or the benchmark ends.
func (w *world) wait(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-w.exited:
		return errors.Join(errors.New("it ended early"), w.exitErr)
	case <-ctx.Done():
		return ctx.Err()
	}
}
