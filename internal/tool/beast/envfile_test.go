package beast

import (
	"strings"
	"testing"
)

func TestEnvFilesAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"A=b":                                     "b",
		"\ufeff# orders\r\n\r\nA=b\r\nC=d\r\n":    "b",
		"# orders\rA=b\r":                         "b",
		"\xff\xfeA\x00=\x00b\x00\r\x00\n\x00":     "b",
		"#!/bin/sh\nset -a\nexport A=b\nexport A": "b",
		`declare -x A="b"`:                        "b",
		"  - A=b":                                 "b",
		"---\n  A: \"b\"":                         "b",
		"A: http://b":                             "http://b",
		"A = b \t":                                "b",
		"A=first\nA=b":                            "b",
		"A=b # why":                               "b",
		"A= # nothing":                            "",
		"A=#b#c":                                  "#b#c",
		`A="b # c"; # why`:                        "b # c",
		`A=orders\.v1$`:                           `orders\.v1$`,
		`A="orders\.v1\\.x"`:                      `orders\.v1\.x`,
		`A={"1":"id", "2":"it's"}`:                `{"1":"id", "2":"it's"}`,
		`A="{\"1\":\"id\"}"`:                      `{"1":"id"}`,
		"A='{\r\n\"1\": \"id\"\r\n}'\r\nC=d":      "{\n\"1\": \"id\"\n}",
		`A='it'\''s'`:                             "it's",
		"A=Login required \\\n  username=\"b\";":  `Login required   username="b";`,
		"B=b\nA=${B}-$B":                          "b-b",
		"B=b\nA='${B}'":                           "${B}",
		"B=b\nA=\"\\$B\"":                         "$B",
		"A=team=shop, tier=1":                     "team=shop, tier=1",
	} {
		env, err := Read("x.env", strings.NewReader(text))
		if got := env.variables["A"]; err != nil || got.value != want || got.line == 0 || got.dangling {
			t.Errorf("%q: got %+v, %v; want %q", text, got, err, want)
		}
	}
}

func TestABadLineIsLocatedAndNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"A='b\nc'\nhush\n":                              "x.env:3:1: the line is not NAME=value",
		"\nA=\"hush\n":                                  "x.env:2:1: the value's quotes do not close",
		`A="Login password="hush";"`:                    "x.env:1:1: the value's quotes do not close",
		"export A=b KEY_PASSWORD=hush":                  "x.env:1:1: the line seems to set several variables",
		"A=hush\xe9":                                    "x.env:1:7: this character is not UTF-8",
		"A=hush\n" + strings.Repeat("A=$A$A$A$A\n", 50): "x.env:9:1: the value is longer than 128 KiB",
		strings.Repeat("hush", 1<<18) + "!":             "x.env: cannot read the env file: it is larger than 1 MiB",
	} {
		if _, err := Read("x.env", strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}
