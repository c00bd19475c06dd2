// Package csv decodes records that are rows of CSV onto a tape. Every cell is text, and an empty one is null.
//
// It follows RFC 4180, and also takes what spreadsheets write: a byte-order mark, any line ending, a quote
// inside a bare cell, and as many empty cells past the last column as the header has. encoding/csv would allocate for each row.
package csv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

var (
	// ErrNoRows says that the record is only a header, or blank.
	ErrNoRows = errors.New("the record has no row")
	// ErrList says that the record has several rows, which the decoder from Listed reads.
	ErrList = errors.New("the record has several rows")
)

const quoteRemedy = "have the producer quote such a cell whole, and double each quote inside it"

var (
	errNotUTF8    = refusal("have the producer write UTF-8", "the record is not UTF-8 text")
	errOpenQuote  = refusal(quoteRemedy, "a cell's quote is not closed")
	errAfterQuote = refusal(quoteRemedy, "text follows a cell's closing quote")
	errOtherOrder = refusal("list csv.columns in the order of the cells", "the record has a header with the columns in another order")

	byteOrderMark = []byte("\uFEFF")
)

// Delimiters has each delimiter by its name in a config.
var Delimiters = map[string]byte{"comma": ',', "semicolon": ';', "tab": '\t', "pipe": '|'}

func refusal(remedy, format string, args ...any) error {
	err := fault.Record(fault.Undecodable, format, args...)
	err.Remedy = remedy
	return err
}

// Decoder decodes the rows of one set of columns. It is immutable.
type Decoder struct {
	typ       *model.Type
	delimiter byte
	// endsCell is true of the delimiter and of line endings.
	endsCell [256]bool
	// names are the columns as appendFolded spells them, and blank is a row of nulls.
	names  []string
	blank  []tape.Cell
	isList bool
}

// New returns the decoder for records of one row. The delimiter is a key of Delimiters, or empty for a comma.
func New(columns []string, delimiter string) (*Decoder, error) {
	d := &Decoder{typ: &model.Type{Kind: model.Record}, delimiter: ',', blank: make([]tape.Cell, len(columns))}
	if delimiter != "" {
		d.delimiter = Delimiters[delimiter]
	}
	if d.delimiter == 0 || len(columns) == 0 {
		return nil, fmt.Errorf("CSV needs columns and a known delimiter, and has %d and %q", len(columns), delimiter)
	}
	for _, c := range []byte{d.delimiter, '\r', '\n'} {
		d.endsCell[c] = true
	}
	for _, name := range columns {
		d.names = append(d.names, string(appendFolded(nil, []byte(name))))
		d.typ.Fields = append(d.typ.Fields, &model.Field{Name: name, Type: model.Scalar(model.String), Nullable: true})
	}
	return d, nil
}

// Listed returns the decoder that puts a record's rows in the list `value`.
func (d *Decoder) Listed() *Decoder {
	listed := *d
	listed.typ = model.ListOf(d.typ)
	listed.isList = true
	return &listed
}

// Type describes the decoded records.
func (d *Decoder) Type() *model.Type { return d.typ }

// Decode fills the tape with one record. It passes over blank lines, and over a first row that names the columns.
func (d *Decoder) Decode(t *tape.Tape, body []byte) error {
	t.Reset(body, nil)
	if !utf8.Valid(body) {
		return errNotUTF8
	}
	if d.isList {
		t.Boxed = true
		t.NewFrame(d.blank[:1])
	}
	pos := len(body) - len(bytes.TrimPrefix(body, byteOrderMark))
	rows := 0
	// A delimiter that was not quoted also adds a cell, so only a header can vouch for empty ones past the last column.
	headerCells := len(d.blank)
	for number := 1; ; number++ {
		pos = skipBlankLines(body, pos)
		switch {
		case pos == len(body) && rows == 0:
			return ErrNoRows
		case pos == len(body):
			return nil
		case rows > 0 && !d.isList:
			return ErrList
		case !t.Fits(len(d.blank) + 1):
			return tape.ErrTooManyValues
		}
		frame := t.NewFrame(d.blank)
		end, count, err := d.row(t, t.Cells[frame:], pos)
		if err != nil {
			return inRow(number, err)
		}
		text := body[pos:end]
		pos = end
		if number == 1 {
			isHeader, err := d.isHeader(t, t.Cells[frame:])
			if err != nil {
				return err
			}
			if isHeader {
				headerCells = count
				t.Cells = t.Cells[:frame]
				continue
			}
		}
		if count != len(d.blank) && count != headerCells {
			return inRow(number, d.wrongCount(count, text))
		}
		rows++
		if d.isList {
			t.Push(0, tape.Signed(model.Record, int64(frame)))
		}
	}
}

