package check

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/sink/results"
)

// accuracyQuery is matcher in GoogleSQL. It counts each key's rows at each time, and then sums those counts over the times in reach.
//
// Its result has a row for each window's counts, and a row for each missed key and time, which has counts
// too. They come from one query, so that they agree while the tables grow. A row that cannot be judged has no window.
const accuracyQuery = `WITH weir_rows AS (
  {source}
  UNION ALL
  {target}
), weir_moments AS (
  SELECT {keys}, moment, {place} AS place, SUM(sources) AS sources, SUM(targets) AS targets
  FROM weir_rows
  GROUP BY {keys}, moment
), weir_near AS (
  SELECT {keys}, moment, place, sources, targets,
    SUM(targets) OVER ({by_key} RANGE BETWEEN {within} PRECEDING AND {within} FOLLOWING) AS near_targets,
    SUM(sources) OVER ({by_key} RANGE BETWEEN {within} PRECEDING AND {within} FOLLOWING) AS near_sources,
    SUM(sources) OVER ({by_key} RANGE BETWEEN {twice} PRECEDING AND {within} FOLLOWING) AS requests
  FROM weir_moments
), weir_judged AS (
  SELECT {keys}, moment, sources, targets, near_sources, moment IS NOT NULL AND sources > 0 AND near_targets = 0 AS missed,
    SUM(IF(near_sources > 0, targets, 0)) OVER ({by_key} RANGE BETWEEN {within} PRECEDING AND 0 FOLLOWING) - requests AS surplus
  FROM weir_near
), weir_shown AS (
  SELECT {window} AS window_start, missed{shown}, sources, targets,
    IF(near_sources > 0 AND surplus > 0, IF(surplus < targets, surplus, targets), 0) AS duplicates,
    IF(near_sources = 0, targets, 0) AS extras, {keyless} AS keyless
  FROM weir_judged
  WHERE moment IS NULL OR {in_range}
)
SELECT SUM(sources), SUM(targets), SUM(duplicates), SUM(extras), SUM(IF(keyless, sources, 0)), SUM(IF(keyless, 0, targets)),
  window_start, missed{shown_names}
FROM weir_shown
GROUP BY window_start, missed{shown_names}`

var (
	// groupable lists the types of which GoogleSQL and a key hold the same values equal.
	groupable = []layout.Type{layout.String, layout.Int64, layout.Bool, layout.Bytes, layout.Timestamp}
	// plainlySpelled lists the types whose cast to STRING is a key's spelling.
	plainlySpelled = []layout.Type{layout.String, layout.Int64, layout.Bool, layout.Numeric, layout.BigNumeric}

	errAnswer = errors.New("BigQuery answered with a row that the query did not ask for")
)

// judgeInBigQuery runs an accuracy check of two tables there. If an expression cannot be, it does nothing and reports so.
func (a *accuracy) judgeInBigQuery(ctx context.Context, tables *tables) (judged bool, err error) {
	sql, unspelled, err := a.spellQuery(tables.sides)
	if err != nil {
		return false, err
	} else if unspelled != "" {
		a.journal.warn("the check cannot run inside BigQuery, so weir reads the tables' rows; a view can do the work of its expression", zap.String("expression", unspelled))
		return false, nil
	}
	t := &tallies{Check: a.Check, from: never, to: forever, byStart: map[int64]*Accuracy{}, spilled: newSmallSorter(a.scratch)}
	defer t.spilled.forget(forever)
	err = tables.query(ctx, sql, func(_ []*layout.Column, row []any) error { return a.countRow(ctx, t, tables.sides[source], row) })
	if err == nil {
		err = a.checkReadable()
	}
	if err == nil {
		err = a.judgeWindows(ctx, t)
	}
	return true, err
}

