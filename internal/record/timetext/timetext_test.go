package timetext

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/record/model"
)

func TestSpellings(t *testing.T) {
	for want, spellings := range map[string][]string{
		"timestamp 2024-02-29T12:34:56Z": {
			"2024-02-29T12:34:56Z", "2024-02-29t12:34:56z", "2024-02-29 12:34:56 UTC", "2024-02-29 12:34:56+00",
			"2024-02-29T13:34:56+01:00", "2024-02-29T07:04:56-0530", "2024-02-29T13:34:56+01:00[Europe/Paris]",
			"2024-02-29T12:34:56Z[UTC]", "2024-02-29 13:34:56 +0100 CET", "20240229T123456Z", "2024/02/29 12:34:56 GMT",
			"Thu, 29 Feb 2024 12:34:56 GMT", "Thu, 29 Feb 2024 14:34:56 +0200", "2024-02-29T12:34:56.000000999Z",
			"29 Feb 2024 12:34:56 +0000", "29/Feb/2024:13:34:56 +0100", "Thu Feb 29 12:34:56 UTC 2024", "Thu Feb 29 13:34:56 +0100 2024",
			"Thu Feb 29 2024 13:34:56 GMT+0100 (Central European Standard Time)", "2024-02-29 12:34:56 +0000 UTC m=+0.000012345",
		},
		"timestamp 1969-12-31T23:59:58.75Z": {"1969-12-31T23:59:58.75Z", "1969-12-31T23:59:58,7500009999999Z"},
		"datetime 2024-02-29T12:34:00Z":     {"2024-02-29T12:34", "2024-02-29 12:34:00.0"},
		"datetime 1969-07-04T12:34:56Z":     {"Fri Jul  4 12:34:56 1969", "4 Jul 1969 12:34:56"},
		"date 2024-02-29T00:00:00Z":         {"2024-02-29", "2024/02/29", "Thu Feb 29 2024", "29 Feb 2024"},
		"time 1970-01-01T12:34:56.789012Z":  {"12:34:56.789012"},
		"null 1970-01-01T00:00:00Z": {
			"", "01/02/2024", "2023-02-29", "20240229", "2024-02/29", "2024-02-29T24:00:00Z", "2024-02-29 12:34:56 IST",
			"2024-02-29T12:34:56.Z", "2024-02-29T12:34:56+1", "0001-01-01T00:00:00+01:00", "12:34:56Z", "1700000000", "2024-02-29T12",
			"2024-02-29 01:34:56 PM", "2024-02-29T12:34:56Z[", "Fri, 29 Feb 2024 12:34:56 GMT", "Bob, 29 Feb 2024", "Thu Feb 29 12:34:56 CST 2024",
			"Feb 29 12:34:56", "29 Feb 24", "2024-02-29:12:34:56", "Feb 29 2024 and later",
		},
	} {
		for _, text := range spellings {
			micros, kind := Parse([]byte(text))
			if got := kind.String() + " " + time.UnixMicro(micros).UTC().Format(time.RFC3339Nano); got != want {
				t.Errorf("%q = %s, want %s", text, got, want)
			}
			if spelled := []byte(text); testing.AllocsPerRun(1, func() { Parse(spelled) }) != 0 {
				t.Errorf("%q allocates", text)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"2024-02-29T13:34:56.5+01:00", "Thu, 29 Feb 2024 12:34:56 GMT", "12:34", "Thu Feb 29 12:34:56 UTC 2024", "29/Feb/2024:13:34:56 +0100", "20240229T123456Z[UTC]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		micros, kind := Parse([]byte(text))
		if micros < model.MinMicros || micros > model.MaxMicros {
			t.Fatalf("%q is out of range", text)
		}
		if want, err := time.Parse(time.RFC3339Nano, text); err == nil && kind != model.Null && (kind != model.Timestamp || micros != want.UnixMicro()) {
			t.Fatalf("%q = %s %d, want %d", text, kind, micros, want.UnixMicro())
		}
	})
}
