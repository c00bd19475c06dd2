package decimal

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestAShortFloatIsWhatParseFloatGives(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	short := 0
	for range 20_000 {
		text := strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(20)-6), "fe"[random.IntN(2)], random.IntN(12), 64)
		got, isShort := ShortFloat([]byte(text))
		if !isShort {
			continue
		}
		short++
		if want, _ := strconv.ParseFloat(text, 64); math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%s gave %v", text, got)
		}
	}
	if short < 5000 {
		t.Errorf("only %d numbers were short", short)
	}
}
