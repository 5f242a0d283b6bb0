package simulation

import (
	"slices"
	"testing/synctest"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/schedule"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// operate makes one change. The ledger hears of it first, since calls may begin before the store returns.
func (s *simulation) operate() {
	if s.book.paused || s.random.IntN(12) == 0 {
		s.setPaused(!s.book.paused)
		return
	}
	action := pick(s, store.Skip, store.Skip, store.Discard, store.Retry, store.Replay, store.Replay)
	candidates := s.book.numbers(action != store.Replay)
	if len(candidates) == 0 || !s.feedIsLive() {
		return
	}
	seq := pick(s, candidates...)
	inCall := s.explain(seq) == schedule.InCall
	if inCall {
		s.book.count("changes in a call")
	}
	s.change(seq, action)
	if inCall && action == store.Skip && pick(s, true, false) {
		s.change(seq, store.Replay)
	}
}

// feedIsLive is false between terms and while a backlog is fed, when a call in flight can't be told of a change.
func (s *simulation) feedIsLive() bool {
	term := s.node.term.Load()
	if term == nil || s.disk.refuses() || !s.node.engine.Dispatcher(queue).Status().Leading {
		return false
	}
	select {
	case <-(*term).CaughtUp():
		return true
	default:
		return false
	}
}

func (s *simulation) explain(seq uint64) schedule.Reason {
	unlock := s.book.lock()
	chat := s.book.bySeq[seq].chat
	unlock()
	return s.node.engine.Dispatcher(queue).Explain(seq, event.LaneOf(chat)).Reason
}

func (s *simulation) change(seq uint64, action store.Action) {
	if action == store.Replay && s.explain(seq) == schedule.Committing {
		return // the store would take that outcome for the replay's
	}
	s.book.changing(seq, action)
	n, err := s.node.store.Change(s.Context(), store.Filter{Seqs: []uint64{seq}}, store.Change{Action: action})
	synctest.Wait()
	s.book.changed(seq, action, n == 1, err)
}

func (s *simulation) setPaused(paused bool) {
	unlock := s.book.lock()
	s.book.write("operator: paused %v", paused)
	s.book.paused = paused
	unlock()
	if err := s.node.store.SetPaused(s.Context(), "", paused); err != nil {
		s.Error(err)
	}
	synctest.Wait()
}

// numbers returns the events that are pending, or else those that could be replayed.
func (l *ledger) numbers(pending bool) (seqs []uint64) {
	defer l.lock()()
	for seq, e := range l.bySeq {
		if e.state != discarded && (e.state == event.Pending) == pending {
			seqs = append(seqs, seq)
		}
	}
	slices.Sort(seqs)
	return seqs
}

var actionNames = map[store.Action]string{store.Replay: "replay", store.Retry: "retry", store.Skip: "skip", store.Discard: "discard"}

func (l *ledger) changing(seq uint64, action store.Action) {
	defer l.lock()()
	e := l.bySeq[seq]
	l.write("operator: %s %s", actionNames[action], e.id)
	l.tally["changes"]++
	switch action {
	case store.Retry:
		for _, other := range l.chats[e.chat] {
			other.heldUntil = time.Time{}
		}
	case store.Replay:
		*e = entry{webhook: e.webhook, acceptedAt: time.Now(), life: e.life + 1, state: e.state, standing: standing{replayed: true}}
		l.joined(e)
		for _, other := range l.chats[e.chat] {
			if other.receipt && l.config.policy.Settle == 0 {
				other.place = 0 // nothing in the store marks it as having had its turn
			}
		}
		e.state = event.Pending
	case store.Skip:
		e.state, e.life, e.lastWord = event.Dead, e.life+1, event.Pending
	default:
		e.state, e.life = discarded, e.life+1
	}
}

// changed allows for an outcome that was waiting for a commit, and got in before the change.
func (l *ledger) changed(seq uint64, action store.Action, done bool, err error) {
	defer l.lock()()
	switch e := l.bySeq[seq]; {
	case done:
	case err == nil && action == store.Skip && e.lastWord != event.Pending:
		e.state = e.lastWord
	case err != nil || action != store.Retry || e.state == event.Pending:
		l.breach("the store did not %s %s: %v", actionNames[action], e.id, err)
	}
}