// skipBlankLines returns where the first line starts that has more than spaces.
func skipBlankLines(body []byte, lineStart int) int {
	for pos := lineStart; pos < len(body); pos++ {
		switch body[pos] {
		case '\r', '\n':
			lineStart = pos + 1
		case ' ':
		default:
			return lineStart
		}
	}
	return len(body)
}

func inRow(number int, err error) error {
	if number == 1 {
		return err
	}
	return refusal(fault.Of(err).Remedy, "in the record's row %d, %v", number, fault.Of(err).Cause)
}

// row reads the row that starts at pos into cells, and returns where it ends and how many cells it has.
func (d *Decoder) row(t *tape.Tape, cells []tape.Cell, pos int) (end, count int, err error) {
	body := t.Buffers[tape.InRecord]
	rowStart := pos
	hasTooMany := false
	for count = 1; ; count++ {
		var cell tape.Cell
		if pos < len(body) && body[pos] == '"' {
			if cell, pos, err = quoted(t, pos+1); err != nil {
				return 0, 0, err
			}
		} else {
			start := pos
			for pos < len(body) && !d.endsCell[body[pos]] {
				pos++
			}
			cell = tape.Span(model.String, tape.InRecord, start, pos)
		}
		switch {
		case cell.Size() == 0:
		case count <= len(cells):
			cells[count-1] = cell
		default:
			hasTooMany = true
		}
		switch {
		case pos < len(body) && body[pos] == d.delimiter:
			pos++
		case pos < len(body) && !d.endsCell[body[pos]]:
			return 0, 0, errAfterQuote
		case hasTooMany || count < len(cells):
			return 0, 0, d.wrongCount(count, body[rowStart:pos])
		default:
			return pos, count, nil
		}
	}
}

// quoted reads a cell from just after its opening quote. Only one with doubled quotes is copied.
func quoted(t *tape.Tape, start int) (_ tape.Cell, end int, _ error) {
	body := t.Buffers[tape.InRecord]
	text := t.Scratch()
	for pos := start; ; {
		size := bytes.IndexByte(body[pos:], '"')
		closing := pos + size
		switch {
		case size < 0:
			return tape.Cell{}, 0, errOpenQuote
		case closing+1 < len(body) && body[closing+1] == '"':
			text = append(text, body[pos:closing+1]...)
			pos = closing + 2
		case pos == start:
			return tape.Span(model.String, tape.InRecord, start, closing), closing + 1, nil
		default:
			return t.Keep(model.String, append(text, body[pos:closing]...)), closing + 1, nil
		}
	}
}

func (d *Decoder) wrongCount(count int, row []byte) error {
	remedy := "check that csv.columns names every cell, empty ones too, and that the producer quotes each cell that holds the delimiter"
	for _, name := range []string{"comma", "semicolon", "tab", "pipe"} {
		if other := Delimiters[name]; count == 1 && other != d.delimiter && bytes.Count(row, []byte{other}) >= len(d.names)-1 {
			remedy = "if its cells are separated by a " + name + ", set csv.delimiter to that"
		}
	}
	return refusal(remedy, "the number of cells is %d, and csv.columns names %d", count, len(d.names))
}

// isHeader reports whether a row names the columns. If it does so in another order, the rows after it would be misread.
func (d *Decoder) isHeader(t *tape.Tape, cells []tape.Cell) (bool, error) {
	// A column that only takes up a closing delimiter has no name in the header.
	for len(cells) > 2 && cells[len(cells)-1].Size() == 0 {
		cells = cells[:len(cells)-1]
	}
	isInOrder := true
	for i, cell := range cells {
		t.Path = appendFolded(t.Path[:0], t.Bytes(cell))
		isName := func(name string) bool { return name == string(t.Path) }
		if len(t.Path) == 0 || !slices.ContainsFunc(d.names, isName) {
			return false, nil
		}
		isInOrder = isInOrder && isName(d.names[i])
		// A header names no column twice.
		if slices.ContainsFunc(cells[:i], func(other tape.Cell) bool { return bytes.Equal(t.Bytes(other), t.Bytes(cell)) }) {
			return false, nil
		}
	}
	if !isInOrder {
		return false, errOtherOrder
	}
	return true, nil
}

// appendFolded keeps only letters, in lower case, and digits, so that the header "Order ID" names the column order_id.
func appendFolded(dst, name []byte) []byte {
	for _, r := range string(name) {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			dst = utf8.AppendRune(dst, unicode.ToLower(r))
		}
	}
	return dst
}
