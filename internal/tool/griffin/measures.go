package griffin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/tool/draft"
)

// checksOf translates a measure or a rule. The columns of each query have the names of Griffin's metrics.
func (j *job) checksOf(r rule) ([]check, error) {
	kind := strings.ToLower(cmp.Or(r.Type, r.Kind))
	switch language := strings.ToLower(r.Language); {
	case language == "spark-sql":
		return j.plainQuery(r, tokensOf(r.Rule))
	case language != "" && language != "griffin-dsl":
		return nil, fmt.Errorf("the dsl.type %s has no translation", r.Language)
	case kind == "accuracy":
		return j.accuracy(r)
	}
	if r.writes("record") {
		j.note(draft.LeftOut, "out record", "a SQL check counts bad records and does not list them; a pipeline's quality rules can send them to its dead letters")
	}
	if kind == "sparksql" {
		statement := tokensOf(r.Config.text("expr"))
		q, err := j.queryOver(statement)
		if err != nil {
			return nil, err
		}
		q.with = append(q.with, "measured as ("+q.spell(statement)+")")
		q.table = "measured"
		made := q.completeness(nil, "not coalesce("+q.spell(tokensOf(r.Config.text("bad.record.definition")))+", false)")
		return made, q.err
	}
	s, err := j.source(cmp.Or(r.Source, r.Details.text("source")))
	if err != nil {
		return nil, err
	}
	q := newQuery(s)
	var made []check
	switch isMeasure := r.Type != ""; {
	case kind == "completeness" && isMeasure:
		made = q.completeness(nil, q.spell(tokensOf(r.Config.text("expr"))))
	case kind == "completeness":
		made = q.completeness(r.Details, q.isComplete(r))
	case kind == "schemaconformance":
		made = q.completeness(nil, q.conforms(r.Config.list("expr")))
	case kind == "duplication":
		made = q.duplication(q.list(r.Config.text("expr")))
	case kind == "uniqueness", kind == "duplicate", kind == "distinct", kind == "distinctness":
		made = q.uniqueness(r, strings.HasPrefix(kind, "distinct"))
		q.err = cmp.Or(q.err, j.checkSameRecords(r, s))
	case kind == "timeliness":
		made = q.timeliness(r)
	case kind == "profiling" && isMeasure:
		made = q.profile(r.Config)
	case kind == "profiling":
		return j.profilingRule(r, s)
	default:
		return nil, fmt.Errorf("the type %q is none of Griffin's measures", cmp.Or(r.Type, r.Kind))
	}
	return made, q.err
}

func (r rule) writes(kind string) bool {
	return slices.ContainsFunc(r.Out, func(out struct{ Type, Name string }) bool { return strings.HasPrefix(strings.ToLower(out.Type), kind) })
}

// metric returns a metric's name, which details may change.
func (s settings) metric(name string) string { return quotedName(cmp.Or(s.text(name), name)) }

// plainQuery makes no check of a query that only later rules read.
func (j *job) plainQuery(r rule, statement tokens) ([]check, error) {
	name := cmp.Or(r.Frame, r.Name)
	defer func() { j.frames = append(j.frames, frame{name, statement}) }()
	if !r.writes("metric") && r.writes("record") {
		return nil, errors.New("it writes only records, and a SQL check gives figures; add an out of the type metric, for up to 1,000 rows")
	}
	isRead := slices.ContainsFunc(j.Evaluate.Rules, func(other rule) bool { return other.Rule != r.Rule && slices.Contains(tokensOf(other.Rule), name) })
	if !r.writes("metric") && isRead {
		return nil, nil
	}
	q, err := j.queryOver(statement)
	if err != nil {
		return nil, err
	}
	text := q.spell(statement)
	return []check{q.check("", "%s", text)}, q.err
}

// profilingRule completes a query, from which Griffin's language may leave out select and from.
func (j *job) profilingRule(r rule, s *source) ([]check, error) {
	statement := tokensOf(r.Rule).withCalls()
	if !statement.is(0, "select") {
		statement = slices.Insert(statement, 0, "select")
	}
	if statement.find("from") < 0 {
		end := append(slices.Clone(statement), "limit").find("where", "group", "order", "limit")
		if end < 0 {
			return nil, errors.New("the parentheses of its rule do not pair up")
		}
		statement = slices.Insert(statement, end, "from", "`"+s.name+"`")
	}
	for i := range statement {
		if statement.is(i, "group") || statement.isCall(i) && statement.is(i, aggregates...) {
			return j.plainQuery(r, statement)
		}
	}
	return nil, fmt.Errorf("the rule %q profiles nothing, since it has no aggregate such as count(*)", r.Rule)
}

func (q *query) completeness(details settings, isGood string) []check {
	return []check{q.check("", "select count(*) as %s, count(*) filter (where good) as %s, count(*) filter (where good is not true) as %s\nfrom (select (%s) as good from %s)",
		details.metric("total"), details.metric("complete"), details.metric("incomplete"), isGood, q.table)}
}

// isComplete tests the rule's columns for null, unless error.confs says what is bad.
func (q *query) isComplete(r rule) string {
	if len(r.Errors) == 0 {
		return strings.Join(q.list(r.Rule), " is not null and ") + " is not null"
	}
	var bad []string
	for _, conf := range r.Errors {
		column := quotedName(conf.text("column.name"))
		for _, value := range conf.list("values") {
			switch kind := strings.ToLower(conf.text("type")); {
			case kind == "regex":
				bad = append(bad, column+" regexp "+quoted(fmt.Sprint(value)))
			case kind != "enumeration":
				q.fail("the type %q in error.confs is neither regex nor enumeration", kind)
			case value == "hive_none":
				bad = append(bad, column+" is null")
			default:
				bad = append(bad, column+" = "+quoted(fmt.Sprint(value)))
			}
		}
	}
	return "not coalesce(" + strings.Join(bad, " or ") + ", false)"
}

