package expr

import (
	"math/rand/v2"
	"regexp"
	"testing"

	"cel.dev/cel-go/common/types"

	"github.com/weir/weir/internal/fault"
)

// grammar makes expressions that meet no null and mix no types, where weir must agree with plain CEL.
// The first two forms of each type are leaves.
var grammar = map[string][]string{
	"B": {
		`record.yes`, `record.j.no`, `(<B> && <B>)`, `(<B> || <B>)`, `!(<B>)`, `(<B> ? <B> : <B>)`, `(<I> < <I>)`, `(<I> >= <I>)`, `(<I> == <I>)`,
		`(<S> <= <S>)`, `(<S> != <S>)`, `(<I> in <L>)`, `(<L> == <L>)`, `(<S> in record.m)`, `<S>.contains(<S>)`, `<S>.startsWith(<S>)`,
		`<S>.endsWith(<S>)`, `<S>.matches("^a+$")`, `<L>.all(x, 6 / x > <I>)`, `<L>.exists(x, <B> || 6 % x == 0)`,
		`<L>.exists_one(x, <L>.exists(y, x > y))`, `(double(<I>) > record.f)`,
	},
	"I": {`record.n`, `record.j.zero`, `offset`, `record.m.a`, `record.l[2]`, `(<I> + <I>)`, `(<I> * <I>)`, `(<I> / <I>)`, `(<I> % <I>)`, `-(<I>)`, `size(<L>)`, `<S>.size()`, `int(<S>)`},
	"S": {`record.s`, `record.j.s`, `"a"`, `topic`, `(<S> + <S>)`, `string(<I>)`, `<S>.upperAscii()`, `(<B> ? <S> : <S>)`},
	"L": {`record.l`, `record.j.l`, `[<I>, <I>]`, `(<L> + <L>)`, `<L>.map(x, x - <I>)`, `<L>.filter(x, x != <I>)`, `<L>.map(x, x > 0, size(<L>.map(x, x)))`},
}

var hole = regexp.MustCompile(`<[BISL]>`)

func generate(r *rand.Rand, typ string, depth int) string {
	forms := grammar[typ]
	if depth == 0 {
		forms = forms[:2]
	}
	return hole.ReplaceAllStringFunc(forms[r.IntN(len(forms))], func(h string) string { return generate(r, h[1:2], depth-1) })
}

func sample() *Input {
	return inputOf(fields{
		"yes", true, "n", 3, "f", 2.5, "s", "aé", "l", list{0, 2, -3}, "m", entries{"a", 1, "aa", 2},
		"j", rawJSON(`{"no":false,"zero":0,"s":"a","l":[3,0]}`),
	})
}

func TestAgreesWithCELOnCompleteRecords(t *testing.T) {
	env, err := environment()
	if err != nil {
		t.Fatal(err)
	}
	in := sample()
	objects := map[string]any{"offset": 42, "topic": "orders", "record": map[string]any{
		"yes": true, "n": 3, "f": 2.5, "s": "aé", "l": []int{0, 2, -3}, "m": map[string]int{"a": 1, "aa": 2},
		"j": map[string]any{"no": false, "zero": 0, "s": "a", "l": []int{3, 0}},
	}}
	r := rand.New(rand.NewPCG(1, 2))
	outcomes := map[string]int{}
	var ev Evaluator
	for range 1500 {
		source := generate(r, "B", 4)
		checked, issues := env.Compile(source)
		if issues.Err() != nil {
			t.Fatal(issues.Err())
		}
		program, err := env.Program(checked)
		if err != nil {
			t.Fatal(err)
		}
		e, err := Compile(source)
		if err != nil {
			outcomes["a constant fails"]++
			continue
		}
		want, _, wantErr := program.Eval(objects)
		got, err := ev.Bool(e, in)
		if (err == nil) != (wantErr == nil) || got != (want == types.True) {
			t.Fatalf("%s gave %v, %v; CEL gives %v", source, got, err, want)
		}
		if err != nil {
			outcomes["error"]++
		} else {
			outcomes[string(want.ConvertToType(types.StringType).(types.String))]++
		}
	}
	if min(outcomes["true"], outcomes["false"], outcomes["error"]) < 100 || outcomes["a constant fails"] > 50 {
		t.Errorf("the outcomes are lopsided: %v", outcomes)
	}
}

func FuzzExpression(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 30 {
		f.Add(generate(r, "B", 3))
	}
	f.Add(`type({record.l: key, b"a": record}) == map || headers[1] == timestamp.getDate()`)
	in := sample()
	f.Fuzz(func(t *testing.T, source string) {
		e, err := Compile(source)
		if err != nil {
			return
		}
		_ = e.Check(in.Type) // It must only not panic.
		if _, err := new(Evaluator).Bool(e, in); err != nil && fault.Of(err).ID != fault.FilterFailed {
			t.Fatalf("%s: %v is not classed", source, err)
		}
	})
}
