// Package style holds the source to its rules: which package may import which, and one action to a line.
package style
