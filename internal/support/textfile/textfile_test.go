package textfile

import "testing"

func TestTextIsReadAsEditorsSaveIt(t *testing.T) {
	for saved, want := range map[string]string{
		"é\nb":                          "é\nb",
		"\xef\xbb\xbfé\nb":              "é\nb",
		"\xff\xfe\xe9\x00\n\x00b\x00":   "é\nb",
		"\xfe\xff\x00\xe9\x00\n\x00b":   "é\nb",
		"é\rb":                          "é\nb",
		"é\r\nb":                        "é\r\nb",
		"not UTF-8: \xe9, left alone\n": "not UTF-8: \xe9, left alone\n",
	} {
		if got, err := Decode([]byte(saved)); string(got) != want || err != nil {
			t.Errorf("%q is read as %q, not %q: %v", saved, got, want, err)
		}
	}
}
