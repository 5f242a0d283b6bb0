package bolt

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

var errTermEnded = errors.New("the term has ended")

// term implements [store.Term]. The file's lock keeps other processes out, so leading is only a matter of taking
// turns within this one.
type term struct {
	store *Store
	queue event.Queue

	// feeding is held during each call of feed.
	feeding  sync.Mutex
	feed     func([]store.Waiting)
	released chan struct{}
	ended    chan struct{}
	// loaded is closed when the term first catches up.
	loaded chan struct{}

	// These belong to the writer. Every pending event up to fed has been fed. A term that has caught up gets new
	// events straight from their commit; until then it finds them in the file.
	fed      uint64
	caughtUp bool
	fresh    []store.Waiting
	// paused is what the feed last said.
	paused bool
}

// Lead implements [store.Store]. It waits while the store is unavailable or the queue has another leader.
func (s *Store) Lead(ctx context.Context, queue event.Queue, feed func([]store.Waiting)) (store.Term, error) {
	t := &term{
		store: s, queue: queue, feed: feed, released: make(chan struct{}), ended: make(chan struct{}), loaded: make(chan struct{}),
	}
	for ctx.Err() == nil {
		var changed, released <-chan struct{}
		err := s.do(func(w *writer) error {
			switch other := w.terms[queue]; {
			case w.file == nil:
				changed = s.state.Load().changed
			case other != nil && !isClosed(other.released):
				changed, released = other.ended, other.released
			case other != nil:
				// The next round comes after a commit of the last outcomes that the other recorded.
				delete(w.terms, queue)
				changed = other.released
			default:
				w.terms[queue], w.behind = t, append(w.behind, t)
				s.leaders.Store(queue, t)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if changed == nil {
			return t, nil
		}
		select {
		case <-changed:
		case <-released:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (t *term) Record(outcome store.Outcome, done func(error)) { t.record(outcome, nil, done) }

func (t *term) RecordAll(outcomes []store.Outcome, done func(error)) {
	if len(outcomes) == 0 {
		go done(nil)
		return
	}
	t.record(outcomes[0], outcomes[1:], done)
}

func (t *term) record(first store.Outcome, rest []store.Outcome, done func(error)) {
	invalid := func(outcome store.Outcome) bool { return outcome.State > event.Dead }
	var err error
	switch {
	case invalid(first) || slices.ContainsFunc(rest, invalid):
		err = errors.New("an outcome must be pending, delivered or dead")
	case isClosed(t.released):
		err = errTermEnded
	case t.store.mailbox.post(func(m *mail) { m.outcomes = append(m.outcomes, outcomeOp{t, first, rest, done}) }):
		return
	default:
		err = store.ErrClosed
	}
	go done(err)
}

func (t *term) Flush() {
	t.store.mailbox.post(func(m *mail) { m.flush = len(m.outcomes) > 0 })
}

func (t *term) CaughtUp() <-chan struct{} { return t.loaded }

func (t *term) Lost() <-chan struct{} { return t.ended }

func (t *term) lost() bool { return isClosed(t.ended) }

func (t *term) Release() {
	t.feeding.Lock()
	defer t.feeding.Unlock()
	if t.feed != nil {
		t.feed = nil
		close(t.released)
	}
}

func (t *term) send(waiting []store.Waiting) {
	t.feeding.Lock()
	defer t.feeding.Unlock()
	if t.feed != nil && len(waiting) > 0 {
		t.fed = max(t.fed, waiting[len(waiting)-1].Seq)
		t.feed(waiting)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// gatherNew adds the events that have just been committed to their terms' fresh ones, and returns those terms.
func (w *writer) gatherNew(appends []*appendOp) (terms []*term) {
	for _, op := range appends {
		for i := range op.items {
			it := &op.items[i]
			if op.refusal != nil || it.repeat {
				continue
			}
			for i, upstream := range it.upstreams {
				t := w.terms[event.Queue{Inbox: it.inbox, Upstream: upstream}]
				if t == nil || !t.caughtUp || slices.Contains(it.upstreams[:i], upstream) {
					continue
				}
				if len(t.fresh) == 0 {
					terms = append(terms, t)
				}
				t.fresh = append(t.fresh, it.entry.waiting(it.seq))
			}
		}
	}
	return terms
}

// feedChanges announces what an operator has done to a queue, in order of seq. A term that is still loading its
// backlog will find the later events as they now are.
func (w *writer) feedChanges(queue event.Queue, news []store.Waiting) {
	if t := w.terms[queue]; t != nil {
		t.send(slices.DeleteFunc(news, func(n store.Waiting) bool { return !t.caughtUp && n.Seq > t.fed }))
	}
}

// feedPause tells a term if its queue has been paused or resumed.
func (w *writer) feedPause(t *term) {
	paused := !w.pauses.since(t.queue.Inbox).IsZero()
	if paused == t.paused {
		return
	}
	news := store.Resumed
	if t.paused = paused; paused {
		news = store.Paused
	}
	t.send([]store.Waiting{{News: news}})
}

func (w *writer) loadingBacklog() bool { return len(w.behind) > 0 }

// feedBacklogs feeds one step's worth of events to the terms that have not caught up, in turn.
func (w *writer) feedBacklogs() {
	if w.file == nil || !w.loadingBacklog() {
		return
	}
	t := w.behind[0]
	w.behind = w.behind[1:]
	w.feedPause(t)
	var waiting []store.Waiting
	if id, ok := w.catalog.ids[t.queue]; ok && !isClosed(t.released) {
		waiting = slices.Grow(w.waiting[:0], min(w.catalog.queues[id].counts[event.Pending], w.sizes.backlogStep))
		err := w.file.view(func(v *view) error {
			return v.scan(bucketID(event.Pending), numberKey(id), t.fed+1, func(seq uint64, _, value []byte) bool {
				e, damage := v.entry(seq, value)
				w.noteDamage(damage)
				waiting = append(waiting, e.waiting(seq))
				return len(waiting) < w.sizes.backlogStep
			})
		})
		if w.file.broken.Load() {
			_ = w.fail(err)
			return
		}
		w.noteDamage(err)
	}
	t.send(waiting)
	if t.caughtUp = len(waiting) < w.sizes.backlogStep; t.caughtUp {
		if w.waiting = nil; !isClosed(t.loaded) {
			close(t.loaded)
		}
	} else {
		w.waiting, w.behind = waiting, append(w.behind, t)
	}
}

// rewindTerms makes every term look in the file for what it has not been fed.
func (w *writer) rewindTerms() {
	w.behind = nil
	for _, t := range w.terms {
		t.caughtUp = false
		w.behind = append(w.behind, t)
	}
}

func (w *writer) endTerms() {
	for _, t := range w.terms {
		close(t.ended)
	}
	clear(w.terms)
	w.behind = nil
}
