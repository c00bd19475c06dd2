// Package remedies tests that what weir tells an operator to do works. Each story brings about a hold
// in a real process, reads the remedy from its status, does what that says, and sees the work go on.
package remedies