func (a *accuracy) spellQuery(sides []*tableSide) (sql, unspelled string, err error) {
	var keys, keyless []string
	selects := []string{"SELECT 1 AS sources, 0 AS targets", "SELECT 0 AS sources, 1 AS targets"}
	shown := ", IF(missed, moment, NULL) AS missed_moment"
	shownNames := ", missed_moment"
	for i := range sides[source].key {
		from := sides[source].keyPart(i)
		to := sides[target].keyPart(i)
		form := ", %s AS %s"
		if from.typ != to.typ || !slices.Contains(groupable, from.typ) {
			form = ", CAST(%s AS STRING) AS %s"
			if !slices.Contains(plainlySpelled, from.typ) || !slices.Contains(plainlySpelled, to.typ) {
				return "", fmt.Sprintf("key[%d]", i), nil
			}
		}
		name := fmt.Sprint("key", i)
		selects[source] += fmt.Sprintf(form, from.sql, name)
		selects[target] += fmt.Sprintf(form, to.sql, name)
		keys = append(keys, name)
		keyless = append(keyless, name+" IS NULL")
		shown += fmt.Sprintf(", IF(missed, %[1]s, NULL) AS missed_%[1]s", name)
		shownNames += ", missed_" + name
	}
	if a.hidesKeys {
		shown = ""
		shownNames = ""
	}
	place := "moment"
	inRange := fmt.Sprintf("moment >= %d AND moment < %d", a.from, a.to)
	if a.within == 0 {
		// Any distance will do, so all of a key's rows are in one place. Only those in range are selected.
		place = "IF(moment IS NULL, NULL, 0)"
		inRange = "TRUE"
	}
	for i, s := range sides {
		clauses, unspelled, err := a.clausesFor(s, a.from-a.lookBack(i), a.to+a.within)
		if err != nil || unspelled != "" {
			return "", sideNames[i] + "." + unspelled, err
		}
		moment := s.millisSQL()
		if a.within == 0 && i == target {
			moment = "IF(" + moment + " IS NULL, NULL, 0)"
		}
		selects[i] += ", " + moment + " AS moment" + clauses
	}
	keyList := strings.Join(keys, ", ")
	return strings.NewReplacer(
		"{source}", selects[source], "{target}", selects[target], "{keys}", keyList, "{by_key}", "PARTITION BY "+keyList+" ORDER BY place",
		"{place}", place, "{within}", fmt.Sprint(a.within), "{twice}", fmt.Sprint(2*a.within), "{window}", a.windowSQL("moment"), "{in_range}", inRange,
		"{shown}", shown, "{shown_names}", shownNames, "{keyless}", strings.Join(keyless, " AND "),
	).Replace(accuracyQuery), "", nil
}

func (s *tableSide) keyPart(i int) operand {
	if isHas(s.key[i].Tree()) {
		return operand{}
	}
	return s.column(s.key[i].Tree())
}

// countRow adds a row of accuracyQuery to its window's counts, and reports its misses.
func (a *accuracy) countRow(ctx context.Context, t *tallies, s *tableSide, row []any) error {
	var found Accuracy
	var keyedTargets int64
	counts := []*int64{&found.Total, &found.TargetTotal, &found.Duplicates, &found.Extras, &found.NullKeys, &keyedTargets}
	if len(row) < len(counts)+2 {
		return errAnswer
	}
	for i, count := range counts {
		*count, _ = row[i].(int64)
	}
	start, hasWindow := row[len(counts)].(int64)
	a.countRows(source, found.Total, hasWindow)
	a.countRows(target, found.TargetTotal, hasWindow)
	if !hasWindow {
		return nil
	}
	if len(t.byStart) >= mostTallies {
		if err := t.spill(); err != nil {
			return err
		}
	}
	t.keyedTarget = t.keyedTarget || keyedTargets > 0
	found.Matched = found.Total
	if row[len(counts)+1] == true {
		found.Matched = 0
		found.Miss = found.Total
	}
	for i, sum := range t.at(start).counts() {
		*sum += *found.counts()[i]
	}
	return a.reportMissedRows(ctx, s, start, found.Miss, row[len(counts)+2:])
}

// countRows counts rows that BigQuery has judged, or that it could not.
func (r *run) countRows(side int, rows int64, areJudged bool) {
	if areJudged {
		r.kept[side] += rows
		r.journal.counts[side][judged].Add(rows)
	} else if rows > 0 {
		r.broken[side] += rows
		r.notes.Undecodable += rows
		r.journal.counts[side][undecodable].Add(rows)
		r.journal.warn("rows of the " + sideNames[side] + " are counted apart, since their event_time is null, or the filter orders a null")
	}
}

// reportMissedRows takes the rows' time and key, or nothing where those are hidden.
func (a *accuracy) reportMissedRows(ctx context.Context, s *tableSide, start, rows int64, shown []any) error {
	if rows == 0 {
		return nil
	}
	miss := Miss{Table: s.Table.String()}
	if len(shown) > 0 {
		if s.hasTimes() {
			millis, _ := shown[0].(int64)
			miss.Time = time.UnixMilli(millis).UTC()
		}
		var parts []byte
		for i, value := range shown[1:] {
			parts = append(appendShown(parts, scalarOf(value, s.keyPart(i).typ)), 0)
		}
		miss.Key = s.keyJSON(parts)
	}
	// A row has no coordinates, so its id is made of what is shown of it.
	digest := fnv.New64a()
	fmt.Fprint(digest, miss.Time.UnixMilli(), string(miss.Key))
	for copy := range rows {
		if _, err := a.emit(ctx, results.Miss, start, fmt.Sprintf("/%016x-%d", digest.Sum64(), copy), miss); err != nil {
			return err
		}
	}
	return nil
}

// scalarOf takes a part of a key from a column of some type, which the query may have cast to STRING.
func scalarOf(value any, typ layout.Type) expr.Scalar {
	switch value := value.(type) {
	case nil:
		return expr.Scalar{}
	case time.Time:
		return expr.Scalar{Kind: model.Timestamp, Int: value.UnixMicro()}
	case []byte:
		return expr.Scalar{Kind: model.Bytes, Text: string(value)}
	}
	text := expr.Scalar{Kind: model.String, Text: fmt.Sprint(value)}
	if typ == layout.String {
		return text
	}
	return spelledBy(text)
}
