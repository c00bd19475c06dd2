package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/support/suggest"
)

const maxNameBytes = 1024

var (
	projectID   = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*:)?[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)
	datasetName = regexp.MustCompile(`^\w+$`)
	tableName   = regexp.MustCompile(`^[\pL\pM\pN\p{Pc}\p{Pd}\p{Zs}]+$`)
	placeholder = regexp.MustCompile(`\{([^{}.]*)\}`)
)

// TableName splits [[project.]dataset.]table and fills in what it leaves out from
// the bigquery block. Placeholders stay as they are.
func (c *Config) TableName(spec string) (project, dataset, table string) {
	// From the right, since a domain-scoped project (example.com:acme) has dots of its own.
	dot := strings.LastIndexByte(spec, '.')
	if dot < 0 {
		return c.BigQuery.Project, c.BigQuery.Dataset, spec
	}
	table = spec[dot+1:]
	spec = spec[:dot]
	dot = strings.LastIndexByte(spec, '.')
	if dot < 0 {
		return c.BigQuery.Project, spec, table
	}
	return spec[:dot], spec[dot+1:], table
}

type tableID struct{ project, dataset, table string }

func (c *Config) tableID(spec string) tableID {
	project, dataset, table := c.TableName(spec)
	return tableID{project, dataset, table}
}

func (l *loader) checkBigQuery() {
	b := l.config.BigQuery
	l.checkLabels("bigquery.dataset_labels", "dataset", b.DatasetLabels)
	var needsProject, needsDataset bool
	for i, p := range l.config.Pipelines {
		lettersNeedDataset := p.DeadLetters.Topic+p.DeadLetters.URL == "" && !strings.Contains(p.DeadLetters.Table, ".")
		for _, o := range p.Outputs {
			if o.Topic == "" {
				needsProject = true
				needsDataset = needsDataset || !strings.Contains(o.Table, ".") || lettersNeedDataset
			} else if l.given(join(index("pipelines", i), "dead_letters.table")) {
				needsProject = true
				needsDataset = needsDataset || lettersNeedDataset
			}
		}
	}
	for _, table := range append(l.config.ResultTables(), l.config.CheckedTables()...) {
		needsProject = true
		needsDataset = needsDataset || !strings.Contains(table, ".")
	}
	if needsProject && l.Sandbox == nil && !l.given("bigquery") {
		l.require(false, "", "bigquery", "tables need bigquery: {project: ..., dataset: ...}")
		return
	}
	l.require(b.Project != "" || !needsProject, "bigquery", "project", "give the ID of the Google Cloud project")
	l.require(b.Dataset != "" || !needsDataset, "bigquery", "dataset", "dead letters and tables that name no dataset go there")
	if b.Project != "" {
		l.checkProject("bigquery.project", b.Project)
	}
	if b.Dataset != "" {
		l.checkDataset("bigquery.dataset", b.Dataset, b.Dataset)
	}
}

func (l *loader) checkProject(path, project string) {
	if !projectID.MatchString(project) {
		l.report(path, "%q is not a project ID; it has lower-case letters, digits and -", project)
	}
}

// checkDataset judges sample, which is written with any placeholders filled.
func (l *loader) checkDataset(path, written, sample string) {
	if strings.Contains(sample, ":") {
		l.report(path, "%q is not a dataset name; a dot, not a colon, follows the project", written)
	} else if !datasetName.MatchString(sample) || len(sample) > maxNameBytes {
		l.report(path, "%q is not a dataset name; use up to %d letters, digits and _", written, maxNameBytes)
	}
}

// checkTable checks the parts that spec spells out. With nil placeholders it accepts any.
func (l *loader) checkTable(path, spec string, placeholders []string) {
	for _, match := range placeholder.FindAllStringSubmatch(spec, -1) {
		if name := match[1]; placeholders != nil && !slices.Contains(placeholders, name) {
			hint := cmp.Or(suggest.Hint(name, placeholders), "; name it under route, or as a (?P<name>...) group of topic_pattern.")
			l.report(path, "unknown placeholder %q%s The known ones are {%s}", match[0], hint, strings.Join(placeholders, "}, {"))
		}
	}
	fill := func(name string) string { return placeholder.ReplaceAllString(name, "x") }
	project, dataset, table := l.config.TableName(spec)
	dots := strings.Count(spec, ".")
	if dots >= 2 {
		l.checkProject(path, project)
	}
	if dots >= 1 {
		l.checkDataset(path, dataset, fill(dataset))
	}
	if sample := fill(table); !tableName.MatchString(sample) || len(sample) > maxNameBytes {
		l.report(path, "%q is not a table name; use up to %d bytes of letters, digits, spaces, _ and -", table, maxNameBytes)
	}
}

// checkDeadLettersApart keeps every output off every pipeline's dead-letter table.
func (l *loader) checkDeadLettersApart() {
	c := l.config
	owners := map[tableID]string{}
	for _, p := range slices.Backward(c.Pipelines) {
		if len(p.Outputs) > 0 && p.DeadLetters.Table != "" {
			owners[c.tableID(p.DeadLetters.Table)] = p.Name
		}
	}
	for i, p := range c.Pipelines {
		for j, o := range p.Outputs {
			if owner, taken := owners[c.tableID(o.Table)]; taken && o.Table != "" {
				path := index(join(index("pipelines", i), "outputs"), j)
				l.report(join(path, "table"), "%q holds the dead letters of pipeline %q; choose another table", o.Table, owner)
			}
		}
	}
}
