package tape

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestOnlyNumbersThatBigQueryWouldRoundAreQuoted(t *testing.T) {
	for number, isQuoted := range map[string]bool{
		"-9223372036854775808": false, "-9223372036854775809": true, "18446744073709551615": false, "18446744073709551616": true,
		"0.10000000000000001": false, "0.10000000000000002": false, "0.10000000000000004": true, "9007199254740993.0": true,
		"1.50000000000000000000": false, "0.000000000000000000": false, "1E+5": false, "1e309": true, "1e-400": true, "5e-324": false,
	} {
		around := func(value string) string { return `{"\"1e999":[true,false,` + value + `,"\\",-1]}` }
		want := around(number)
		if isQuoted {
			want = around(`"` + number + `"`)
		}
		if got := string(AppendExactJSON(nil, []byte(around(number)))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAFloatThatAProgramPrintedStaysANumber(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		f := math.Float64frombits(random.Uint64())
		if math.IsNaN(f) || math.IsInf(f, 0) {
			continue
		}
		for _, decimals := range []int{-1, 15, 16} {
			text := strconv.FormatFloat(f, 'e', decimals, 64)
			if got := string(AppendExactJSON(nil, []byte(text))); got != text {
				t.Fatalf("%s became %s", text, got)
			}
		}
	}
}
