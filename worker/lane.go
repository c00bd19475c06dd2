package worker

import (
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/internal/support/backoff"
)

// searchPause spaces the requests that search for a bad row, because every row may turn out to be bad.
const searchPause = 20 * time.Millisecond

// lane decides what to send to one destination, and when. It does no I/O and reads no clock.
type lane struct {
	config  *Config
	ordered bool
	// sorting is nil if any rows can share a request.
	sorting Sorting
	// shared is nil unless the destination is Shared.
	shared Shared

	unsent      rowRanges
	unsentBytes int
	unsentSince time.Time
	// retries holds the requests to repeat, which go before unsent rows.
	retries []*request
	// suspects are single rejected rows. They are blamed only once the destination has stored other rows.
	suspects []*request

	inFlight int
	// exclusive is set while a request that travels alone is in flight.
	exclusive bool
	successes int

	failures  int
	notBefore time.Time
	trouble   Trouble
}

func (l *lane) add(d *pendingDelivery, now time.Time) {
	if len(l.unsent) == 0 {
		l.unsentSince = now
	}
	added := rowRanges{{d, 0, len(d.Rows)}}
	l.unsent = append(l.unsent, added...)
	l.unsentBytes += added.bytes()
}

func (l *lane) empty() bool { return l.inFlight+len(l.unsent)+len(l.retries)+len(l.suspects) == 0 }

// next returns the request to send now. Without one it returns when to ask again,
// or the zero time if only an answer or new rows can change that.
func (l *lane) next(now time.Time) (*request, time.Time) {
	window := l.config.InFlight
	if l.failures > 0 || l.exclusive || l.ordered {
		window = 1
	}
	switch {
	case l.inFlight >= window:
		return nil, time.Time{}
	case now.Before(l.notBefore):
		return nil, l.notBefore
	case len(l.suspects) > 0 && (len(l.unsent)+len(l.retries) == 0 || l.suspects[0].storedBefore < l.successes):
		return l.repeat(&l.suspects), time.Time{}
	case len(l.retries) > 0:
		return l.repeat(&l.retries), time.Time{}
	case len(l.unsent) == 0:
		return nil, time.Time{}
	}
	due := l.unsentSince.Add(l.config.Linger)
	if l.inFlight > 0 {
		due = l.unsentSince.Add(longestLinger)
	}
	if l.unsentBytes < l.config.RequestBytes && now.Before(due) {
		return nil, due
	}
	r := &request{}
	count, bytes := l.unsent.fitting(l.config.RequestBytes)
	alike := l.unsent.alike(l.sorting, count)
	r.ranges, l.unsent = l.unsent.split(alike)
	if alike < count {
		bytes = r.ranges.bytes() // and the rest has lingered long enough
	} else {
		l.unsentSince = now
	}
	l.unsentBytes -= bytes
	l.inFlight++
	return r, time.Time{}
}

func (l *lane) repeat(queue *[]*request) *request {
	r := (*queue)[0]
	if r.searching && l.inFlight > 0 {
		return nil
	}
	*queue = slices.Delete(*queue, 0, 1)
	l.inFlight++
	l.exclusive = r.searching
	r.retrial = r.suspect && l.shared != nil && l.shared.StoredSince(r.suspectedAt)
	return r
}

