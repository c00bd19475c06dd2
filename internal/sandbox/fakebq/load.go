package fakebq

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/row"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/store"
)

// resumeLoads reads the folder's jobs, and starts again those that had not ended.
func (s *Server) resumeLoads() error {
	jobs, err := store.Jobs[loadJob](s.store)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range jobs {
		s.loads[j.Ref.name()] = *j
		if j.Status.State != done {
			s.startLoad(*j, nil)
		}
	}
	return err
}

// startLoad runs a job in the background. It fails with refusal, if that is not nil. The caller holds s.mu.
func (s *Server) startLoad(j loadJob, refusal error) {
	if s.lifetime.Err() != nil {
		return
	}
	s.loading.Go(func() {
		s.pause(func(f Faults) Duration { return f.LoadPending })
		if !s.begin(&j) {
			return
		}
		s.pause(func(f Faults) Duration { return f.LoadRunning })
		err := refusal
		if err == nil {
			config, _ := j.config() // it was checked at the insert
			err = s.guard(s.lifetime, CallLoad, config.Table, "", func() error { return s.runLoad(j, config) })
		}
		// A job that Close interrupts stays as it is, for the next start.
		if err != nil && s.lifetime.Err() == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			_ = s.failJob(j, err) // if even this cannot be stored, the job runs again at the next start
		}
	})
}

// pause waits for as long as the faults ask, or until they no longer ask it.
func (s *Server) pause(length func(Faults) Duration) {
	ctx, cancel := context.WithTimeout(s.lifetime, time.Duration(length(s.faults.get())))
	defer cancel()
	_ = s.faults.waitWhile(ctx, func(f Faults) bool { return length(f) > 0 })
}

// begin marks a job as running, unless it was cancelled or the server is closing.
func (s *Server) begin(j *loadJob) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lifetime.Err() != nil || s.loads[j.Ref.name()].Status.State == done {
		return false
	}
	j.Status.State = running
	j.Statistics.Started = nowMillis()
	s.loads[j.Ref.name()] = *j
	return true
}