func (q *query) conforms(columns []any) string {
	var tests []string
	for _, column := range columns {
		c := settingsOf(column)
		cast, err := castOf(quotedName(c.text("source.col")), c.text("type"))
		q.err = cmp.Or(q.err, err)
		tests = append(tests, cast+" is not null")
	}
	return strings.Join(tests, " and ")
}

// duplication counts a key that is null in every part only in the total.
func (q *query) duplication(key []string) []check {
	return []check{q.check("", `select coalesce(sum(n), 0) as total, count(*) filter (where keyed) as "distinct", count(*) filter (where keyed and n = 1) as "unique",
  count(*) filter (where keyed and n > 1) as non_unique, coalesce(sum(n - 1) filter (where keyed), 0) as duplicate
from (select count(*) as n, (%s is not null) as keyed from %s group by %s)`, strings.Join(key, " is not null or "), q.table, strings.Join(key, ", "))}
}

func (q *query) uniqueness(r rule, isDistinct bool) []check {
	groups := fmt.Sprintf("(select count(*) as n from %s group by coalesce(%s, ''))", q.table, strings.Join(q.list(r.Rule), ", ''), coalesce("))
	figure := "count(*) filter (where n = 1) as " + r.Details.metric("unique")
	if isDistinct {
		figure = "count(*) as " + r.Details.metric("distinct")
	}
	return []check{
		q.check("", "select coalesce(sum(n), 0) as %s, %s\nfrom %s", r.Details.metric("total"), figure, groups),
		q.check(".repeats", "select n - 1 as %s, count(*) as %s\nfrom %s\nwhere n > 1 group by n", r.Details.metric("dup"), r.Details.metric("num"), groups),
	}
}

// checkSameRecords looks at the target in which a rule seeks repeats, since a query seeks them in its own window.
func (j *job) checkSameRecords(r rule, s *source) error {
	if r.Details.text("target") == "" {
		return nil
	}
	target, err := j.source(r.Details.text("target"))
	if err != nil {
		return err
	}
	if !target.keys().SameAs(s.keys()) || !slices.EqualFunc(target.steps, s.steps, slices.Equal) {
		return errors.New("it seeks repeats in other records than its source's; an accuracy check compares two sides")
	}
	if target.reach > 0 {
		j.note(draft.NotReproduced, "time.range of "+target.name, "repeats are counted within each window, and not against earlier ones; set window: %s to span as long", draft.Duration(target.reach))
	}
	return nil
}

func (q *query) timeliness(r rule) []check {
	times := q.list(r.Rule)
	if len(times) == 1 && q.topic != "" && q.steps == nil {
		times = append(times, "cast(round(unixepoch(message_timestamp, 'subsec') * 1000) as integer)")
	} else if len(times) == 1 {
		q.fail("the rule has no end column, and only a topic's own records have a time of arrival; name one")
		return nil
	}
	span := func(name string) int64 {
		millis, err := millisOf(r.Details.text(name))
		q.err = cmp.Or(q.err, err)
		return millis
	}
	from := fmt.Sprintf("from (select (%s) - (%s) as latency from %s) where latency is not null", times[1], times[0], q.table)
	figures := []string{"count(*) as " + r.Details.metric("total"), "cast(avg(latency) as integer) as " + r.Details.metric("avg")}
	for _, value := range r.Details.list("percentile.values") {
		share, err := strconv.ParseFloat(textOf(value), 64)
		if err != nil || !(share >= 0 && share <= 1) {
			q.fail("percentile.values are from 0 to 1")
		}
		name := fmt.Sprintf("%s_%.6g", cmp.Or(r.Details.text("percentile"), "percentile"), 100*share)
		figures = append(figures, fmt.Sprintf("percentile_disc(latency, %v) as %s", share, quotedName(name)))
	}
	if r.Details.text("threshold") != "" {
		figures = append(figures, fmt.Sprintf("count(*) filter (where latency > %d) as late", span("threshold")))
	}
	made := []check{q.check("", "select %s\n%s", strings.Join(figures, ", "), from)}
	if r.Details.text("step.size") != "" {
		made = append(made, q.check(".steps", "select cast(latency / %d as integer) as %s, count(*) as %s\n%s group by 1 order by 1",
			span("step.size"), r.Details.metric("step"), r.Details.metric("count"), from))
	}
	return made
}

// profile gives a row for each column. The figures of numbers are null for a column of text.
func (q *query) profile(c settings) []check {
	scale, err := strconv.Atoi(cmp.Or(c.text("round.scale"), "3"))
	if err != nil {
		q.fail("round.scale is not a whole number")
	}
	var cells []string
	for _, column := range q.list(c.text("expr")) {
		cells = append(cells, fmt.Sprintf("select %s as profiled, %s || '' as spelling, iif(typeof(%[2]s) in ('integer', 'real'), %[2]s, null) as figure from %s",
			quoted(strings.Trim(column, "`")), column, q.table))
	}
	return []check{q.check("", `select profiled as "column", count(*) as total, count(*) - count(spelling) as null_count, count(distinct spelling) as distinct_count,
  min(figure) as min, max(figure) as max, round(avg(figure), %d) as avg, round(stddev(figure), %[1]d) as std_dev,
  round(variance(figure), %[1]d) as variance, round(kurtosis(figure), %[1]d) as kurtosis,
  min(length(spelling)) as min_col_len, max(length(spelling)) as max_col_len, round(avg(length(spelling)), %[1]d) as avg_col_len
from (%s)
group by profiled`, scale, strings.Join(cells, "\n  union all "))}
}
