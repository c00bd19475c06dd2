package quality

import (
	"math"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
)

const quadLanes = 4

// quad has the running figures of four neighbouring cells, which vector instructions add to in one
// step, with no branch on a null or a kind. quad_amd64.s knows its layout.
//
// Every lane works in floats. Adding an integer to the bits of pivot gives the float that is so
// far from pivot, exactly, so an integer needs no conversion, and a float only a bias of 0.
type quad struct {
	// kindMask is 0 in a lane that is not in use, which then sees only nulls.
	kindMask [quadLanes]uint64
	// kind is the kind of the lane's values. It matches no cell until the first value has come.
	kind [quadLanes]uint64
	// low picks out a text's end, from which its start is subtracted to give its length. It is all ones for a number.
	low  [quadLanes]uint64
	bias [quadLanes]int64
	// sum and squares are of the distances from first.
	first, min, max, sum, squares [quadLanes]float64
	count, zeros                  [quadLanes]int64
}

const pivot float64 = 3 << 51

var blankQuad = quad{kind: [quadLanes]uint64{math.MaxUint64, math.MaxUint64, math.MaxUint64, math.MaxUint64}}

func asBits(value float64) int64 { return int64(math.Float64bits(value)) }

func fitsLane(kind model.Kind) bool { return kind <= model.Bytes && kind != model.Uint }

// start readies a lane for values like this one, unless it is ready or the value is not fit for one.
func (q *quad) start(lane int, cell tape.Cell) {
	isText := cell.Kind == model.String || cell.Kind == model.Bytes
	isFloat := cell.Kind == model.Float
	if q.kind[lane] != math.MaxUint64 || (isFloat && !isFinite(cell.Float())) || (!isText && !isFloat && !isModest(cell.Int())) {
		return
	}
	q.kind[lane] = uint64(cell.Kind)
	q.low[lane] = math.MaxUint64
	q.min[lane] = math.Inf(1)
	q.max[lane] = math.Inf(-1)
	switch {
	case isText:
		q.low[lane] = math.MaxUint32
		q.bias[lane] = asBits(pivot)
		q.first[lane] = pivot
	case isFloat:
		q.first[lane] = cell.Float()
	default:
		q.bias[lane] = asBits(pivot) - cell.Int()
		q.first[lane] = pivot
	}
}

// slot returns the figures of a lane that has had values.
func (q *quad) slot(lane int) slot {
	a := slot{kind: model.Kind(q.kind[lane]), count: q.count[lane], empties: q.zeros[lane], sum: q.sum[lane], squares: q.squares[lane]}
	a.first = asBits(q.first[lane]) - q.bias[lane]
	a.min = asBits(q.min[lane]) - q.bias[lane]
	a.max = asBits(q.max[lane]) - q.bias[lane]
	a.firstFloat = q.first[lane]
	a.minFloat = q.min[lane]
	a.maxFloat = q.max[lane]
	return a
}
