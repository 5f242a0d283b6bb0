package schedule

import (
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
)

func (s *Scheduler) register(l *lane) {
	if l.key != event.NoLane {
		s.lanes.put(l.key, l)
	} else if s.chatless != nil {
		s.chatless.put(l.turn, l)
	}
}

func (s *Scheduler) unregister(l *lane) {
	if l.key != event.NoLane {
		s.lanes.delete(l.key)
	} else if s.chatless != nil && s.chatless.entries[l.turn] == l {
		s.chatless.delete(l.turn)
	}
}

// allLanes yields those in a call or a commit first.
func (s *Scheduler) allLanes(yield func(*lane) bool) {
	for _, list := range []*laneList{&s.out, &s.untried} {
		for l := range list.all {
			if !yield(l) {
				return
			}
		}
	}
	for _, lanes := range s.timed {
		for _, b := range lanes {
			if !yield(b.lane) {
				return
			}
		}
	}
}

// enqueue puts a lane where its first event has to wait.
func (s *Scheduler) enqueue(l *lane) {
	var due time.Time
	switch gapEnds := s.gapEnds(l); {
	case !l.empty():
		l.turn = l.first().seq
		l.place, due = s.placeOf(l, gapEnds)
	case gapEnds.IsZero():
		s.unregister(l)
		return
	default:
		l.place, due = inGap, gapEnds
	}
	if l.place == untried {
		s.untried.pushBack(l)
	} else {
		s.timed[l.place].add(l, due)
	}
}

func (s *Scheduler) placeOf(l *lane, gapEnds time.Time) (place, time.Time) {
	switch t := s.tried(l.turn); {
	case t == nil:
		if settles := s.settles(l); settles.After(gapEnds) {
			return settling, settles
		}
		if !gapEnds.IsZero() {
			return inGap, gapEnds
		}
		return untried, time.Time{}
	case !s.policy.Strict && t.trial != 0 && l.has(t.trial):
		return forTrial, later(t.trialDue, gapEnds)
	case !s.policy.Strict && t.Used+1 >= s.policy.Attempts && t.Evidence+1 >= evidenceToDie:
		return forLastChance, later(t.due, gapEnds)
	default:
		return forRetry, later(t.due, gapEnds)
	}
}

// requeue follows a change to a lane that may have to wait elsewhere for it.
func (s *Scheduler) requeue(l *lane) {
	if l.place < inCall {
		s.dequeue(l)
		s.enqueue(l)
	}
}

func (s *Scheduler) dequeue(l *lane) {
	if l.place == untried {
		s.untried.remove(l)
	} else {
		s.timed[l.place].remove(l)
	}
}

func (s *Scheduler) rebook() {
	timed := s.timed
	s.timed = [len(s.timed)]timetable{}
	for _, lanes := range timed {
		for _, b := range lanes {
			s.enqueue(b.lane)
		}
	}
}
