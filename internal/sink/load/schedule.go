package load

import "time"

// schedule says when segments end and jobs start. It goes by the wall clock, so that all pods keep the same beat.
type schedule struct {
	every time.Duration
	// hurriedSince is set in a run that somebody waits for, to when it began.
	hurriedSince time.Time
	now          func() time.Time
}

// pause is for a run that is hurried. It grows with the run, so that a long one makes few jobs.
func (s schedule) pause() time.Duration {
	return min(max(s.now().Sub(s.hurriedSince)/4, time.Second), s.every)
}

// segmentLasts returns how long a segment that begins now takes rows.
func (s schedule) segmentLasts() time.Duration {
	if !s.hurriedSince.IsZero() {
		return s.pause() / 2
	}
	now := s.now()
	return now.Truncate(s.every).Add(s.every).Sub(now)
}

// allowsJob reports whether a job may follow one that was planned at some time. Each interval
// has one, which waits a little for every pod to upload its files and commit.
func (s schedule) allowsJob(last time.Time) bool {
	const gathering = 20 * time.Second
	now := s.now()
	// Only a pod whose clock is wrong writes a time so far ahead.
	if last.Sub(now) > s.every {
		return true
	}
	if !s.hurriedSince.IsZero() {
		return now.Sub(last) >= s.pause()
	}
	turnOf := func(at time.Time) time.Time { return at.Add(-min(s.every/2, gathering)).Truncate(s.every) }
	return turnOf(now).After(turnOf(last))
}
