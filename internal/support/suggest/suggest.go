// Package suggest finds what a mistyped word was meant to be.
package suggest

import (
	"fmt"
	"strings"
)

var separators = strings.NewReplacer("_", "", "-", "")

// Nearest returns the choice closest to word, or "" when none is near. Case,
// hyphens and underscores are ignored, and the earliest choice wins a tie.
func Nearest(word string, choices []string) string {
	typed := fold(word)
	if len(typed) == 0 {
		return ""
	}
	best := ""
	limit := max(1, len(typed)/3)
	for _, choice := range choices {
		meant := fold(choice)
		if len(typed)-len(meant) > limit || len(meant)-len(typed) > limit {
			continue
		}
		// A word that shares no letter with the choice is not a slip of it.
		if d := distance(typed, meant); d <= limit && d < max(len(typed), len(meant)) {
			best = choice
			limit = d - 1
		}
	}
	return best
}

// Hint returns `; did you mean "x"?` for the end of a message, or "".
func Hint(word string, choices []string) string {
	if nearest := Nearest(word, choices); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

func fold(word string) []rune { return []rune(separators.Replace(strings.ToLower(word))) }

// distance counts insertions, deletions, replacements and swaps of neighbours.
func distance(a, b []rune) int {
	older := make([]int, len(b)+1)
	previous := make([]int, len(b)+1)
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, previous = previous, older
		previous, row = row, previous
		row[0] = i + 1
		for j := range b {
			replace := previous[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, previous[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
