package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/test/bench/internal/workload"
)

// loading sets load jobs beside streaming. The longer interval holds a whole backlog, as any still longer one would.
func (b *bench) loading(ctx context.Context, load *workload.Workload, s sink) error {
	entrants := []*entrant{{name: "streamed", setting: b.usual(load, s)}}
	for _, every := range []time.Duration{time.Second, 20 * time.Second} {
		e := &entrant{name: "loaded every " + every.String(), setting: b.usual(load, s)}
		e.loadEvery = every
		entrants = append(entrants, e)
	}
	if err := race(ctx, entrants, b.runs); err != nil {
		return err
	}
	b.report.table("Workload", "Rows are", "Sent for a record, B", "CPU a record, µs", "Times streamed", "Peak memory, MiB")
	for _, e := range entrants {
		sent := e.spread(result.rowBytes).Median
		cpu := e.spread(result.microsARecord)
		times := e.against(entrants[0], result.microsARecord)
		peak := e.spread(result.peakMiB)
		b.report.row(load.Name, e.name, number(sent), cpu, times, peak)
		err := b.report.line(map[string]any{
			"mode": "loading", "workload": load.Name, "rows": e.name, "sent_bytes": sent, "cpu_us_per_record": cpu, "times_streamed": times, "peak_rss_mib": peak,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// countingJobs serves load jobs that only count their files' rows, and leaves tables and the bucket to the stand-in.
func (b *bigQuery) countingJobs() http.Handler {
	const done = `{"status":{"state":"DONE"}}`
	var ended sync.Map
	mux := http.NewServeMux()
	mux.Handle("/", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: b.standIn.HTTPAddr()}))
	mux.HandleFunc("GET /bigquery/v2/projects/{project}/jobs/{job}", func(w http.ResponseWriter, r *http.Request) {
		if _, has := ended.Load(r.PathValue("job")); !has {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, done)
	})
	mux.HandleFunc("POST /bigquery/v2/projects/{project}/jobs", func(w http.ResponseWriter, r *http.Request) {
		var job rest.Job
		err := json.NewDecoder(r.Body).Decode(&job)
		if err == nil {
			err = b.countFiles(job.Configuration.Load)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		ended.Store(job.JobReference.JobId, true)
		_, _ = io.WriteString(w, done)
	})
	return mux
}

func (b *bigQuery) countFiles(job *rest.JobConfigurationLoad) error {
	for _, uri := range job.SourceUris {
		file, err := b.standIn.ReadObject(uri)
		if err != nil {
			return err
		}
		b.mu.Lock()
		b.rows[job.DestinationTable.TableId] += rowsIn(file)
		b.requests++
		b.bytes += int64(len(file))
		b.last = time.Now()
		b.mu.Unlock()
	}
	return nil
}

// rowsIn adds up the counts of an Avro file's blocks. Its header and each block end with the same 16 bytes.
func rowsIn(file []byte) (rows int64) {
	marker := file[len(file)-16:]
	blocks := bytes.Split(file, marker)
	for _, block := range blocks[1:] {
		count, _ := binary.Varint(block)
		rows += count
	}
	return rows
}
