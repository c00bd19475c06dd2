package expr

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir/weir/internal/record/tape"
)

func numbers() *Input {
	return inputOf(fields{
		"amount", dec("12345678901234567891e-4"), "json", number("1234567.50"), "wide", dec("9007199254740993.5"), "zero", number("-0.0"),
		"cents", 1999, "none", 0, "millis", 1_700_000_000_123, "most", math.MaxInt64, "least", math.MinInt64, "name", "ab",
	})
}

// compute returns what an added column would hold, as JSON.
func compute(t *testing.T, source string) (string, error) {
	t.Helper()
	s, err := CompileSelector(source)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	in := numbers()
	field := s.Field("column", Types{Record: in.Type})
	cell, err := new(Evaluator).Cell(s, in, field)
	return string(in.Tape.AppendJSON(nil, cell, field.Type, tape.MaxRecordBytes)), err
}

func TestComputedNumbersKeepEveryDigit(t *testing.T) {
	for source, want := range map[string]string{
		`string(record.amount)`:                                              `"1234567890123456.7891"`,
		`string(record.json)`:                                                `"1234567.5"`,
		`string(decimal(record.amount) * 1000000)`:                           `"1234567890123456789100"`,
		`string(decimal(record.cents) / 1e12)`:                               `"0.000000001999"`,
		`string(decimal(record.most) * record.most)`:                         `"85070591730234615847396907784232501249"`,
		`string(-decimal(record.least))`:                                     `"9223372036854775808"`,
		`string(decimal(record.none) * -1)`:                                  `"0"`,
		`string(decimal(record.zero))`:                                       `"0"`,
		`string(decimal(record.cents) / -3e15)`:                              `"0"`,
		`string(decimal(record.cents) / -3)`:                                 `"-666.333333333"`,
		`string(decimal(record.cents) % 1000 + decimal(record.cents) / 8)`:   `"1248.875"`,
		`int(record.wide)`:                                                   `9007199254740993`,
		`int(-decimal(record.wide))`:                                         `-9007199254740993`,
		`record.millis * 1000 + record.none`:                                 `1700000000123000`,
		`record.least + record.most`:                                         `-1`,
		`[record.name, record.wide, decimal(offset)]`:                        `["ab","9007199254740993.5","42"]`,
		`{"a": record.wide, "b": record.name}[topic.size() > 0 ? "a" : "b"]`: `"9007199254740993.5"`,
	} {
		if got, err := compute(t, source); got != want || err != nil {
			t.Errorf("%s gives %s, %v; want %s", source, got, err, want)
		}
	}
}

func TestANumberThatDoesNotFitIsAnErrorThatQuotesNoValue(t *testing.T) {
	for source, want := range map[string]string{
		`record.most + 1`:                         "overflow",
		`record.least - 1`:                        "overflow",
		`record.millis * record.millis`:           "overflow",
		`record.least * -1`:                       "overflow",
		`-1 * record.least`:                       "overflow",
		`record.least / -1`:                       "overflow",
		`int(decimal(record.most) + 1)`:           "overflow",
		`decimal(record.cents) + record.name`:     "cannot take",
		`record.cents % record.none`:              "by zero",
		`decimal(record.none) / record.none`:      "by zero",
		`decimal(record.cents) * 1e200 + 1`:       "too many digits",
		`decimal(record.cents) * 1e200 / 3`:       "too many digits",
		`decimal(double(record.cents) / 0.0)`:     "cannot take this value",
		`decimal(string(record.cents) + " euro")`: "cannot take this value",
	} {
		got, err := compute(t, source)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "1999") || strings.Contains(err.Error(), "922") {
			t.Errorf("%s gives %s, %v; want an error with %q", source, got, err, want)
		}
	}
}

func TestOrdinaryColumnsAllocateNothing(t *testing.T) {
	in := numbers()
	var ev Evaluator
	for _, source := range []string{
		`"prod"`, `record.name`, `record.name + "/" + string(record.cents)`, `hex(record.name)`, `record.millis * 1000 + record.none`,
		`has(record.cents) ? decimal(record.cents) / 100 : null`, `decimal(record.json) * 1.19`, `double(record.cents) / 100.0`, `int(record.json)`,
	} {
		s, err := CompileSelector(source)
		if err != nil {
			t.Fatal(err)
		}
		field := s.Field("column", Types{Record: in.Type})
		if allocations := testing.AllocsPerRun(20, func() {
			defer in.Tape.Rewind(in.Tape.Mark())
			if _, err := ev.Cell(s, in, field); err != nil {
				t.Fatal(err)
			}
		}); allocations > 0 {
			t.Errorf("%s allocates %v times", source, allocations)
		}
	}
}

func TestExactArithmeticAgreesWithFractions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() string {
		digits := random.Int64() >> random.IntN(64)
		if random.IntN(4) == 0 {
			digits = powersOfTen[random.IntN(len(powersOfTen))]
		}
		return fmt.Sprintf("%s%de%d", []string{"", "-"}[random.IntN(2)], digits, 2-random.IntN(2+random.IntN(22)))
	}
	for operator, calculate := range map[string]func(z, x, y *big.Rat) *big.Rat{"+": (*big.Rat).Add, "-": (*big.Rat).Sub, "*": (*big.Rat).Mul, "/": (*big.Rat).Quo} {
		s, err := CompileSelector("decimal(record.x) " + operator + " record.y")
		if err != nil {
			t.Fatal(err)
		}
		for range 5000 {
			left := draw()
			right := draw()
			x, _ := new(big.Rat).SetString(left)
			y, _ := new(big.Rat).SetString(right)
			if y.Sign() == 0 {
				continue
			}
			result := calculate(new(big.Rat), x, y)
			decimals, ends := result.FloatPrec()
			if !ends {
				result.SetString(result.FloatString(quotientDecimals))
				decimals, _ = result.FloatPrec()
			}
			got, err := new(Evaluator).Scalar(s, inputOf(fields{"x", dec(left), "y", dec(right)}))
			if want := result.FloatString(decimals); got.Text != want || err != nil {
				t.Fatalf("%s %s %s gives %s, %v; want %s", left, operator, right, got.Text, err, want)
			}
		}
	}
}

func BenchmarkColumn(b *testing.B) {
	for _, source := range []string{`"prod"`, `record.name + "/" + record.name`, `decimal(record.cents) / 100`} {
		b.Run(source, func(b *testing.B) {
			s, _ := CompileSelector(source)
			in := numbers()
			field := s.Field("column", Types{Record: in.Type})
			mark := in.Tape.Mark()
			var ev Evaluator
			for b.Loop() {
				if _, err := ev.Cell(s, in, field); err != nil {
					b.Fatal(err)
				}
				in.Tape.Rewind(mark)
			}
		})
	}
}
