// Package compat holds weir to what it keeps for good: it opens a sample of each stored
// format.
package compat
