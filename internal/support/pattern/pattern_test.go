package pattern

import (
	"math/rand/v2"
	"regexp"
	"testing"
)

func TestMatchesAgreeWithPackageRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	draw := func(most int, parts ...string) (text string) {
		for range r.IntN(most) {
			text += parts[r.IntN(len(parts))]
		}
		return text
	}
	tabled := 0
	for range 3000 {
		source := draw(8, "a", "b", "^", "$", ".", "*", "+", "?", "|", "(a|bc)", "[^a]", `\d`, "{2,3}", "(?i)", "(?s)", "(?m)", `\b`, "é", "(^a|b$)", "k", `[^\s\S]`)
		want, err := regexp.Compile(source)
		if err != nil {
			continue
		}
		p := Must(source)
		if p.table != nil {
			tabled++
		}
		for range 30 {
			if text := draw(6, "a", "a", "b", "c", "A", "K", "1", "\n", "\x00", " ", "é"); p.Matches(text) != want.MatchString(text) {
				t.Fatalf("%q on %q gives %t", source, text, p.Matches(text))
			}
		}
	}
	if tabled < 1000 {
		t.Errorf("only %d expressions got a table", tabled)
	}
}

func TestAnExpressionWithVeryManyStatesGetsNoTable(t *testing.T) {
	if p := Must("a.{30}b"); p.table != nil || !p.Matches("a123456789012345678901234567890b") {
		t.Errorf("the table has %d entries", len(p.table))
	}
}
