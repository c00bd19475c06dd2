package textfile

import (
	"strings"
	"testing"
)

func TestTextIsReadAsEditorsSaveIt(t *testing.T) {
	for _, saved := range []string{"é\nb", "\xef\xbb\xbfé\nb", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00", "\xfe\xff\x00\xe9\x00\n\x00b", "é\rb", "é\r\nb"} {
		if got, err := Decode([]byte(saved)); string(got) != "é\nb" || err != nil {
			t.Errorf("%q is read as %q: %v", saved, got, err)
		}
	}
}

func TestAnotherEncodingIsRefusedWithItsPlaceAndCause(t *testing.T) {
	for saved, want := range map[string]string{
		"a\r\ncaf\xe9":                  "line 2, column 4: this character is not UTF-8",
		"\xef\xbb\xbfé\xe9":             "line 1, column 2: this character is not UTF-8",
		"a\x00b\x00":                    "line 1, column 2: the file holds a zero byte",
		"\xff\xfe\x00\x00a\x00\x00\x00": "line 1, column 1: the file holds a zero byte",
	} {
		if got, err := Decode([]byte(saved)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q is read as %q with error %v, want %s", saved, got, err, want)
		}
	}
}
