package worker

import (
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/internal/support/backoff"
)

// searchPause paces the search for a bad row, which may turn out to be all of them.
const searchPause = 20 * time.Millisecond

// lane decides what to send to one destination, and when. It does no I/O and reads no clock.
type lane struct {
	config  *Config
	ordered bool

	fresh      parts
	freshBytes int
	freshSince time.Time
	// again holds the requests to repeat, which go before fresh rows.
	again []*request
	// suspects wait for proof that the destination takes other rows.
	suspects []*request

	inFlight int
	// exclusive is set while a request that travels alone is in flight.
	exclusive bool
	successes int

	failures  int
	notBefore time.Time
	trouble   Trouble
}

func (l *lane) add(j *job, now time.Time) {
	if len(l.fresh) == 0 {
		l.freshSince = now
	}
	added := parts{{j, 0, len(j.Rows)}}
	l.fresh = append(l.fresh, added...)
	l.freshBytes = l.freshBytes + added.bytes()
}

func (l *lane) empty() bool { return l.inFlight+len(l.fresh)+len(l.again)+len(l.suspects) == 0 }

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
	case len(l.suspects) > 0 && (len(l.fresh)+len(l.again) == 0 || l.suspects[0].storedBefore < l.successes):
		return l.repeat(&l.suspects), time.Time{}
	case len(l.again) > 0:
		return l.repeat(&l.again), time.Time{}
	case len(l.fresh) == 0:
		return nil, time.Time{}
	}
	due := l.freshSince.Add(l.config.Linger)
	if l.inFlight > 0 {
		due = l.freshSince.Add(longestLinger)
	}
	if l.freshBytes < l.config.RequestBytes && now.Before(due) {
		return nil, due
	}
	r := &request{}
	count, bytes := l.fresh.fitting(l.config.RequestBytes)
	r.parts, l.fresh = l.fresh.split(count)
	l.freshBytes -= bytes
	l.freshSince = now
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
	return r
}

// answer takes in how a request went, and reports whether that is a failure of the destination.
func (l *lane) answer(r *request, err error, now time.Time) (failed bool) {
	l.inFlight--
	l.exclusive = false
	rejection, rejected := errors.AsType[*Rejection](err)
	count := r.parts.count()
	for _, p := range r.parts {
		p.job.receipt.Disturbed = p.job.receipt.Disturbed || err != nil
	}
	switch {
	case err == nil && l.ordered && r.suspect && r.storedBefore < l.successes:
		l.successes++
		l.recover()
		r.parts.abandon(func(*job) bool { return true })
		return false
	case err == nil:
		l.successes++
		l.recover()
		r.parts.markStored()
		if r.suspect {
			l.acquit()
		}
		return false
	case !rejected:
		l.retry(r)
		l.fail(err, now)
		return true
	case len(rejection.Rows) > 0:
		r.parts = r.parts.refuse(rejection.Rows)
		if len(r.parts) > 0 {
			l.retry(r)
		}
		if r.parts.count() == count { // it named no row that was sent
			l.fail(err, now)
			return true
		}
		l.recover()
		return false
	case count > 1 || !r.searching:
		head, tail := r.parts.split((count + 1) / 2)
		if len(tail) > 0 {
			l.retry(&request{parts: tail, searching: true})
		}
		l.retry(&request{parts: head, searching: true})
		l.note(err, now)
		l.notBefore = now.Add(searchPause)
		return false
	case r.suspect && r.storedBefore < l.successes:
		r.parts.refuse(map[int]error{0: rejection.Cause})
		l.recover()
		return false
	default:
		if r.suspect {
			l.fail(err, now)
		} else {
			l.note(err, now)
		}
		r.suspect = true
		r.storedBefore = l.successes
		l.suspects = append(l.suspects, r)
		return true
	}
}

// retry queues a request again. The search goes depth first, so that when it comes
// to a bad row, the rows after it are still there to prove that the destination works.
func (l *lane) retry(r *request) {
	if r.searching {
		l.again = slices.Insert(l.again, 0, r)
	} else {
		l.again = append(l.again, r)
	}
}

// acquit ends the search once a suspect is stored: the destination was at fault, so
// its refusals say nothing about the other rows, which need not travel alone either.
func (l *lane) acquit() {
	if l.ordered { // it may have passed the other suspects
		for _, r := range l.suspects {
			r.parts.abandon(func(*job) bool { return true })
		}
		l.suspects = nil
	}
	var cleared parts
	for _, r := range slices.Concat(l.suspects, l.again) {
		cleared = append(cleared, r.parts...)
	}
	l.suspects = nil
	l.again = nil
	l.fresh = append(cleared, l.fresh...)
	l.freshBytes = l.freshBytes + cleared.bytes()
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

// abandon gives up the waiting rows of the jobs that are unwanted.
func (l *lane) abandon(unwanted func(*job) bool) {
	before := len(l.fresh)
	l.fresh = l.fresh.abandon(unwanted)
	if len(l.fresh) != before {
		l.freshBytes = l.fresh.bytes()
	}
	emptied := func(r *request) bool {
		r.parts = r.parts.abandon(unwanted)
		return len(r.parts) == 0
	}
	l.again = slices.DeleteFunc(l.again, emptied)
	l.suspects = slices.DeleteFunc(l.suspects, emptied)
}
