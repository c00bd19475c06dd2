// Package constraints tests the rules that come from schemas and contracts, against the validators that define them.
package constraints
