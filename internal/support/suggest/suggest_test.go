package suggest

import "testing"

func TestNearest(t *testing.T) {
	choices := []string{"table", "labels", "topics", "topic_pattern", "s", "région"}
	for word, want := range map[string]string{
		"tabel":        "table",
		"label":        "labels",
		"topic":        "topics",
		"topicPattern": "topic_pattern",
		"TABLE":        "table",
		"region":       "région",
		"x":            "",
		"":             "",
		"partition":    "",
	} {
		if got := Nearest(word, choices); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}
