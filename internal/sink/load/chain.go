// Package load fills tables by load jobs, exactly once, with one job for each table and interval however many pods there are.
//
// It builds on exactly-once's commits, and takes the place of their buffered streams:
//
//  1. A partition's owner stages its rows as Avro files. Its files for one table are a stream, and those of one interval a segment.
//  2. Once a segment is whole in the bucket, the committer commits an intent that names it. That proves that no other owner
//     will ever load the same records. So nothing here knows of offsets, gaps or rebalances.
//  3. To publish the intent, the owner or its successor leaves an offer in the bucket.
//  4. Any pod gathers the offers into a step, and writes that into the table's chain. The chain is one object that is only
//     replaced if it has not changed, so every pod agrees on the step, and on the id of its job.
//  5. Any pod that sees the job end deletes the files, and then notes in the chain that their segments are loaded.
//
// A stream whose files are missing, or that BigQuery refuses, is noted as lost. The committer then has its records read again.
package load

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// chainFormat is the version of the chain, and of the names beside it.
	chainFormat = 1
	// maxFiles is BigQuery's limit for the URIs of one job.
	maxFiles = 10_000
	// keptStreams is how many of a partition's streams are remembered. Only the last that was loaded can still be in a commit.
	keptStreams = 4
)

// chain is all that the pods of a group must agree on about one table. Its JSON is a stored format. It does no I/O and reads no clock.
type chain struct {
	Format int `json:"format"`
	// ID tells the chain from one that was deleted.
	ID string `json:"id"`
	// Jobs counts the jobs that have been planned, of which the last was at LastJob.
	Jobs    int64     `json:"jobs"`
	LastJob time.Time `json:"last_job,omitzero"`
	// Streams has each partition's, newest first.
	Streams map[string][]progress `json:"streams"`
	// Step is set from when a job is planned until its end has been noted.
	Step *step `json:"step,omitempty"`
	// Failure is why the last job failed, if its files are to be tried again.
	Failure *Failure `json:"failure,omitempty"`
}

// progress is how far one stream has come.
type progress struct {
	Stream string `json:"stream"`
	// Loaded counts its first segments, which are in the table. Lost says that no more ever will be.
	Loaded int64 `json:"loaded"`
	Lost   bool  `json:"lost,omitempty"`
}

// step is one round of work. It never changes once it is in the chain.
type step struct {
	// Job is zero if there is nothing to load.
	Job Job `json:"job,omitzero"`
	// Offers are those whose Files the job loads. Lost are those that lack a file, or a dataset.
	Offers []offer  `json:"offers,omitempty"`
	Files  []string `json:"files,omitempty"`
	Lost   []offer  `json:"lost,omitempty"`
	// Litter has the objects that are of no more use, however the job ends.
	Litter []string `json:"litter,omitempty"`
	// IsFull says that some offers did not fit in the job.
	IsFull bool `json:"full,omitempty"`
}

func (c *chain) progressOf(s stream) progress {
	known := c.Streams[s.Partition]
	if at := slices.IndexFunc(known, func(p progress) bool { return p.Stream == s.ID }); at >= 0 {
		return known[at]
	}
	return progress{Stream: s.ID}
}

// plan returns the chain with a step for some offers, given the files that were listed after them. job says where a job would run.
func (c chain) plan(offers []offer, files []file, job Job, now time.Time) *chain {
	byStream := map[stream][]file{}
	for _, f := range files {
		byStream[f.stream] = append(byStream[f.stream], f)
	}
	s := new(step)
	loading := map[string]bool{}
	offered := map[stream]bool{}
	// The longest offer of a stream comes first, and has the others in it.
	slices.SortFunc(offers, func(a, b offer) int { return int(b.Segments - a.Segments) })
	for _, o := range offers {
		known := c.progressOf(o.stream)
		names, isWhole := namesOf(byStream[o.stream], known.Loaded, o.Segments)
		// Whoever waits for an offer makes it anew. An old one may be of a group whose offsets have since been set.
		isStale := o.Chain != c.ID || o.Hour < hourOf(now)-1
		switch {
		case isStale || known.Lost || o.Segments <= known.Loaded || offered[o.stream]:
			s.Litter = append(s.Litter, o.name())
			continue
		case !isWhole || len(names) > maxFiles || job.Location == "":
			s.Lost = append(s.Lost, o)
			s.Litter = slices.Concat(s.Litter, names, []string{o.name()})
		case len(s.Files)+len(names) > maxFiles:
			s.IsFull = true
		default:
			s.Offers = append(s.Offers, o)
			s.Files = append(s.Files, names...)
			loading[o.Partition] = true
		}
		offered[o.stream] = true
	}
	// While an intent waits to be loaded, no later owner stages anything. So the partition's other streams are of former owners.
	// A file of a segment that is loaded was written by a request that came late.
	for _, f := range files {
		if loading[f.Partition] && !offered[f.stream] || f.segment <= c.progressOf(f.stream).Loaded {
			s.Litter = append(s.Litter, f.name())
		}
	}
	if len(s.Offers) > 0 {
		c.Jobs++
		c.LastJob = now
		s.Job = job
		s.Job.ID = fmt.Sprintf("weir_%s_%d", c.ID, c.Jobs)
	}
	c.Step = s
	return &c
}

// namesOf returns the names of a stream's files in the segments after one up to another, and whether they are all there.
func namesOf(files []file, after, upTo int64) (names []string, isWhole bool) {
	var due, ends int64
	for _, f := range files {
		if f.segment <= after || f.segment > upTo {
			continue
		}
		names = append(names, f.name())
		if f.isLast {
			due += f.part
			ends++
		}
	}
	return names, ends == upTo-after && due == int64(len(names))
}

// spent returns the objects to delete before a step's end is noted. They go first, so that no stream which has
// been forgotten can be loaded again. A failure is nil if the job succeeded, or if there was none.
func (s *step) spent(failure *Failure) []string {
	names := slices.Clone(s.Litter)
	if failure != nil && !failure.isFinal() {
		return names
	}
	for _, o := range s.Offers {
		names = append(names, o.name())
	}
	return append(names, s.Files...)
}

// conclude returns the chain after its step.
func (c chain) conclude(failure *Failure) *chain {
	s := c.Step
	c.Step = nil
	c.Streams = maps.Clone(c.Streams)
	for _, o := range s.Lost {
		c.lose(o.stream)
	}
	if len(s.Offers) == 0 {
		return &c
	}
	c.Failure = nil
	for _, o := range s.Offers {
		switch {
		case failure == nil:
			known := slices.Insert(c.without(o.stream), 0, progress{Stream: o.ID, Loaded: o.Segments})
			c.Streams[o.Partition] = known[:min(len(known), keptStreams)]
		case failure.isFinal():
			c.lose(o.stream)
		default:
			c.Failure = failure
		}
	}
	if s.IsFull && failure == nil {
		c.LastJob = time.Time{} // the rest need not wait for the next interval
	}
	return &c
}

func (c *chain) lose(s stream) {
	lost := c.progressOf(s)
	lost.Lost = true
	// A lost stream that is forgotten is found to be lost again, since its files are gone.
	others := c.without(s)
	c.Streams[s.Partition] = append(others[:min(len(others), keptStreams-1)], lost)
}

func (c *chain) without(s stream) []progress {
	return slices.DeleteFunc(slices.Clone(c.Streams[s.Partition]), func(p progress) bool { return p.Stream == s.ID })
}
