package check

import (
	"context"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// kind is a set of the kinds of value that a column holds. They decide its one type for a window.
type kind int64

const (
	numberKind kind = 1 << iota
	// spelledKind is text that spells a number, and wideKind a whole number that SQLite could only round.
	spelledKind
	wideKind
	// markerKind is text that stands for no value.
	markerKind
	// localDateKind is a date whose text does not sort by time.
	localDateKind
	textKind
	bytesKind
)

var (
	markers     = []string{"", "-", "--", "?", "n/a", "na", "n.a.", "#n/a", "nan", "null", "nil", "none", "unknown", `\n`}
	looseNumber = regexp.MustCompile(`^[-+]?((0|[1-9]\d*)\.?\d*|\.\d+)$`)
	localDate   = regexp.MustCompile(`(?i)^(\d\d?[./-]\d\d?[./-]\d{4}|\d\d?/\d\d?/\d\d|\d\d?[ -]` + month + `[ -]\d\d(\d\d)?|` + month + ` \d\d?,? \d{4})($|[ ,T])`)
)

const month = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*`

func kindOfText(text string) kind {
	text = strings.TrimSpace(text)
	switch {
	case isNumber(text):
		if len(text) > 18 && !strings.ContainsAny(text, ".eE") {
			if _, err := strconv.ParseInt(text, 10, 64); err != nil {
				return wideKind
			}
		}
		return spelledKind
	case len(text) <= len("unknown") && slices.ContainsFunc(markers, func(m string) bool { return len(m) == len(text) && strings.EqualFold(m, text) }):
		return markerKind
	case (text[0] == '+' || text[0] == '.' || strings.HasPrefix(text, "-.")) && looseNumber.MatchString(text) && len(text) < 10:
		return spelledKind // a longer one is more likely a telephone number
	case len(text) < 40 && (len(text) > 2 && text[0]-'0' <= 9 && (text[1]-'0' > 9 || text[2]-'0' > 9) || strings.Contains(text, " ")) && localDate.MatchString(text):
		return localDateKind
	default:
		return textKind
	}
}

// noteKind adds a value's kind to those that its column has had in this run.
func (q *query) noteKind(column int, value any) {
	switch value := value.(type) {
	case nil:
	case string:
		// Without windows, one text settles the column's type.
		if q.window > 0 || q.kinds[column]&textKind == 0 {
			q.kinds[column] |= q.asRead(kindOfText(value))
		}
	case []byte:
		q.kinds[column] |= bytesKind
	default:
		q.kinds[column] |= numberKind
	}
}

// asRead takes a CSV cell that spells a number for one, since CSV has no other way to write it.
func (q *query) asRead(k kind) kind {
	if k == spelledKind && q.sides[source].Decoding.Format == formatCSV {
		return spelledKind | numberKind
	}
	return k
}

// survey returns the kinds of a column's values in one window, and how many are markers.
func (q *query) survey(ctx context.Context, column int, start int64) (kinds kind, markers int64, err error) {
	kinds = q.kinds[column]
	isSettled := q.window == 0 && (kinds&markerKind == 0 || kinds&textKind != 0)
	if isSettled || kinds&markerKind == 0 && bits.OnesCount64(uint64(kinds)) <= 1 {
		return kinds, 0, nil
	}
	rows, err := q.db.conn.QueryContext(context.WithoutCancel(ctx), fmt.Sprintf(`select case typeof(c%d) when 'text' then weir_kind(c%[1]d)
		when 'blob' then %d else %d end, count(*) from records where start = ? and c%[1]d is not null group by 1`, column, bytesKind, numberKind), start)
	if err != nil {
		return 0, 0, q.db.explain(err)
	}
	defer rows.Close()
	kinds = 0
	for rows.Next() {
		var k kind
		var count int64
		if err := rows.Scan(&k, &count); err != nil {
			return 0, 0, err
		}
		kinds |= q.asRead(k)
		if k == markerKind {
			markers = count
		}
	}
	return kinds, markers, q.db.explain(rows.Err())
}

// typeColumns gives each column one type for a window. It returns the expressions that make the view source.
// A cast also makes SQLite convert what the column is compared with, so that zip = '10115' holds for either type.
func (q *query) typeColumns(ctx context.Context, start int64) (columns []string, err error) {
	q.notes.Blanks = 0
	for i, name := range q.db.names {
		kinds, markers, err := q.survey(ctx, i, start)
		if err != nil {
			return nil, err
		}
		value := fmt.Sprintf("c%d", i)
		switch uses := q.uses[i]; {
		case kinds == 0, kinds&bytesKind != 0:
		case kinds&(textKind|localDateKind) != 0 && uses&computed != 0:
			return nil, queryError(fmt.Sprintf("the query computes with %s, which is a column of text, since not all of its values are numbers; "+
				"mend those, leave them out with filter, or convert them, as in cast(replace(%[1]s, '$', '') as real)", name))
		case kinds&localDateKind != 0 && kinds&textKind == 0 && uses&ordered != 0:
			return nil, queryError(fmt.Sprintf("the query orders %s, whose dates start with the day or the month, and so do not sort by time; "+
				"write them as 2026-12-31, or rearrange them with substr", name))
		case kinds&(textKind|localDateKind) != 0, uses == 0 && (kinds&numberKind == 0 || kinds&wideKind != 0):
			value = "cast(" + value + " as text)"
		case markers > 0:
			value = fmt.Sprintf("cast(iif(typeof(%s) = 'text' and weir_kind(%[1]s) = %d, null, %[1]s + 0) as numeric)", value, markerKind)
			if q.takesAll || q.sides[source].names(name) {
				q.notes.Blanks += markers
			}
		default:
			value = "cast(" + value + " + 0 as numeric)"
		}
		columns = append(columns, value+" as "+quoteName(name))
	}
	return columns, nil
}
