package check

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/expr"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/raw"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/support/textfile"
)

// maxTitleLines is how far down a header is looked for.
const maxTitleLines = 20

var (
	delimiters = map[string]string{"": ",;\t|", "comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}
	// commaNumbers match the numbers that hold a comma. The key is the decimal mark, and the other mark separates thousands.
	commaNumbers = map[string]*regexp.Regexp{
		"comma": regexp.MustCompile(`^-?(\d+|\d{1,3}(\.\d{3})+)(,\d+)?$`),
		"point": regexp.MustCompile(`^-?\d{1,3}(,\d{3})+(\.\d+)?$`),
	}
	errRowLength = fault.Record(fault.Undecodable, "the row has not as many cells as the header; quote a cell that holds the delimiter")
)

// sheet is the layout of a CSV file: its delimiter, its header and its columns.
type sheet struct {
	*side
	delimiter rune
	// titleLines come before the header.
	titleLines int
	// padded says that cells have spaces around them, as the header's do.
	padded bool
	typ    *model.Type
	// wanted marks the columns that the check names.
	wanted []bool
	tape   tape.Tape
	// sampled are the first rows, and rows counts those of data.
	sampled [][]string
	rows    int
}

// findHeader takes the first line, and the delimiter, that give the most of the columns that the check names.
func (s *sheet) findHeader(start []byte) {
	s.delimiter = rune(delimiters[s.Delimiter][0])
	var best [2]int
	for number, line := range bytes.SplitN(start, []byte("\n"), maxTitleLines+1) {
		if number == maxTitleLines || number > 0 && len(s.Columns) > 0 || bytes.HasPrefix(line, []byte("sep=")) {
			continue
		}
		for _, delimiter := range delimiters[s.Delimiter] {
			cells, _ := newCSVReader(bytes.NewReader(line), delimiter, false).Read()
			named := map[string]bool{}
			for _, cell := range cells {
				cell = strings.Trim(cell, ` "`)
				if s.names(cell) {
					named[cell] = true
				}
			}
			// On a tie, the delimiter that gives more cells wins, but a later line with more cells does not.
			score := [2]int{len(named), len(cells)}
			if score[0] > best[0] || score[0] == best[0] && score[1] > best[1] && (best[1] == 0 || number == s.titleLines) {
				best = score
				s.delimiter = delimiter
				s.titleLines = number
				s.padded = bytes.Contains(line, []byte{byte(delimiter), ' '})
			}
		}
	}
}

func newCSVReader(in io.Reader, delimiter rune, padded bool) *csv.Reader {
	reader := csv.NewReader(in)
	reader.Comma = delimiter
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = padded && delimiter != '\t'
	// A quote inside a bare cell, as in 5", is text.
	reader.LazyQuotes = true
	reader.ReuseRecord = true
	return reader
}

func (s *sheet) readHeader(cells []string) error {
	s.typ = &model.Type{Kind: model.Record}
	for i, cell := range cells {
		name := cmp.Or(strings.TrimSpace(cell), fmt.Sprintf("column_%d", i+1))
		if !textfile.IsText([]byte(name)) {
			return errNotUTF8
		}
		for _, spelled := range append([]string{s.EventTime}, s.Key...) {
			if strings.EqualFold(name, spelled) && !slices.Contains(cells, spelled) {
				name = spelled
			}
		}
		wanted := s.names(name)
		if wanted && slices.ContainsFunc(s.typ.Fields, func(f *model.Field) bool { return f.Name == name }) {
			return mend(fmt.Errorf("two columns are named %q", name), "rename one")
		}
		s.wanted = append(s.wanted, wanted)
		s.typ.Fields = append(s.typ.Fields, &model.Field{Name: name, Type: model.Scalar(model.String), Nullable: true})
	}
	return nil
}

// fill puts a row on the tape: an empty cell as null, and one that spells a number as that.
func (s *sheet) fill(cells []string) error {
	columns := len(s.typ.Fields)
	if columns == 1 {
		cells = []string{strings.Join(cells, string(s.delimiter))} // a plain list needs no quotes
	}
	if len(cells) < columns || slices.ContainsFunc(cells[columns:], func(cell string) bool { return cell != "" }) {
		return errRowLength
	}
	s.tape.Reset(nil, nil)
	for i, text := range cells[:columns] {
		if s.padded {
			text = strings.TrimSpace(text)
		}
		if !utf8.ValidString(text) {
			return errNotUTF8
		}
		if s.wanted[i] && (s.Decimal == "comma" || strings.Contains(text, ",")) {
			var isClear bool
			if text, isClear = s.plainNumber(text); !isClear {
				return mend(fmt.Errorf("column %s has a number with a comma", s.typ.Fields[i].Name), "set csv.decimal to the file's decimal mark, comma or point")
			}
		}
		var cell tape.Cell
		kind := model.String
		if text != "" {
			if isNumber(text) && !s.textFields[s.typ.Fields[i].Name] {
				kind = model.Number
			}
			cell = s.tape.Keep(kind, append(s.tape.Scratch(), text...))
		}
		s.tape.Cells = append(s.tape.Cells, cell)
	}
	return nil
}

// markNumbers makes each cell of a topic's CSV that spells a number one, as fill does for a file's.
func (s *side) markNumbers(t *tape.Tape, typ *model.Type) {
	for i, cell := range t.Cells {
		if cell.Kind == model.String && isNumber(string(t.Bytes(cell))) && (i >= len(typ.Fields) || !s.textFields[typ.Fields[i].Name]) {
			t.Cells[i].Kind = model.Number
		}
	}
}

// asWritten gives the text of a CSV cell that is a part of the key, since the other side may have text there.
func (s *side) asWritten(r *record, part int, value expr.Scalar) expr.Scalar {
	if s.Decoding.Format != formatCSV {
		return value
	}
	for i, field := range r.Type.Fields {
		if cell := r.Tape.Cells[i]; cell.Kind == model.Number && field.Name == s.Key[part] {
			return expr.Scalar{Kind: model.String, Text: string(r.Tape.Bytes(cell))}
		}
	}
	return value
}

// plainNumber rewrites a number that has a decimal comma or thousands separators. A number such as 1,234
// could have either, so isClear is false unless the config names the decimal mark.
func (s *sheet) plainNumber(text string) (_ string, isClear bool) {
	switch {
	case s.Decimal == "":
		return text, !commaNumbers["comma"].MatchString(text) && !commaNumbers["point"].MatchString(text)
	case !commaNumbers[s.Decimal].MatchString(text):
		return text, true
	case s.Decimal == "comma":
		return strings.Replace(strings.ReplaceAll(text, ".", ""), ",", ".", 1), true
	default:
		return strings.ReplaceAll(text, ",", ""), true
	}
}

// rowLimit fails a row that grows too large, as one does when an unclosed quote takes in the rest of the file.
type rowLimit struct {
	io.Reader
	read int
}

func (l *rowLimit) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	l.read += n
	if l.read > maxFileRecord {
		return n, errLongRecord
	}
	return n, err
}

