// Package subscription says which topics a list of names, or a pattern with exclusions, stands for.
package subscription

import (
	"fmt"
	"regexp"
	"slices"
)

// Subscription is a choice of topics. The zero value has none.
type Subscription struct {
	Names []string
	// Pattern is nil where topics are named. Like each of Exclude, it matches only whole names.
	Pattern *regexp.Regexp
	Exclude []*regexp.Regexp
}

// New compiles a subscription. The pattern may be empty.
func New(names []string, pattern string, exclude []string) (Subscription, error) {
	if pattern == "" {
		return Subscription{Names: names}, nil
	}
	var compiled []*regexp.Regexp
	for _, text := range append([]string{pattern}, exclude...) {
		whole, err := regexp.Compile("^(?:" + text + ")$")
		if err != nil {
			return Subscription{}, fmt.Errorf("topic pattern: %w", err)
		}
		compiled = append(compiled, whole)
	}
	return Subscription{Names: names, Pattern: compiled[0], Exclude: compiled[1:]}, nil
}

// Has reports whether a topic is among the chosen, should it exist.
func (s Subscription) Has(topic string) bool {
	matches := func(pattern *regexp.Regexp) bool { return pattern != nil && pattern.MatchString(topic) }
	return slices.Contains(s.Names, topic) || matches(s.Pattern) && !slices.ContainsFunc(s.Exclude, matches)
}
