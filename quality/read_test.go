package quality

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/internal/record/model"
	"github.com/weir/weir/internal/record/tape"
	"github.com/weir/weir/internal/record/timetext"
)

func TestShortWaysReadNumbersAsStrconvDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	short := 0
	for range 100_000 {
		value := r.NormFloat64() * powersOfTen[r.IntN(12)]
		text := strconv.FormatFloat(value, "fffe"[r.IntN(4)], r.IntN(10), 64)
		buffer := []byte(text + []string{"", ",", ".5555555555", "9999999999"}[r.IntN(4)])
		want, _ := strconv.ParseFloat(text, 64)
		a := slot{count: 1}
		if got := parseFloat([]byte(text)); got != want {
			t.Fatalf("%s is read as %v", text, got)
		} else if a.addShort(buffer[:len(text):len(buffer)]) {
			short++
			if a.sum != want {
				t.Fatalf("%s in %s is read as %v", text, buffer, a.sum)
			}
		}
	}
	if short < 1000 {
		t.Errorf("only %d went the shortest way", short)
	}
}

func TestShortWaysReadTimesAsTimetextDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	var memo dateMemo
	for range 100_000 {
		at := time.UnixMicro(1.7e15 + r.Int64N(3*model.MicrosPerDay)).UTC()
		text := fmt.Appendf(nil, "%sZ", at.Format("2006-01-02T15:04:05.000000000")[:19+r.IntN(11)])
		if r.IntN(3) == 0 {
			text[r.IntN(len(text))] = "0369:.-+ZT /\xff"[r.IntN(13)]
		}
		want, kind := timetext.Parse(text)
		got := memo.read(&buffers{text}, tape.Span(model.String, tape.InRecord, 0, len(text)))
		if (got.Kind == model.String) != (kind == model.Null) || (kind != model.Null && got.Int() != want) {
			t.Fatalf("%s is read as %v, want the %s %d", text, got, kind, want)
		}
	}
}
