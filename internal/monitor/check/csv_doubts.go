package check

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/timetext"
)

// This file finds the rows of a CSV file that may not be what their place says. weir names those, and does not guess.

const (
	// sampledRows is how many rows of a file's start are compared with each other.
	sampledRows = 100
	notData     = "remove the line, or set filter, which then decides what is data"
)

var (
	errNoHeader = mend(errors.New("it looks like data, so the file seems to have no header"), "name the columns under csv.columns")
	errUnits    = mend(errors.New("it looks like units or a second header, with words where the rows below have numbers"), notData)
	errTotals   = mend(errors.New("it looks like a row of totals"), notData)

	totalsLabel = regexp.MustCompile(`(?i)^((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|totale|totaal)( ?\(.*\))?:?$`)
)

// sample returns the first rows that are not blank, from the header on.
func (s *sheet) sample(start []byte) (rows [][]string) {
	lines := bytes.SplitAfterN(start, []byte("\n"), s.titleLines+1)
	reader := newCSVReader(bytes.NewReader(lines[len(lines)-1]), s.delimiter, s.padded)
	for len(rows) < sampledRows {
		cells, err := reader.Read()
		if err != nil {
			break
		}
		if !isBlank(cells) {
			rows = append(rows, slices.Clone(cells))
		}
	}
	return rows
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func hasDigit(cell string) bool { return strings.ContainsAny(cell, "0123456789") }

func isFigure(cell string) bool { return hasDigit(cell) && strings.Trim(cell, "0123456789+-., ") == "" }

// isData reports whether a supposed header has a cell that nobody would name a column, or that comes again below it.
func (s *sheet) isData(header []string, below [][]string) bool {
	if slices.ContainsFunc(header, func(cell string) bool { return s.names(strings.TrimSpace(cell)) }) {
		return false
	}
	for i, cell := range header {
		_, timeKind := timetext.Parse([]byte(cell))
		isRepeated := cell != "" && slices.ContainsFunc(below, func(row []string) bool { return i < len(row) && row[i] == cell && !slices.Equal(row, header) })
		if isRepeated || isFigure(cell) || timeKind != model.Null || kindOfText(cell) == localDateKind || strings.Contains(cell, "://") || strings.Index(cell, "@") > 0 {
			return true
		}
	}
	return false
}

// isUnits reports whether a first row has no figure, and a word above a column of nothing else.
func isUnits(first []string, below [][]string) bool {
	if len(below) < 2 || slices.ContainsFunc(first, isFigure) {
		return false
	}
	for i, cell := range first {
		hasOther := slices.ContainsFunc(below, func(row []string) bool { return i < len(row) && !isFigure(row[i]) && kindOfText(row[i]) != markerKind })
		hasFigure := slices.ContainsFunc(below, func(row []string) bool { return i < len(row) && isFigure(row[i]) })
		if hasFigure && !hasOther && kindOfText(cell) == textKind && !hasDigit(cell[len(cell)-1:]) {
			return true
		}
	}
	return false
}

// isTotals reports whether a row has such a label, and besides that only figures.
func isTotals(cells []string) bool {
	at := slices.IndexFunc(cells, func(cell string) bool { return cell != "" })
	label := strings.TrimSpace(cells[at])
	return label != "" && strings.IndexByte("gst", label[0]|0x20) >= 0 && totalsLabel.MatchString(label) && slices.ContainsFunc(cells[at+1:], hasDigit) &&
		!slices.ContainsFunc(cells[at+1:], func(cell string) bool { return !hasDigit(cell) && kindOfText(cell) != markerKind })
}

// doubt is called with each row of data in turn.
func (s *sheet) doubt(cells []string) error {
	s.rows++
	switch {
	case s.Filter != "":
		return nil
	case s.rows == 1 && isUnits(cells, s.below(cells)):
		return errUnits
	case s.rows > 1 && isTotals(cells):
		return errTotals
	}
	return nil
}

// below returns the sampled rows after one of them.
func (s *sheet) below(cells []string) [][]string {
	return s.sampled[1+slices.IndexFunc(s.sampled, func(row []string) bool { return slices.Equal(row, cells) }):]
}
