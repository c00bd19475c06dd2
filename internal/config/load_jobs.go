package config

import (
	"cmp"
	"errors"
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

// LoadThrough makes a pipeline of a config that has been checked use load jobs, or another bucket for them.
func (p *Pipeline) LoadThrough(staging string) error {
	bucket, err := parseStaging(staging)
	if err != nil {
		return err
	}
	if why := whyNotLoaded(p); why != "" {
		return errors.New(why)
	}
	p.Load = &LoadJobs{Staging: staging, Bucket: bucket, Every: cmp.Or(p.Load, &LoadJobs{Every: 5 * time.Minute}).Every}
	p.Delivery = ExactlyOnce
	return nil
}

func parseStaging(staging string) (*Bucket, error) {
	bucket, err := parseBucket(`"staging"`, staging, "")
	if err != nil || bucket.Scheme != "gs" || bucket.Endpoint != "" || strings.ContainsAny(bucket.Prefix, "*#?") {
		return nil, errors.New(`"staging" must be gs://bucket or gs://bucket/prefix, since BigQuery loads from Cloud Storage`)
	}
	return bucket, nil
}

func whyNotLoaded(p *Pipeline) string {
	switch why := WhyNotExactlyOnce(p); {
	case p.Upserts():
		return `a load job only appends, so it cannot go with upserts; move those outputs to a pipeline without "load"`
	case len(p.TableOutputs()) == 0:
		return `"load" has no effect, since the pipeline writes no table; remove it`
	case why != "":
		return "load jobs need exactly-once delivery, which is not possible here: " + why
	case slices.ContainsFunc(p.Outputs, func(o Output) bool { return o.Topic != "" }):
		// Staged records are read again after a rebalance, which would repeat a whole interval's messages.
		return `a topic output cannot wait for load jobs; move it to a pipeline without "load"`
	}
	return ""
}

// LoadInterval is zero for a pipeline that streams.
func (p *Pipeline) LoadInterval() time.Duration {
	if p.Load == nil {
		return 0
	}
	return p.Load.Every
}

func (l *loader) checkLoad(p *Pipeline, path string) {
	if p.Load == nil {
		return
	}
	at := join(path, "load")
	if l.require(p.Load.Staging != "" || l.broken[join(at, "staging")], at, "staging", "name a bucket, as in gs://acme-weir/staging") && p.Load.Staging != "" {
		bucket, err := parseStaging(p.Load.Staging)
		if err != nil {
			l.report(join(at, "staging"), "%s", err)
		}
		p.Load.Bucket = bucket
	}
	if (p.Load.Every < 100*time.Millisecond || p.Load.Every > day) && !l.broken[join(at, "every")] {
		l.report(join(at, "every"), `"every" must be from 1m to 24h`)
	}
	if why := whyNotLoaded(p); why != "" {
		l.report(at, "%s", why)
		return
	}
	p.Delivery = ExactlyOnce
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
