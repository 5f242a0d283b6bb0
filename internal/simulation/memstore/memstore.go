// Package memstore is a store for tests that need more events than a disk allows, or a fault at an exact moment.
package memstore

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// Linger is how long an outcome waits for its commit unless it is flushed.
const Linger = 5 * time.Millisecond

// Store keeps the events of one queue in memory, and never removes any. The zero value is empty.
type Store struct {
	mu      sync.Mutex
	records []Record // by Seq-1
	keys    map[string]uint64
	term    *term
	faults  Faults
}

// Record is all that is known of an event.
type Record struct {
	Event    *event.Event
	State    event.State
	Progress event.Progress
	Attempts []event.Attempt
	Reason   string
}

// Faults are the errors that a store gives, each until it is set to nil.
type Faults struct {
	Append, Lead, Read, Record error
	// Damaged is an event that can't be read.
	Damaged uint64
}

// Break replaces the store's faults.
func (s *Store) Break(faults Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = faults
}

// EndTerm takes the queue away from its leader.
func (s *Store) EndTerm() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.term != nil {
		close(s.term.lost)
		s.term = nil
	}
}

// Snapshot returns what a crash at this moment would leave.
func (s *Store) Snapshot() *Store {
	left := &Store{records: s.Records(), keys: map[string]uint64{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, seq := range s.keys {
		if seq <= uint64(len(left.records)) {
			left.keys[key] = seq
		}
	}
	return left
}

// Records returns every event, in the order accepted.
func (s *Store) Records() []Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.records)
}

// Record returns one event.
func (s *Store) Record(seq uint64) Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.records[seq-1]
}

// ID is the same for every Store.
func (s *Store) ID() string { return "mem" }

// Append commits at once.
func (s *Store) Append(_ context.Context, arrivals []store.Arrival) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.faults.Append != nil {
		return s.faults.Append
	}
	if s.keys == nil {
		s.keys = map[string]uint64{}
	}
	first := len(s.records)
	for i := range arrivals {
		a := &arrivals[i]
		if a.Event.Seq, a.Repeat = s.keys[a.Key]; a.Repeat {
			continue
		}
		a.Event.Seq = uint64(len(s.records)) + 1
		s.records = append(s.records, Record{Event: clone(a.Event)})
		if a.Key != "" {
			s.keys[a.Key] = a.Event.Seq
		}
	}
	if s.term != nil {
		s.term.feed(waiting(s.records[first:]))
	}
	return nil
}

// Lead takes any queue for the store's only one.
func (s *Store) Lead(_ context.Context, _ event.Queue, feed func([]store.Waiting)) (store.Term, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.faults.Lead != nil {
		return nil, s.faults.Lead
	}
	s.term = &term{store: s, feed: feed, lost: make(chan struct{})}
	feed(waiting(s.records))
	return s.term, nil
}

// Read returns a copy.
func (s *Store) Read(_ context.Context, seq uint64, maxBody int) (*event.Event, int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.faults.Read != nil {
		return nil, 0, s.faults.Read
	}
	if s.faults.Damaged == seq {
		return nil, 0, store.ErrDamaged
	}
	ev := clone(s.records[seq-1].Event)
	size := len(ev.Request.Body)
	if size > maxBody {
		ev.Request.Body = nil
	}
	return ev, size, nil
}

// Sweep removes nothing.
func (s *Store) Sweep(context.Context, func(string) store.Retention) error { return nil }

// Stats counts the events by state.
func (s *Store) Stats(context.Context) (store.Stats, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var queue store.QueueStats
	for i := range s.records {
		queue.Counts[s.records[i].State]++
	}
	return store.Stats{Queues: []store.QueueStats{queue}}, nil
}

// Close leaves the store fit to be used again.
func (s *Store) Close() error {
	s.EndTerm()
	return nil
}

func clone(ev *event.Event) *event.Event {
	c := *ev
	c.Request.Header, c.Request.Body = ev.Request.Header.Clone(), bytes.Clone(ev.Request.Body)
	return &c
}

func waiting(records []Record) (pending []store.Waiting) {
	for _, r := range records {
		if ev := r.Event; r.State == event.Pending {
			pending = append(pending, store.Waiting{
				Seq: ev.Seq, Lane: event.LaneOf(ev.Chat), Receipt: ev.Receipt, Since: ev.ReceivedAt, Progress: r.Progress,
			})
		}
	}
	return pending
}

type term struct {
	store *Store
	feed  func([]store.Waiting)
	lost  chan struct{}

	mu      sync.Mutex
	commits []func()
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

func (t *term) Flush()                { go t.commit() }
func (t *term) Lost() <-chan struct{} { return t.lost }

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
		r.State, r.Progress, r.Reason = outcome.State, outcome.Progress, outcome.Reason
		if outcome.Attempt != nil {
			r.Attempts = append(r.Attempts, *outcome.Attempt)
		}
	}
	return nil
}
