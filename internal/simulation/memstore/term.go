package memstore

import (
	"context"
	"sync"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// Linger is how long an outcome waits for its commit unless it is flushed.
const Linger = 5 * time.Millisecond

type term struct {
	store        *Store
	feed         func([]store.Waiting)
	lost, loaded chan struct{}
	// fed is the number of the last event that the feed has passed. It is guarded by the store's mu.
	fed int

	mu      sync.Mutex
	commits []func()
}

// Lead takes any queue for the store's only one.
func (s *Store) Lead(_ context.Context, _ event.Queue, feed func([]store.Waiting)) (store.Term, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.faults.Lead != nil {
		return nil, s.faults.Lead
	}
	s.term = &term{store: s, feed: feed, lost: make(chan struct{}), loaded: make(chan struct{})}
	if s.paused {
		feed([]store.Waiting{{News: store.Paused}})
	}
	s.term.feedBacklog()
	return s.term, nil
}

func (t *term) feedBacklog() {
	s := t.store
	if t.feedMore(s.FeedStep); t.fed == len(s.records) {
		close(t.loaded)
		return
	}
	time.AfterFunc(time.Millisecond, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.term == t {
			t.feedBacklog()
		}
	})
}

// feedMore feeds so many pending events, or all if most is 0.
func (t *term) feedMore(most int) {
	var pending []store.Waiting
	for records := t.store.records; t.fed < len(records) && (most == 0 || len(pending) < most); t.fed++ {
		if r := &records[t.fed]; r.pending() {
			pending = append(pending, r.waiting(store.Joined))
		}
	}
	t.feed(pending)
}

func (r *Record) pending() bool { return r.State == event.Pending && !r.Discarded }

func (r *Record) waiting(news store.News) store.Waiting {
	ev := r.Event
	return store.Waiting{
		Seq: ev.Seq, Lane: event.LaneOf(ev.Chat), Receipt: ev.Receipt, Since: r.Since, Progress: r.Progress,
		Time: ev.Time, Size: len(ev.Request.Body), News: news,
	}
}

func (t *term) caughtUp() bool {
	select {
	case <-t.loaded:
		return true
	default:
		return false
	}
}

func (t *term) Record(outcome store.Outcome, done func(error)) {
	t.RecordAll([]store.Outcome{outcome}, done)
}

func (t *term) RecordAll(outcomes []store.Outcome, done func(error)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.commits = append(t.commits, func() { done(t.apply(outcomes)) }); len(t.commits) == 1 {
		time.AfterFunc(Linger, t.commit)
	}
}

func (t *term) Flush()                    { go t.commit() }
func (t *term) Lost() <-chan struct{}     { return t.lost }
func (t *term) CaughtUp() <-chan struct{} { return t.loaded }

func (t *term) Release() {
	t.commit()
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	if t.store.term == t {
		t.store.term = nil
	}
}

func (t *term) commit() {
	t.mu.Lock()
	commits := t.commits
	t.commits = nil
	t.mu.Unlock()
	for _, commit := range commits {
		commit()
	}
}

func (t *term) apply(outcomes []store.Outcome) error {
	s := t.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.term != t {
		return store.ErrUnavailable
	}
	if s.faults.Record != nil {
		return s.faults.Record
	}
	for _, outcome := range outcomes {
		r := &s.records[outcome.Seq-1]
		if !r.pending() {
			continue
		}
		r.State, r.Progress, r.Reason = outcome.State, outcome.Progress, outcome.Reason
		if outcome.Attempt != nil {
			r.Attempts = append(r.Attempts, *outcome.Attempt)
		}
	}
	return nil
}
