package schedule

import (
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
)

// mostRateSlack is how much of a timer's lateness is made up for. Without it a high rate would never be reached.
const mostRateSlack = 10 * time.Millisecond

func (p Policy) rateSlack() time.Duration { return min(p.RatePer/100, mostRateSlack) }

// rateOpens spaces the calls evenly. The slack is paid for in the spacing, so no RatePer holds more than Rate.
func (s *Scheduler) rateOpens() time.Time {
	if s.policy.Rate == 0 || s.rateFrom.IsZero() {
		return time.Time{}
	}
	return s.rateFrom.Add((s.policy.RatePer+s.policy.rateSlack())/time.Duration(s.policy.Rate) + 1)
}

func (s *Scheduler) countCall(now time.Time) {
	if s.policy.Rate > 0 {
		s.rateFrom = later(s.rateOpens(), now.Add(-s.policy.rateSlack()))
	}
}

// gapEnds is when a chat may be called again as far as Gap is concerned, or zero.
func (s *Scheduler) gapEnds(l *lane) time.Time {
	if s.policy.Gap == 0 || l.talk == nil || l.talk.lastCall.IsZero() {
		return time.Time{}
	}
	return l.talk.lastCall.Add(s.policy.Gap)
}

// noteGap starts a chat's gap if the app may have seen the call.
func (s *Scheduler) noteGap(now time.Time, l *lane, kind Kind) {
	if s.policy.Gap > 0 && l.key != event.NoLane && kind <= Busy {
		l.converse().lastCall = now
	}
}

// paceBacklog assumes that whoever left a backlog was calling the app until the last moment.
func (s *Scheduler) paceBacklog(now time.Time, l *lane, since time.Time) {
	if !s.loading {
		return
	}
	if s.loadedAt.IsZero() {
		s.loadedAt = now
	}
	if !since.Before(s.loadedAt) {
		return
	}
	if s.policy.Rate > 0 {
		s.rateFrom = later(s.rateFrom, s.loadedAt)
	}
	if s.policy.Gap > 0 && l.key != event.NoLane {
		talk := l.converse()
		talk.lastCall = later(talk.lastCall, s.loadedAt)
	}
}
