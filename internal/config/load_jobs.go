package config

import (
	"path"
	"slices"
	"strings"
	"time"
)

// LoadJobs fills a pipeline's tables by load jobs, which are free, in place of streaming.
type LoadJobs struct {
	// `gs://bucket/prefix`, where rows wait as Avro files. Put the bucket in the dataset's location. Required.
	Staging string  `yaml:"staging"`
	Bucket  *Bucket `yaml:"-"` // what Staging says
	// How often each table gets a job, from 1m to 24h. The stand-in also takes less.
	Every Duration `yaml:"every" default:"5m"`
}

// Folder returns the bucket's name and the prefix, with a slash between them.
func (j *LoadJobs) Folder() string { return path.Join(j.Bucket.Name, j.Bucket.Prefix) }

const (
	day = 24 * time.Hour
	// jobsADay is BigQuery's quota for one table, less a few for whatever else changes it.
	jobsADay = 1440
)

func (l *loader) checkLoad(p *Pipeline, path string) {
	if p.Load == nil {
		return
	}
	at := join(path, "load")
	if l.require(p.Load.Staging != "" || l.broken[join(at, "staging")], at, "staging", "name a bucket, as in gs://acme-weir/staging") && p.Load.Staging != "" {
		bucket, err := parseBucket(`"staging"`, p.Load.Staging, "")
		if err != nil || bucket.Scheme != "gs" || bucket.Endpoint != "" || strings.ContainsAny(bucket.Prefix, "*#?") {
			l.report(join(at, "staging"), `"staging" must be gs://bucket or gs://bucket/prefix, since BigQuery loads from Cloud Storage`)
		}
		p.Load.Bucket = bucket
	}
	if (p.Load.Every < 100*time.Millisecond || p.Load.Every > day) && !l.broken[join(at, "every")] {
		l.report(join(at, "every"), `"every" must be from 1m to 24h`)
	}
	switch why := WhyNotExactlyOnce(p); {
	case p.Upserts():
		l.report(at, `a load job only appends, so it cannot go with upserts; move those outputs to a pipeline without "load"`)
	case len(p.TableOutputs()) == 0:
		l.report(at, `"load" has no effect, since the pipeline writes no table; remove it`)
	case why != "":
		l.report(at, "load jobs need exactly-once delivery, which is not possible here: %s", why)
	case slices.ContainsFunc(p.Outputs, func(o Output) bool { return o.Topic != "" }):
		// Staged records are read again after a rebalance, which would repeat a whole interval's messages.
		l.report(at, `a topic output cannot wait for load jobs; move it to a pipeline without "load"`)
	default:
		p.Delivery = ExactlyOnce
	}
}

// checkLoadQuotas adds up the jobs of all the pipelines that load each table.
func (l *loader) checkLoadQuotas() {
	c := l.config
	if l.Sandbox != nil || l.given("bigquery.emulator") {
		return
	}
	jobs := map[tableID]float64{}
	for i, p := range c.Pipelines {
		if p.Load == nil || p.Load.Every <= 0 {
			continue
		}
		counted := map[tableID]bool{}
		for _, o := range p.Outputs {
			id := c.tableID(o.Table)
			if placeholder.MatchString(o.Table) {
				id.table += " of " + p.Name // another pipeline's topics fill in other names
			}
			if counted[id] {
				continue
			}
			counted[id] = true
			jobs[id] += float64(day) / float64(p.Load.Every)
			if jobs[id] > jobsADay {
				l.report(join(index("pipelines", i), "load.every"),
					"table %s would get %.0f load jobs a day, and BigQuery allows 1,500; make the interval longer, and at least 1m", o.Table, jobs[id])
			}
		}
	}
}
