package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// conversation is what only some lanes have to remember.
type conversation struct {
	// ahead are the events whose order is fixed, MostSorted at most.
	ahead []item
	// firstHeard and lastHeard are the arrivals of the messages that have yet to settle. Without any, the first is zero.
	firstHeard, lastHeard time.Time
	// lastCall is when the last call ended.
	lastCall time.Time
	// more are the job's members after the first, and left those of all its members that an operator has taken out.
	more, left []uint64
}

func (l *lane) converse() *conversation {
	if l.talk == nil {
		l.talk = &conversation{}
	}
	return l.talk
}

// hear notes an arrival for Settle, and reports whether it makes the chat wait longer.
func (s *Scheduler) hear(now time.Time, l *lane, w *store.Waiting) bool {
	if l.key == event.NoLane {
		return false
	}
	if !w.Time.IsZero() {
		s.ownTimes.put(w.Seq, w.Time.UnixMicro())
	}
	if w.Receipt || s.troubles.entries[w.Seq] != nil {
		return false
	}
	at, talk, was := w.Since, l.converse(), s.settles(l)
	if at.After(now) { // by another node's clock, or before this one was set back
		at = now
	}
	if talk.firstHeard.IsZero() {
		talk.firstHeard, talk.lastHeard = at, at
	}
	talk.lastHeard = later(talk.lastHeard, at)
	settles := s.settles(l)
	return settles.After(was) && (settles.After(now) || l.place == settling)
}

// settles is when a chat's next event may go as far as Settle is concerned, or zero.
func (s *Scheduler) settles(l *lane) time.Time {
	talk := l.talk
	if s.policy.Settle == 0 || talk == nil || talk.firstHeard.IsZero() || len(talk.ahead) > 0 {
		return time.Time{}
	}
	quiet, limit := talk.lastHeard.Add(s.policy.Settle), talk.firstHeard.Add(longestSettle*s.policy.Settle)
	if limit.Before(quiet) {
		return limit
	}
	return quiet
}

// fixOrder decides, as a chat's turn comes, in what order its waiting events go. Later arrivals go after them.
func (s *Scheduler) fixOrder(l *lane) {
	if s.policy.Settle == 0 || l.key == event.NoLane || len(l.ahead()) > 0 {
		return
	}
	talk := l.converse()
	// A retry has not waited for the chat to settle, so it takes only its own batch along.
	retry := s.tried(l.first().seq) != nil
	for it := range l.items.all {
		if len(talk.ahead) == MostSorted || retry && len(talk.ahead) > 0 && !s.batchedWithFirst(l, it.seq) {
			break
		}
		talk.ahead = append(talk.ahead, it)
	}
	for _, it := range talk.ahead {
		l.items.remove(it.seq)
	}
	if len(l.items.first) == 0 {
		l.items, talk.firstHeard = backlog{}, time.Time{}
	}
	s.sortByOwnTime(talk.ahead, func(it item) bool { return s.troubles.entries[it.seq] == nil })
}

// sortByOwnTime sorts the events that may move among their places. Those without a time of their own stay.
func (s *Scheduler) sortByOwnTime(items []item, mayMove func(item) bool) {
	if len(items) < 2 {
		return
	}
	type timed struct {
		item
		at int64
	}
	var places []int
	var moving []timed
	for i, it := range items {
		if at, ok := s.ownTimes.entries[it.seq]; ok && mayMove(it) {
			places, moving = append(places, i), append(moving, timed{it, at})
		}
	}
	slices.SortFunc(moving, func(a, b timed) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.seq, b.seq)) })
	for i, place := range places {
		items[place] = moving[i].item
	}
}

// restoreClaims puts the events that had been given their turn before a restart back at the front of their chats.
func (s *Scheduler) restoreClaims() {
	if len(s.troubles.entries) == 0 {
		return
	}
	for _, l := range slices.Collect(s.allLanes) {
		if l.key == event.NoLane || len(l.ahead()) > 0 {
			continue
		}
		var claimed []item
		for it := range l.items.all {
			if t := s.troubles.entries[it.seq]; t != nil && t.hadTurn() && len(claimed) < MostSorted {
				claimed = append(claimed, it)
			}
		}
		if len(claimed) == 0 {
			continue
		}
		for _, it := range claimed {
			l.items.remove(it.seq)
		}
		s.sortByOwnTime(claimed, func(item) bool { return true })
		slices.SortStableFunc(claimed, func(a, b item) int { return cmp.Compare(s.precedence(a), s.precedence(b)) })
		l.converse().ahead = claimed
		s.requeue(l)
	}
}

func (t *trouble) hadTurn() bool { return t.Batch != 0 || t.Alone || !t.FailingSince.IsZero() }

// precedence puts a failing event before its trials, and keeps a batch's members together.
func (s *Scheduler) precedence(it item) int {
	switch t := s.troubles.entries[it.seq]; {
	case t.Batch != 0:
		return 0
	case !t.FailingSince.IsZero():
		return 1
	}
	return 2
}
