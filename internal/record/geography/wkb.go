package geography

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

// The shapes, by their numbers in WKB. Each of the three with several parts is three above its part.
const (
	point = iota + 1
	lineString
	polygon
	multiPoint
	multiLineString
	multiPolygon
	collection
)

const (
	// hasSRID is PostGIS's flag in a shape's number. Any other addition to the number means a third or fourth dimension.
	hasSRID  = 0x20000000
	maxDepth = 32
)

var shapeNames = [...]string{"", "POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON", "GEOMETRYCOLLECTION"}

// wkbReader spells WKB as it reads it, and so builds no shape in memory. It stops at its first error.
type wkbReader struct {
	rest, text  []byte
	isBigEndian bool
	sawSRID     bool
	err         error
}

func appendWKT(dst, wkb []byte, needsSRID bool) ([]byte, error) {
	r := wkbReader{rest: wkb, text: dst}
	r.shape(0, 0)
	r.require(len(r.rest) == 0, ErrNoShape)
	r.require(r.sawSRID || !needsSRID, ErrOtherSystem)
	if r.err != nil {
		return dst, r.err
	}
	return r.text, nil
}

func (r *wkbReader) require(holds bool, otherwise error) {
	if !holds && r.err == nil {
		r.err = otherwise
	}
}

// number reads an unsigned integer of up to eight bytes.
func (r *wkbReader) number(size int) uint64 {
	r.require(len(r.rest) >= size, ErrNoShape)
	var word [8]byte
	r.rest = r.rest[copy(word[:size], r.rest):]
	n := binary.LittleEndian.Uint64(word[:])
	if r.isBigEndian {
		return bits.ReverseBytes64(n) >> (64 - 8*size)
	}
	return n
}

// shape reads a shape with its header. One that must be of some kind is a part of another, and goes without its name.
func (r *wkbReader) shape(mustBe uint64, depth int) {
	byteOrder := r.number(1)
	r.isBigEndian = byteOrder == 0
	kind := r.number(4)
	r.require(byteOrder <= 1 && kind != 0 && depth < maxDepth, ErrNoShape)
	if kind&hasSRID != 0 {
		kind &^= hasSRID
		srid := r.number(4)
		r.require(srid == wgs84 || srid == 0, ErrOtherSystem)
		r.sawSRID = r.sawSRID || srid == wgs84
	}
	r.require(kind >= point && kind <= collection, ErrOtherSystem)
	r.require(mustBe == 0 || kind == mustBe, ErrNoShape)
	if r.err != nil {
		return
	}
	if mustBe == 0 {
		r.text = append(r.text, shapeNames[kind]...)
	}
	r.parts(kind, depth)
}

func (r *wkbReader) parts(kind uint64, depth int) {
	count := uint64(1)
	if kind != point {
		count = r.number(4)
	} else if r.skipEmptyPoint() {
		count = 0
	}
	if count == 0 {
		r.text = append(r.text, " EMPTY"...)
		return
	}
	r.text = append(r.text, '(')
	for i := uint64(0); i < count && r.err == nil; i++ {
		if i > 0 {
			r.text = append(r.text, ", "...)
		}
		switch kind {
		case point, lineString:
			r.position()
		case polygon:
			r.parts(lineString, depth)
		case collection:
			r.shape(0, depth+1)
		default:
			r.shape(kind-multiPoint+point, depth+1)
		}
	}
	r.text = append(r.text, ')')
}

// skipEmptyPoint moves past two NaNs, which is how WKB spells a point that is nowhere.
func (r *wkbReader) skipEmptyPoint() bool {
	ahead := *r
	longitude := ahead.coordinate()
	latitude := ahead.coordinate()
	if !math.IsNaN(longitude) || !math.IsNaN(latitude) {
		return false
	}
	*r = ahead
	return true
}

func (r *wkbReader) coordinate() float64 { return math.Float64frombits(r.number(8)) }

func (r *wkbReader) position() {
	longitude := r.coordinate()
	latitude := r.coordinate()
	r.require(math.Abs(longitude) <= 360 && math.Abs(latitude) <= 90, ErrOtherSystem)
	r.text = append(strconv.AppendFloat(r.text, longitude, 'g', -1, 64), ' ')
	r.text = strconv.AppendFloat(r.text, latitude, 'g', -1, 64)
}
