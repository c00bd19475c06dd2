// Package reference holds the two sinks that weir is measured against. They share a
// loop, on weir's own client libraries, and differ only in how a record becomes a row.
//
// They deliver at least once, and do nothing else: the first error ends them.
package reference

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"cloud.google.com/go/bigquery/storage/managedwriter"
	"cloud.google.com/go/bigquery/storage/managedwriter/adapt"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// These are weir's, or better.
const (
	requestBytes = 1_000_000
	inFlight     = 32
	linger       = 25 * time.Millisecond
	fetchBytes   = 4 << 20
	gcPercent    = 400
)

// Config says what to read, and where each topic has a table of its name.
type Config struct {
	Broker, Group    string
	Topics           []string
	BigQuery         *grpc.ClientConn
	Project, Dataset string
	// Convert makes a row of the table's type. Nil forwards the record's bytes.
	Convert Converter
}

// Converter turns a record into a row.
type Converter func(record *kgo.Record, row protoreflect.MessageDescriptor) ([]byte, error)

// request is rows for one table, with the records that they may point into.
type request struct {
	rows    [][]byte
	records []*kgo.Record
	bytes   int
	result  *managedwriter.AppendResult
}

type table struct {
	stream  *managedwriter.ManagedStream
	row     protoreflect.MessageDescriptor
	filling *request
}

type forwarder struct {
	kafka      *kgo.Client
	convert    Converter
	tables     map[string]*table
	sent, free chan *request
}

// Run forwards records until ctx ends.
func Run(ctx context.Context, c Config) error {
	debug.SetGCPercent(gcPercent)
	writer, err := managedwriter.NewClient(ctx, c.Project, option.WithGRPCConn(c.BigQuery), option.WithoutAuthentication())
	if err != nil {
		return err
	}
	defer writer.Close()
	f := &forwarder{convert: c.Convert, tables: map[string]*table{}, sent: make(chan *request, inFlight), free: make(chan *request, 2*inFlight)}
	for _, topic := range c.Topics {
		if f.tables[topic], err = openTable(ctx, writer, managedwriter.TableParentFromParts(c.Project, c.Dataset, topic)); err != nil {
			return err
		}
	}
	f.kafka, err = kgo.NewClient(kgo.SeedBrokers(c.Broker), kgo.DisableClientMetrics(), kgo.ConsumerGroup(c.Group), kgo.ConsumeTopics(c.Topics...),
		kgo.AutoCommitMarks(), kgo.AutoCommitInterval(time.Second), kgo.FetchMaxBytes(fetchBytes), kgo.WithPools(new(pools)))
	if err != nil {
		return err
	}
	defer f.kafka.Close()

	tasks, working := errgroup.WithContext(ctx)
	tasks.Go(func() error { return f.poll(working) })
	tasks.Go(func() error { return f.settle(working) })
	err = tasks.Wait()
	if ctx.Err() == nil {
		return err
	}
	return nil
}

func openTable(ctx context.Context, writer *managedwriter.Client, path string) (*table, error) {
	info, err := writer.GetWriteStream(ctx, &storagepb.GetWriteStreamRequest{Name: path + "/streams/_default", View: storagepb.WriteStreamView_FULL})
	if err != nil {
		return nil, err
	}
	descriptor, err := adapt.StorageSchemaToProto2Descriptor(info.GetTableSchema(), "row")
	if err != nil {
		return nil, err
	}
	t := &table{row: descriptor.(protoreflect.MessageDescriptor), filling: new(request)}
	schema, err := adapt.NormalizeDescriptor(t.row)
	if err != nil {
		return nil, err
	}
	t.stream, err = writer.NewManagedStream(ctx,
		managedwriter.WithDestinationTable(path), managedwriter.WithType(managedwriter.DefaultStream), managedwriter.WithSchemaDescriptor(schema))
	return t, err
}

func (f *forwarder) poll(ctx context.Context) error {
	waiting := false
	for {
		limited := ctx
		cancel := func() {}
		if waiting {
			limited, cancel = context.WithTimeout(ctx, linger)
		}
		fetches := f.kafka.PollFetches(limited)
		cancel()
		err := fetches.Err()
		waiting = !errors.Is(err, context.DeadlineExceeded)
		if !waiting {
			err = f.flush(ctx)
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			if err == nil {
				err = f.add(ctx, f.tables[p.Topic], p.Records)
			}
		})
		if err != nil {
			return err
		}
	}
}

func (f *forwarder) add(ctx context.Context, t *table, records []*kgo.Record) (err error) {
	for _, record := range records {
		row := record.Value
		r := t.filling
		if f.convert != nil {
			if row, err = f.convert(record, t.row); err != nil {
				return err
			}
		}
		r.rows = append(r.rows, row)
		r.records = append(r.records, record)
		r.bytes += len(row)
		if r.bytes >= requestBytes {
			if err := f.send(ctx, t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *forwarder) flush(ctx context.Context) error {
	for _, t := range f.tables {
		if len(t.filling.rows) > 0 {
			if err := f.send(ctx, t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *forwarder) send(ctx context.Context, t *table) (err error) {
	if t.filling.result, err = t.stream.AppendRows(ctx, t.filling.rows); err != nil {
		return err
	}
	select {
	case f.sent <- t.filling:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case t.filling = <-f.free:
	default:
		t.filling = new(request)
	}
	return nil
}

// settle takes the answers in order, marks their records for the next commit, and reuses their memory.
func (f *forwarder) settle(ctx context.Context) error {
	for {
		var r *request
		select {
		case r = <-f.sent:
		case <-ctx.Done():
			return ctx.Err()
		}
		if _, err := r.result.GetResult(ctx); err != nil {
			return err
		}
		for i, record := range r.records {
			if i == len(r.records)-1 || r.records[i+1].Partition != record.Partition {
				f.kafka.MarkCommitRecords(record)
			}
			record.Recycle()
		}
		*r = request{rows: r.rows[:0], records: r.records[:0]}
		select {
		case f.free <- r:
		default:
		}
	}
}
