package config

import (
	"errors"
	"fmt"
	"strings"
)

// maxExactOutputs keeps a partition's streams, which its commits must name, inside the
// 4,096 bytes of metadata that brokers allow by default.
const maxExactOutputs = 20

// WhyNotExactlyOnce says what keeps a pipeline from exactly-once delivery, or nothing.
func WhyNotExactlyOnce(p *Pipeline) string {
	if p.Kafka.GroupProtocol == "consumer" {
		return "a member of such a group can give up a partition without being fenced; set kafka.group_protocol to classic"
	}
	if p.Upserts() {
		return "BigQuery takes upserts on the default stream only, where a repeated one does no harm; remove the key"
	}
	tables := len(p.TableOutputs())
	if tables == 0 && len(p.Outputs) > 0 {
		return "a topic output is always at least once, and the pipeline has no table; remove the key"
	}
	if tables > maxExactOutputs {
		return fmt.Sprintf("a commit can name the streams of %d outputs at most; split the pipeline", maxExactOutputs)
	}
	for _, o := range p.Outputs {
		if strings.Contains(o.Table, "{type}") || len(o.Route) > 0 {
			return "{type} or route lets a partition feed any number of tables, and a commit can name only a few; use an output with a filter for each"
		}
	}
	return ""
}

func (l *loader) checkDelivery(p *Pipeline, path string) {
	if why := WhyNotExactlyOnce(p); p.Delivery == ExactlyOnce && why != "" {
		l.report(join(path, "delivery"), "exactly-once is not possible here: %s", why)
	}
}

// CheckTable checks a table's name that was given for one of a pipeline's outputs outside the config.
func (c *Config) CheckTable(p *Pipeline, spec string) error {
	l := newLoader(Options{})
	l.config.BigQuery = c.BigQuery
	l.checkTable("table", spec, l.checkTopics(p, ""))
	if project, dataset, _ := c.TableName(spec); project == "" || dataset == "" {
		return fmt.Errorf("%q names no dataset, and the config has no default", spec)
	}
	if len(l.findings) > 0 {
		return errors.New(l.findings[0].Message)
	}
	return nil
}
