package check

import (
	"context"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"

	"modernc.org/sqlite"
)

// maxPercentileValues limits the values that one percentile keeps on disk, to 45 MB.
const maxPercentileValues = 5_000_000

// drivers has one for each place on disk, since SQLite never lets go of a function.
var drivers sync.Map

// driverFor returns a driver whose percentiles use a disk, which is nil if no query will run.
func driverFor(disk *scratch) *sqlite.Driver {
	var place scratch
	if disk != nil {
		place = scratch{dir: disk.dir, limit: disk.limit}
	}
	made, _ := drivers.LoadOrStore(place, sync.OnceValue(func() *sqlite.Driver { return driverWithFunctions(place) }))
	return made.(func() *sqlite.Driver)()
}

// driverWithFunctions is separate from the shared SQLite driver, so that no other database gets these functions.
func driverWithFunctions(disk scratch) *sqlite.Driver {
	d := &sqlite.Driver{}
	aggregate := func(name string, args int32, begin func() sqlite.AggregateFunction) {
		d.MustRegisterFunction(name, &sqlite.FunctionImpl{NArgs: args, Deterministic: true,
			MakeAggregate: func(sqlite.FunctionContext) (sqlite.AggregateFunction, error) { return begin(), nil }})
	}
	for name, kind := range map[string]spread{
		"variance": {isSample: true}, "var_samp": {isSample: true}, "var_pop": {},
		"stddev": {isSample: true, isRoot: true}, "stddev_samp": {isSample: true, isRoot: true}, "stddev_pop": {isRoot: true},
		"kurtosis": {isKurtosis: true},
	} {
		aggregate(name, 1, func() sqlite.AggregateFunction { return new(kind) })
	}
	for name, kind := range map[string]percentile{
		"median": {share: 0.5}, "percentile": {whole: 100}, "percentile_cont": {whole: 1}, "percentile_disc": {whole: 1, isDiscrete: true},
	} {
		args := int32(2)
		if kind.whole == 0 {
			args = 1
		}
		aggregate(name, args, func() sqlite.AggregateFunction {
			p := kind
			p.values = newSmallSorter(new(disk))
			return &p
		})
	}
	d.MustRegisterDeterministicScalarFunction("regexp", 2, matchesPattern)
	d.MustRegisterDeterministicScalarFunction("weir_kind", 1, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		text, _ := args[0].(string)
		return int64(kindOfText(text)), nil
	})
	return d
}

// numberOf skips a value that is not a number, as SQL's aggregates skip null.
func numberOf(value driver.Value) (float64, bool) {
	switch value := value.(type) {
	case int64:
		return float64(value), true
	case float64:
		return value, true
	case string:
		f, err := strconv.ParseFloat(value, 64)
		return f, err == nil && isNumber(value)
	default:
		return 0, false
	}
}

var errNoFrames = errors.New("deviations and percentiles take no sliding frame")

// spread computes a variance by Welford's method, which stays accurate when the mean is large.
type spread struct {
	isSample, isRoot, isKurtosis bool
	// squares, cubes and fourths sum those powers of the distances from the mean.
	count, mean, squares, cubes, fourths float64
}

func (s *spread) Step(_ *sqlite.FunctionContext, args []driver.Value) error {
	if x, ok := numberOf(args[0]); ok {
		s.count++
		step := x - s.mean
		shift := step / s.count
		growth := step * shift * (s.count - 1)
		s.fourths += growth*shift*shift*(s.count*s.count-3*s.count+3) + 6*shift*shift*s.squares - 4*shift*s.cubes
		s.cubes += growth*shift*(s.count-2) - 3*shift*s.squares
		s.mean += shift
		s.squares += step * (x - s.mean)
	}
	return nil
}

func (s *spread) WindowValue(*sqlite.FunctionContext) (driver.Value, error) {
	count := s.count
	if s.isSample {
		count--
	}
	switch {
	case count < 1, s.isKurtosis && s.squares == 0:
		return nil, nil
	case s.isKurtosis:
		return count*s.fourths/(s.squares*s.squares) - 3, nil
	case s.isRoot:
		return math.Sqrt(s.squares / count), nil
	default:
		return s.squares / count, nil
	}
}

func (*spread) WindowInverse(*sqlite.FunctionContext, []driver.Value) error { return errNoFrames }
func (*spread) Final(*sqlite.FunctionContext)                               {}

// percentile is exact. The discrete kind takes the nearest rank, and the other interpolates.
type percentile struct {
	// whole is the largest value that the second argument may have, or zero if the function takes no second argument.
	whole, share float64
	isDiscrete   bool
	values       sorter
	count        int
}

func (p *percentile) Step(_ *sqlite.FunctionContext, args []driver.Value) error {
	if p.whole > 0 {
		part, ok := numberOf(args[1])
		p.share = part / p.whole
		if !ok || p.share < 0 || p.share > 1 {
			return fmt.Errorf("the second argument of this percentile is from 0 to %v", p.whole)
		}
	}
	x, ok := numberOf(args[0])
	if !ok {
		return nil
	}
	if p.count == maxPercentileValues {
		return fmt.Errorf("a percentile takes at most %d values; shorten the window, or sample it", maxPercentileValues)
	}
	p.count++
	var entry [8]byte
	binary.BigEndian.PutUint64(entry[:], flipNegative(math.Float64bits(x))^signBit)
	return p.values.add(entry[:], 0)
}

// flipNegative puts the bits of floats in the order of their values, as signed integers. It undoes itself.
func flipNegative(bits uint64) uint64 { return bits ^ uint64(int64(bits)>>63)>>1 }

func (p *percentile) WindowValue(*sqlite.FunctionContext) (driver.Value, error) {
	count := float64(p.count)
	if count == 0 {
		return nil, nil
	}
	rank, beyond := math.Modf(p.share * (count - 1))
	if p.isDiscrete {
		const slack = 1e-9 // 0.07 * 100 is a little over 7
		rank = max(math.Ceil(p.share*count-slack)-1, 0)
		beyond = 0
	}
	// These are the value of that rank, and the next.
	var found [2]float64
	at := -int(rank)
	err := p.values.each(context.Background(), forever, func(entry []byte) error {
		if at == 0 || at == 1 {
			found[at] = math.Float64frombits(flipNegative(binary.BigEndian.Uint64(entry) ^ signBit))
		}
		at++
		return nil
	})
	if beyond == 0 {
		return found[0], err
	}
	return found[0] + beyond*(found[1]-found[0]), err
}

func (*percentile) WindowInverse(*sqlite.FunctionContext, []driver.Value) error { return errNoFrames }
func (p *percentile) Final(*sqlite.FunctionContext)                             { p.values.forget(forever) }

// patterns caches the regular expressions that were compiled most recently.
var patterns struct {
	sync.Map
	count atomic.Int64
}

const maxPatterns = 100

// matchesPattern implements the SQL operator in `text regexp pattern`.
func matchesPattern(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
	pattern, isText := args[0].(string)
	if !isText || args[1] == nil {
		return nil, nil
	}
	compiled, known := patterns.Load(pattern)
	if !known {
		var err error
		if compiled, err = regexp.Compile(pattern); err != nil {
			return nil, errors.New("the pattern after regexp is not RE2")
		}
		if patterns.count.Add(1)%maxPatterns == 0 {
			patterns.Clear()
		}
		patterns.Store(pattern, compiled)
	}
	if blob, isBlob := args[1].([]byte); isBlob {
		return compiled.(*regexp.Regexp).Match(blob), nil
	}
	return compiled.(*regexp.Regexp).MatchString(fmt.Sprint(args[1])), nil
}
