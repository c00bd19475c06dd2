package quality

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"unsafe"

	"github.com/weir/weir/internal/record/decimal"
	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/record/timetext"
)

// buffers are those of a tape, which its cells point into.
type buffers = [4][]byte

func bytesOf(from *buffers, cell tape.Cell) []byte {
	return from[cell.Buffer&3][cell.Word>>32 : uint32(cell.Word)]
}

func floatCell(value float64) tape.Cell {
	return tape.Cell{Kind: model.Float, Word: math.Float64bits(value)}
}

// readNumber turns a number that is text into a float, and leaves any other cell as it is.
func readNumber(from *buffers, cell tape.Cell) tape.Cell {
	if cell.Kind == model.Number || cell.Kind == model.Decimal {
		return floatCell(parseFloat(bytesOf(from, cell)))
	}
	return cell
}

func numberOf(cell tape.Cell) (float64, bool) {
	switch cell.Kind {
	case model.Float:
		return cell.Float(), true
	case model.Int:
		return float64(cell.Int()), true
	case model.Uint:
		return float64(cell.Word), true
	default:
		return 0, false
	}
}

// timeOf returns microseconds. A number's unit is the one that puts it between 1973 and 5138.
func timeOf(cell tape.Cell) (int64, bool) {
	switch cell.Kind {
	case model.Timestamp, model.DateTime, model.Time:
		return cell.Int(), true
	case model.Date:
		return cell.Int() * model.MicrosPerDay, true
	}
	value, _ := numberOf(cell)
	for _, micros := range [...]float64{1e6, 1e3, 1, 1e-3} {
		if scaled := value * micros; scaled >= 1e14 && scaled < 1e17 {
			return int64(scaled), true
		}
	}
	return 0, false
}

var powersOfTen = [16]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// eachByte, multiplied by a byte, gives a word that has that byte in all eight places.
const eachByte = 0x0101010101010101

// eightDigits reads the first n bytes of a word, from 1 to 8, as a number of 8 digits that ends in zeros.
func eightDigits(word uint64, n int) (value uint64, ok bool) {
	word = (word ^ '0'*eachByte) & (math.MaxUint64 >> (uint(64-8*n) & 63))
	ok = (word|(word+6*eachByte))&(0xF0*eachByte) == 0
	word = (word*10 + word>>8) & 0x00FF00FF00FF00FF
	word = (word*100 + word>>16) & 0x0000FFFF0000FFFF
	return (word*10_000 + word>>32) & math.MaxUint32, ok
}

// addShort reads and adds a number of up to 8 digits with a point among them, and reports whether it is one.
// The bytes after the text are read too, and masked out.
func (a *slot) addShort(text []byte) bool {
	n := len(text) - 1
	if n < 1 || n > 8 || cap(text) < 9 || a.count == 0 {
		return false
	}
	word := binary.LittleEndian.Uint64(text[:8])
	next := binary.LittleEndian.Uint64(text[1:9])
	point := bits.TrailingZeros64(^word&(0x10*eachByte)) / 8 // digits have that bit
	before := uint64(1)<<(uint(8*point)&63) - 1
	digits, ok := eightDigits(word&before|next&^before, n)
	if !ok || point >= n || text[point] != '.' {
		return false
	}
	a.addLaterFloat(float64(int64(digits)) / powersOfTen[(8-point)&15])
	return true
}

func parseFloat(text []byte) float64 {
	if value, isShort := decimal.ShortFloat(text); isShort {
		return value
	}
	value, _ := strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), 64) // out of range, it is infinite
	return value
}

// dateMemo reads times from text. It remembers some dates, so that most times in UTC need only their clock read.
type dateMemo [4]struct {
	text     [len("2026-03-01T")]byte
	midnight int64
	known    bool
}

// read turns a time that is text into a timestamp, and a number that is text into a float.
func (m *dateMemo) read(from *buffers, cell tape.Cell) tape.Cell {
	if cell.Kind != model.String {
		return readNumber(from, cell)
	}
	text := bytesOf(from, cell)
	clock, isUTC := utcClock(text)
	if isUTC {
		if date := &m[text[9]%4]; date.known && date.text == [11]byte(text) {
			return tape.Signed(model.Timestamp, date.midnight+clock)
		}
	}
	micros, kind := timetext.Parse(text)
	if kind == model.Null {
		return cell
	}
	if isUTC && text[10] == 'T' && text[4] == '-' {
		date := &m[text[9]%4]
		date.text = [11]byte(text)
		date.midnight = micros - clock
		date.known = true
	}
	return tape.Signed(model.Timestamp, micros)
}

// utcClock reads what follows the date in 2026-03-01T10:00:07Z, with up to 6 decimals.
func utcClock(text []byte) (micros int64, ok bool) {
	n := len(text)
	if n < 20 || n == 21 || n > 27 || text[n-1] != 'Z' {
		return 0, false
	}
	const midnight = 0x30303A30303A3030 // 00:00:00
	word := binary.LittleEndian.Uint64(text[11:]) ^ midnight
	if (word|(word+6*eachByte))&(0xF0*eachByte)|word&0x0000FF0000FF0000 != 0 {
		return 0, false
	}
	word = word*10 + word>>8
	hour := int64(word & 0xFF)
	minute := int64(word >> 24 & 0xFF)
	second := int64(word >> 48 & 0xFF)
	micros = (hour*3600 + minute*60 + second) * model.MicrosPerSecond
	ok = hour < 24 && minute < 60 && second < 60
	if decimals := n - 21; decimals > 0 {
		fraction, isDigits := eightDigits(binary.LittleEndian.Uint64(text[n-9:])>>(uint(64-8*decimals)&63), decimals)
		return micros + int64(fraction/100), ok && isDigits && text[19] == '.'
	}
	return micros, ok
}
