package decimal

import (
	"encoding/hex"
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/weir/weir/internal/testkit/seeded"
)

func TestFixedEncodingMatchesBigQuerysExamples(t *testing.T) {
	for text, want := range map[string]string{"1.5": "002f6859", "-1": "003665c4", "3": "005ed0b200", "0": "00", "-0.0e5": "00"} {
		v, _ := Parse([]byte(text))
		if got, ok := v.AppendFixed(nil, 9); !ok || hex.EncodeToString(got) != want {
			t.Errorf("%s = %x, %v; want %s", text, got, ok, want)
		}
	}
}

func TestParseRefusesOtherText(t *testing.T) {
	for _, text := range []string{"", "-", ".", "1e", "e1", "1..2", "1,000", " 1", "0x10", "NaN", "1e1.5", "--1"} {
		if _, ok := Parse([]byte(text)); ok {
			t.Errorf("%q parsed", text)
		}
	}
}

func signed(bigEndian []byte) *big.Int {
	n := new(big.Int).SetBytes(bigEndian)
	if len(bigEndian) > 0 && bigEndian[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bigEndian))))
	}
	return n
}

func timesTenTo(r *big.Rat, exponent int) *big.Rat {
	power := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(exponent, -exponent))), nil))
	if exponent < 0 {
		return new(big.Rat).Quo(r, power)
	}
	return new(big.Rat).Mul(r, power)
}

func TestTextAgreesWithBigRationals(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			text := rapid.StringMatching(`-?[0-9]{1,36}(\.[0-9]{1,40})?(e-?[0-9]{1,2})?`).Draw(t, "text")
			scale := rapid.SampledFrom([]int{0, 6, 9, 38}).Draw(t, "scale")
			exact, _ := new(big.Rat).SetString(text)
			want := timesTenTo(exact, scale)
			v, ok := Parse([]byte(text))
			if !ok {
				t.Fatal("did not parse")
			}

			fixed, ok := v.AppendFixed(nil, scale)
			slices.Reverse(fixed)
			if fits := want.IsInt() && want.Num().BitLen() <= 255; ok != fits || ok && signed(fixed).Cmp(want.Num()) != 0 {
				t.Fatalf("fixed = %v, %v; want %v", signed(fixed), ok, want)
			}

			floor := new(big.Int).Div(want.Num(), want.Denom())
			if got, ok := v.Scaled(scale, true); ok != floor.IsInt64() || ok && got != floor.Int64() {
				t.Fatalf("floored = %d, %v; want %v", got, ok, floor)
			}
			if _, ok := v.Scaled(scale, false); ok != (want.IsInt() && floor.IsInt64()) {
				t.Fatalf("whole = %v for %v", ok, want)
			}
		}
	})
}

func TestUnscaledAgreesWithBigRationals(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			unscaled := rapid.SliceOfN(rapid.Byte(), 0, 40).Draw(t, "unscaled")
			scale := rapid.IntRange(-5, 45).Draw(t, "scale")
			text, ok := AppendUnscaled([]byte("x"), unscaled, scale)
			want := timesTenTo(new(big.Rat).SetInt(signed(unscaled)), -scale).FloatString(max(scale, 0))
			if !ok || string(text) != "x"+want {
				t.Fatalf("got %s, %v; want %s", text, ok, want)
			}
		}
	})
}

func TestIntegersEqualTheirText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		i := rapid.Int64().Draw(t, "int")
		u := rapid.Uint64().Draw(t, "uint")
		if want, _ := Parse(big.NewInt(i).Append(nil, 10)); FromInt(i) != want {
			t.Fatalf("FromInt = %+v, want %+v", FromInt(i), want)
		}
		if want, _ := Parse(new(big.Int).SetUint64(u).Append(nil, 10)); FromUint(u) != want {
			t.Fatalf("FromUint = %+v, want %+v", FromUint(u), want)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"1.5", "-0.0e5", "+.5E-3", "99999999999999999999999999999.999999999", "1e40", "1..2"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, parsed := Parse([]byte(text))
		if !parsed {
			return
		}
		encoded, fits := v.AppendFixed(nil, 38)
		// Zero may carry an exponent that the oracle would try to expand.
		if !fits || v.Digits() == 0 {
			return
		}
		slices.Reverse(encoded)
		want, valid := new(big.Rat).SetString(text)
		if !valid || timesTenTo(want, 38).Cmp(new(big.Rat).SetInt(signed(encoded))) != 0 {
			t.Errorf("%q is stored as %v", text, signed(encoded))
		}
	})
}

func TestAnAmountIsEncodedAsAnyOtherDecimalIs(t *testing.T) {
	for text, isAmount := range map[string]bool{
		"0": true, "0.00": true, "7.": true, "19.99": true, "0.000000128": true, "007.50": true, "999999999.999999999": true,
		"": false, ".": false, "-1": false, "1e3": false, "1.2.3": false, "1000000000": false, "0.0000000001": false,
	} {
		got, ok := AppendAmount([]byte("x"), []byte(text))
		value, _ := Parse([]byte(text))
		want, _ := value.AppendFixed([]byte("x"), 9)
		if ok != isAmount || ok && string(got) != string(want) {
			t.Errorf("%q gives %x, %v; want %x, %v", text, got, ok, want, isAmount)
		}
	}
}
