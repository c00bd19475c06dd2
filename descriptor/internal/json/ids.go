package json

import (
	"bytes"
	"slices"

	"github.com/weir/weir/internal/record/model"
)

// An object's keys are data if they are such as ids, dates or addresses. A column for each would use up the cap.

const (
	// fewKeys is the most that always count as names.
	fewKeys = 15
	// manyKeys is the fewest that count as data for no more than having digits.
	manyKeys = 64
)

// mayBeID is true of ids, dates and addresses, and also of names such as line2.
func mayBeID(name []byte) bool { return bytes.ContainsAny(name, "0123456789@") }

func countKeys(names []string, is func([]byte) bool) (count int) {
	for _, name := range names {
		if is([]byte(name)) {
			count++
		}
	}
	return count
}

// recurs reports whether the average one of some keys was in several of the objects, and in a tenth of them.
func (e *evidence) recurs(names []string) bool {
	uses := 0
	for _, name := range names {
		uses += e.keys[name].count
	}
	return uses >= 2*len(names) && 10*uses >= e.objects*len(names)
}

// hasDataForKeys reports whether a new object is better kept whole.
func (l *learner) hasDataForKeys(e *evidence) bool {
	keys := len(e.names)
	areIDs := 2*countKeys(e.names, mayBeID) > keys
	switch {
	case keys <= fewKeys:
		return false
	case 2*countKeys(e.names, model.IsNoName) > keys:
		return true
	case e.recurs(e.names):
		return areIDs && keys > l.limit
	default:
		return keys > l.limit/2 || areIDs && keys >= manyKeys
	}
}

// isFlooded reports whether ids are about to take half of the cap in an object that cannot be kept whole,
// because it is the record itself or has columns.
func (l *learner) isFlooded(object *draft, seen *evidence, known, fresh []string) bool {
	ids := slices.DeleteFunc(slices.Clone(fresh), func(name string) bool { return !mayBeID([]byte(name)) || !seen.keys[name].typed })
	count := len(ids)
	if object.parent != nil {
		count += countKeys(known, mayBeID) // they may come one at a time
	}
	// The first record that weir meets may just be a wide one.
	isAlone := object.parent == nil && len(known) == 0 && seen.objects < 2 && 2*countKeys(ids, model.IsNoName) <= count
	areFields := seen.recurs(ids) && (object.parent == nil || count <= l.limit)
	return len(ids) > 0 && count > max(l.limit/2, fewKeys) && !areFields && !isAlone
}