// macRows reads the CSV that Excel calls "Macintosh", whose rows end in a CR.
type macRows struct{ io.Reader }

func (m macRows) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}

func (r *run) readCSV(ctx context.Context, s *side, index int32, in io.Reader) error {
	text := bufio.NewReaderSize(textfile.NewReader(in), peekBytes)
	start, _ := text.Peek(peekBytes)
	if bytes.Contains(start, []byte("\r")) && !bytes.Contains(start, []byte("\n")) {
		text = bufio.NewReaderSize(macRows{text}, peekBytes)
		start, _ = text.Peek(peekBytes)
	}
	form := &sheet{side: s}
	form.findHeader(start)
	form.sampled = form.sample(start)
	for range form.titleLines {
		_, _ = text.ReadSlice('\n') // they were all within the start
	}
	limit := &rowLimit{Reader: text}
	rows := newCSVReader(limit, form.delimiter, form.padded)
	raw := raw.Record{Timestamp: -1}
	if len(s.Columns) > 0 {
		if err := form.readHeader(s.Columns); err != nil {
			return err
		}
		if err := r.admit(ctx, s, form.typ); err != nil {
			return err
		}
	}
	for {
		limit.read = 0
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return damaged(err)
		}
		if isBlank(cells) {
			continue
		}
		line, _ := rows.FieldPos(0)
		raw.Offset = int64(form.titleLines + line)
		switch {
		case form.typ == nil && form.isData(cells, form.below(cells)):
			err = errNoHeader
		case form.typ == nil:
			if err = form.readHeader(cells); err == nil {
				err = r.admit(ctx, s, form.typ)
			}
		case form.rows == 0 && slices.EqualFunc(cells, s.Columns, strings.EqualFold): // a header after all
		case swallowsRows(cells, len(form.typ.Fields), form.delimiter):
			err = mend(errors.New("a quote is not closed"), "close it, and double any quote inside a quoted cell")
		default:
			if err = form.doubt(cells); err != nil {
				break
			}
			r.record = record{side: s, Input: expr.Input{Tape: &form.tape, Type: form.typ, Record: &raw, Partition: index}}
			if err = form.fill(cells); err != nil {
				r.record.Tape = nil
				r.record.Type = nil
			}
			err = r.takeFromFile(ctx, err)
		}
		if err != nil {
			return within(fmt.Sprintf("line %d", raw.Offset), err)
		}
	}
}

// swallowsRows reports a row whose last cell runs over several lines that were meant as rows.
func swallowsRows(cells []string, columns int, delimiter rune) bool {
	last := cells[len(cells)-1]
	if !strings.Contains(last, "\n") {
		return false
	}
	next, _, _ := strings.Cut(last[strings.IndexByte(last, '\n')+1:], "\n")
	return len(cells) < columns || strings.HasSuffix(last, "\n") && next != "" && strings.Count(next, string(delimiter)) == columns-1
}