// runLoad reads a job's files outside s.mu, and then stores all of their rows or none.
func (s *Server) runLoad(j loadJob, config loadConfig) error {
	s.loadMu.Lock()
	defer s.loadMu.Unlock()
	outcomes := s.faults.get().Outcomes
	load := &row.Load{
		Request:  row.Request{Now: time.Now(), RoundDecimals: outcomes.RoundDecimals, RejectNonFinite: outcomes.RejectNonFinite},
		Declared: config.Schema.Fields, LogicalTypes: config.LogicalTypes, DecimalTypes: config.DecimalTypes,
	}
	t, err := s.destination(config, load)
	if err != nil {
		return err
	}
	if err := load.CheckDeclared(); err != nil {
		return invalid("Provided Schema does not match Table %s. %v", config.Table, err)
	}
	uris, err := s.expand(config.URIs)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, uri := range uris {
		content, err := s.ReadObject(uri)
		if err != nil {
			return err
		}
		read, err := load.ReadAvro(bytes.NewReader(content))
		if err != nil {
			return invalid("Error while reading data, error message: %v File: %s", err, uri)
		}
		if err := s.lifetime.Err(); err != nil {
			return err
		}
		rows = append(rows, read...)
		j.Statistics.Load.Files++
		j.Statistics.Load.FileBytes += schema.Int64(len(content))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tables[config.Table] != t {
		return refuse(codes.NotFound, "Not found: Table %s", config.Table)
	}
	if outcomes.LoadWipesPolicyTags && load.Declared != nil {
		if err := s.wipeOmittedTags(t, load.Declared); err != nil {
			return err
		}
	}
	return s.commitLoad(j, t, rows)
}

// destination finds a job's table, and gives load its columns.
func (s *Server) destination(config loadConfig, load *row.Load) (*table, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, err := s.table(config.Table)
	if err != nil && config.Create != "CREATE_NEVER" {
		return nil, unimplemented("loads that create their table")
	}
	if err != nil {
		return nil, err
	}
	t.settle(func(l lag) bool { return !load.Now.Before(l.until) })
	load.Table = t.acceptedSchema().Fields
	return t, nil
}

// expand replaces each URI that has a wildcard with those that it matches.
func (s *Server) expand(uris []string) (files []string, err error) {
	for _, uri := range uris {
		prefix, suffix, wild := strings.Cut(uri, "*")
		if !wild {
			files = append(files, uri)
			continue
		}
		if err := s.faults.denied(noTable, ObjectsList); err != nil {
			return nil, err
		}
		matches := slices.DeleteFunc(s.Objects(prefix), func(found string) bool { return !strings.HasSuffix(found[len(prefix):], suffix) })
		if len(matches) == 0 {
			return nil, refuse(codes.NotFound, "Not found: URI %s", uri)
		}
		files = append(files, matches...)
	}
	return files, nil
}

// commitLoad stores the rows and the job's success in one transaction. The caller holds s.mu.
func (s *Server) commitLoad(j loadJob, t *table, rows [][]any) error {
	outcomes := s.faults.get().Outcomes
	partitioner := row.NewPartitioner(t.Resource, time.Now(), outcomes.NarrowPartitionWindow)
	if partitioner != nil && outcomes.LoadIgnoresPartitionWindow {
		partitioner.OpenWindow()
	}
	batch := store.Batch{Rows: rows}
	touched := map[string]bool{}
	for i, values := range rows {
		if partitioner == nil {
			touched[rangePartition(t.Resource, values)] = true
			continue
		}
		partition, expired, err := partitioner.Place(values)
		switch {
		case err != nil:
			return invalid("Error while reading data, error message: %v", err)
		case expired:
			batch.Rows[i] = nil
			continue
		case partition != "" && !touched[partition] && !t.Partitions[partition]:
			batch.NewPartitions = append(batch.NewPartitions, partition)
		}
		touched[partition] = true
	}
	if len(t.Partitions)+len(batch.NewPartitions) > schema.MaxPartitions {
		return invalid("%v", row.ErrTooManyPartitions)
	}
	if err := s.limitPartitionChanges(t.Resource, len(touched)); err != nil {
		return err
	}
	j.Status.State = done
	j.Statistics.Ended = nowMillis()
	j.Statistics.Load.Rows = schema.Int64(len(rows))
	if err := s.store.AppendLoaded(t.Table, batch, j.Ref.name(), j); err != nil {
		return err
	}
	s.loads[j.Ref.name()] = j
	s.stats.Rows += int64(len(rows))
	s.stats.LoadedRows += int64(len(rows))
	return nil
}

// rangePartition names a row's partition in a table that an integer column partitions. Any other table has just one.
func rangePartition(t *schema.Table, values []any) string {
	spec := t.RangePartitioning
	if spec == nil {
		return ""
	}
	n, ok := values[schema.Find(t.Schema.Fields, spec.Field)].(int64)
	if !ok {
		return "__NULL__"
	}
	if n < int64(spec.Range.Start) || n >= int64(spec.Range.End) {
		return "__UNPARTITIONED__"
	}
	return fmt.Sprint(uint64(n-int64(spec.Range.Start)) / uint64(spec.Range.Interval))
}

// wipeOmittedTags takes the policy tags from each column that the job's schema names without any. The caller holds s.mu.
func (s *Server) wipeOmittedTags(t *table, declared []*schema.Field) error {
	untagged := map[string]bool{}
	schema.Walk(declared, func(path string, f *schema.Field) { untagged[strings.ToLower(path)] = !f.Tagged() })
	next := *t.Resource
	next.Schema.Fields = schema.Clone(next.Schema.Fields)
	schema.Walk(next.Schema.Fields, func(path string, f *schema.Field) {
		if f.Tagged() && untagged[strings.ToLower(path)] {
			f.PolicyTags = nil
			touch(&next.Common)
		}
	})
	return s.store.UpdateTable(t.Table, &next)
}
