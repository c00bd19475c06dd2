package check

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"modernc.org/sqlite"
)

// maxPercentileValues limits the values that one percentile keeps, to 40 MB.
const maxPercentileValues = 5_000_000

// driverWithFunctions is separate from the shared SQLite driver, so that no other database gets these functions.
var driverWithFunctions = sync.OnceValue(func() *sqlite.Driver {
	d := &sqlite.Driver{}
	aggregate := func(name string, args int32, begin func() sqlite.AggregateFunction) {
		d.MustRegisterFunction(name, &sqlite.FunctionImpl{NArgs: args, Deterministic: true,
			MakeAggregate: func(sqlite.FunctionContext) (sqlite.AggregateFunction, error) { return begin(), nil }})
	}
	for name, kind := range map[string]spread{
		"variance": {isSample: true}, "var_samp": {isSample: true}, "var_pop": {},
		"stddev": {isSample: true, isRoot: true}, "stddev_samp": {isSample: true, isRoot: true}, "stddev_pop": {isRoot: true},
	} {
		aggregate(name, 1, func() sqlite.AggregateFunction { return new(kind) })
	}
	aggregate("median", 1, func() sqlite.AggregateFunction { return &percentile{share: 0.5} })
	aggregate("percentile", 2, func() sqlite.AggregateFunction { return &percentile{whole: 100} })
	aggregate("percentile_cont", 2, func() sqlite.AggregateFunction { return &percentile{whole: 1} })
	aggregate("percentile_disc", 2, func() sqlite.AggregateFunction { return &percentile{whole: 1, isDiscrete: true} })
	d.MustRegisterDeterministicScalarFunction("regexp", 2, matchesPattern)
	return d
})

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
	isSample, isRoot     bool
	count, mean, squares float64
}

func (s *spread) Step(_ *sqlite.FunctionContext, args []driver.Value) error {
	if x, ok := numberOf(args[0]); ok {
		s.count++
		step := x - s.mean
		s.mean += step / s.count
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
	case count < 1:
		return nil, nil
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
	values       []float64
}

func (p *percentile) Step(_ *sqlite.FunctionContext, args []driver.Value) error {
	if p.whole > 0 {
		part, ok := numberOf(args[1])
		p.share = part / p.whole
		if !ok || p.share < 0 || p.share > 1 {
			return fmt.Errorf("the second argument of this percentile is from 0 to %v", p.whole)
		}
	}
	if x, ok := numberOf(args[0]); ok && len(p.values) < maxPercentileValues {
		p.values = append(p.values, x)
	} else if ok {
		return fmt.Errorf("a percentile takes at most %d values; shorten the window, or sample it", maxPercentileValues)
	}
	return nil
}

func (p *percentile) WindowValue(*sqlite.FunctionContext) (driver.Value, error) {
	count := float64(len(p.values))
	if count == 0 {
		return nil, nil
	}
	slices.Sort(p.values)
	if p.isDiscrete {
		const slack = 1e-9 // 0.07 * 100 is a little over 7
		return p.values[max(int(math.Ceil(p.share*count-slack))-1, 0)], nil
	}
	below, beyond := math.Modf(p.share * (count - 1))
	low := p.values[int(below)]
	if beyond == 0 {
		return low, nil
	}
	return low + beyond*(p.values[int(below)+1]-low), nil
}

func (*percentile) WindowInverse(*sqlite.FunctionContext, []driver.Value) error { return errNoFrames }
func (*percentile) Final(*sqlite.FunctionContext)                               {}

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
