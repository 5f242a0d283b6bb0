package schedule

import (
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
)

// Reason is a fixed word for why a pending event is where it is.
type Reason string

// The reasons that a scheduler gives.
const (
	InCall     Reason = "in a call"
	Committing Reason = "committing" // the outcome of its call, or of the chat's last
	Behind     Reason = "behind"
	Batched    Reason = "batched" // with the event that it is behind
	Backoff    Reason = "backoff"
	ToldToWait Reason = "told to wait"
	Hold       Reason = "hold"
	Outage     Reason = "outage"
	Settling   Reason = "settling"
	Gap        Reason = "gap"
	Rate       Reason = "rate"
	NoFreeSlot Reason = "no free slot"
	Loading    Reason = "loading" // the backlog, after a start
	Unknown    Reason = "unknown" // it has only just joined or left the queue
)

// The reasons that a dispatcher adds.
const (
	NotReady   Reason = "not ready"
	Paused     Reason = "paused"
	Parked     Reason = "parked" // its upstream is not in the config, or Caddy is stopping
	NotLeading Reason = "not leading"
)

// Explanation is why a pending event has not been delivered.
type Explanation struct {
	Reason Reason `json:"reason"`
	// Behind is the event that this one waits for.
	Behind uint64 `json:"behind,omitempty"`
	// Until is the end of the wait, if that is known. Another wait may follow it.
	Until time.Time `json:"until,omitzero"`
	Batch uint64    `json:"batch,omitempty,string"`
}

// Explain says what an event is waiting for.
func (s *Scheduler) Explain(now time.Time, seq uint64, key event.Lane) Explanation {
	s.advance(now)
	var e Explanation
	t := s.troubles.entries[seq]
	if t != nil && s.policy.Batch > 0 {
		e.Batch = t.Batch
	}
	switch l := s.laneOf(seq, key); {
	case l != nil && l.inTurn(seq) && l.place == inCall:
		e.Reason = InCall
	case l != nil && l.inTurn(seq):
		e.Reason = Committing
	case s.awaitsBacklog():
		e.Reason = Loading
	case l == nil || !l.has(seq):
		e.Reason = Unknown
	case l.place == settling:
		e.Reason, e.Until = Settling, s.settles(l)
	case l.turn != seq && s.batchedWithFirst(l, seq):
		e.Reason, e.Behind = Batched, l.turn
	case l.turn != seq:
		e.Reason, e.Behind = Behind, l.turn
	default:
		e.Reason, e.Until = s.longestWait(now, l)
	}
	return e
}

// longestWait is what holds up a lane's first event.
func (s *Scheduler) longestWait(now time.Time, l *lane) (Reason, time.Time) {
	reason, until := s.upstreamWait(now, l.place == untried || l.place == inGap)
	consider := func(r Reason, at time.Time) {
		if at.After(now) && at.After(until) {
			reason, until = r, at
		}
	}
	if t := s.tried(l.turn); t != nil && t.due.Equal(t.NotBefore) {
		consider(ToldToWait, t.due)
	} else if t != nil {
		consider(Backoff, t.due)
	}
	consider(Gap, s.gapEnds(l))
	return reason, until
}

// upstreamWait is what holds up every event that is untried, or every event that is not.
func (s *Scheduler) upstreamWait(now time.Time, untried bool) (Reason, time.Time) {
	switch o := s.app.outage; {
	case s.app.pausedUntil.After(now):
		return s.app.pausedFor, s.app.pausedUntil
	case o != nil && untried && o.nextUntried.After(now):
		return Outage, o.nextUntried
	case o != nil && !untried && o.nextProbe.After(now):
		return Outage, o.nextProbe
	case o != nil:
		return Outage, time.Time{}
	case s.rateOpens().After(now):
		return Rate, s.rateOpens()
	}
	return NoFreeSlot, time.Time{}
}

// Summary is the state of a queue as a whole.
type Summary struct {
	// InFlight counts calls, and Settling chats.
	InFlight int `json:"in_flight"`
	Settling int `json:"settling"`
	// OutageSince is set from the log's "outage began" until its "outage ended".
	OutageSince time.Time `json:"outage_since,omitzero"`
	// WaitingUntil is the end of a hold, or of a wait that the app has asked of every chat.
	WaitingUntil time.Time `json:"waiting_until,omitzero"`
}

// Summarize is quick, whatever the backlog.
func (s *Scheduler) Summarize(now time.Time) Summary {
	s.advance(now)
	summary := Summary{InFlight: s.calls, Settling: len(s.timed[settling]), OutageSince: s.app.reportedSince}
	if s.app.pausedUntil.After(now) {
		summary.WaitingUntil = s.app.pausedUntil
	}
	return summary
}