// answer records the result of a request, and reports whether the destination is to blame for a failure.
func (l *lane) answer(r *request, err error, now time.Time) (failed bool) {
	l.inFlight--
	l.exclusive = false
	rejection, rejected := errors.AsType[*Rejection](err)
	count := r.ranges.count()
	for _, rr := range r.ranges {
		rr.delivery.receipt.Disturbed = rr.delivery.receipt.Disturbed || err != nil
	}
	switch {
	case err == nil && l.ordered && r.suspect && r.storedBefore < l.successes:
		l.successes++
		l.recover()
		r.ranges.abandon(func(*pendingDelivery) bool { return true })
		return false
	case err == nil:
		l.successes++
		l.recover()
		r.ranges.markStored()
		if r.suspect {
			l.endSearch()
		}
		return false
	case !rejected:
		l.retry(r)
		l.fail(err, now)
		return true
	case len(rejection.Rows) > 0:
		r.ranges = r.ranges.refuse(rejection.Rows)
		if len(r.ranges) > 0 {
			l.retry(r)
		}
		if r.ranges.count() == count { // it named no row that was sent
			l.fail(err, now)
			return true
		}
		l.recover()
		return false
	case count > 1 || !r.searching:
		head, tail := r.ranges.split((count + 1) / 2)
		if len(tail) > 0 {
			l.retry(&request{ranges: tail, searching: true})
		}
		l.retry(&request{ranges: head, searching: true})
		l.note(err, now)
		l.notBefore = now.Add(searchPause)
		return false
	case r.suspect && (r.storedBefore < l.successes || r.retrial):
		r.ranges.refuse(map[int]error{0: rejection.Cause})
		l.recover()
		return false
	default:
		if r.suspect {
			l.fail(err, now)
		} else {
			l.note(err, now)
			r.suspectedAt = now
		}
		r.suspect = true
		r.storedBefore = l.successes
		l.suspects = append(l.suspects, r)
		if l.ordered {
			l.reportProgress(r.ranges[0].delivery)
		}
		return true
	}
}

// reportProgress lets a delivery's first rows go on, since a suspect may wait for as long as no other row comes.
// No request may be in flight, so that every row which is not accounted for is in one of the queues.
func (l *lane) reportProgress(d *pendingDelivery) {
	first := l.unsent.firstOf(d)
	for _, r := range slices.Concat(l.suspects, l.retries) {
		first = min(first, r.ranges.firstOf(d))
	}
	d.reportBefore(first)
}

// retry queues a request again. The search goes depth first, so that when it comes
// to a bad row, the rows after it are still there to prove that the destination works.
func (l *lane) retry(r *request) {
	if r.searching {
		l.retries = slices.Insert(l.retries, 0, r)
	} else {
		l.retries = append(l.retries, r)
	}
}

// endSearch is called when a suspect row is stored after all. The destination was at fault, so the
// other rejected rows are cleared too, and are merged into ordinary requests again.
func (l *lane) endSearch() {
	if l.ordered { // it may have passed the other suspects
		for _, r := range l.suspects {
			r.ranges.abandon(func(*pendingDelivery) bool { return true })
		}
		l.suspects = nil
	}
	var cleared rowRanges
	for _, r := range slices.Concat(l.suspects, l.retries) {
		cleared = append(cleared, r.ranges...)
	}
	l.suspects = nil
	l.retries = nil
	l.unsent = append(cleared, l.unsent...)
	l.unsentBytes += cleared.bytes()
}

func (l *lane) fail(err error, now time.Time) {
	// Requests that were in flight together fail together, and count as one.
	if !now.Before(l.notBefore) {
		l.failures++
		l.notBefore = now.Add(backoff.Delay(l.failures))
	}
	l.note(err, now)
}

func (l *lane) note(err error, now time.Time) {
	if l.trouble.Err == nil {
		l.trouble.Since = now
	}
	l.trouble.Err = err
}

func (l *lane) recover() {
	l.failures = 0
	l.notBefore = time.Time{}
	l.trouble = Trouble{}
}

// abandon gives up the waiting rows of each delivery for which unwanted returns true.
func (l *lane) abandon(unwanted func(*pendingDelivery) bool) {
	before := len(l.unsent)
	l.unsent = l.unsent.abandon(unwanted)
	if len(l.unsent) != before {
		l.unsentBytes = l.unsent.bytes()
	}
	emptied := func(r *request) bool {
		r.ranges = r.ranges.abandon(unwanted)
		return len(r.ranges) == 0
	}
	l.retries = slices.DeleteFunc(l.retries, emptied)
	l.suspects = slices.DeleteFunc(l.suspects, emptied)
}
