package memstore

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// Change heeds only the filter's Seqs. With one queue, to move an event is to discard it.
func (s *Store) Change(_ context.Context, filter store.Filter, change store.Change) (changed int, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var news []store.Waiting
	for _, seq := range filter.Seqs {
		r := &s.records[seq-1]
		was, what := r.pending(), store.Left
		switch action := change.Action; {
		case r.Discarded:
			continue
		case action == store.Discard || action == store.Move:
			r.Discarded = true
		case action == store.Skip && was:
			r.State, r.Reason = event.Dead, "skipped"
		case action == store.Retry && was:
			r.Progress.NotBefore, what = time.Time{}, store.DueNow
		case action == store.Replay && !was:
			r.State, r.Progress, r.Reason, r.Since, what = event.Pending, event.Progress{Calls: r.Progress.Calls}, "", time.Now(), store.Joined
		default:
			continue
		}
		changed++
		if t := s.term; t != nil && int(seq) <= t.fed && (was || r.pending()) {
			news = append(news, r.waiting(what))
		}
	}
	if len(news) > 0 {
		s.term.feed(news)
	}
	return changed, nil
}

// SetPaused takes any inbox for the store's only one.
func (s *Store) SetPaused(_ context.Context, _ string, paused bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	news := store.Resumed
	if s.paused = paused; paused {
		news = store.Paused
	}
	if s.term != nil {
		s.term.feed([]store.Waiting{{News: news}})
	}
	return nil
}

// Search is not supported: use Records.
func (s *Store) Search(context.Context, store.Query, func(store.Entry) bool) error {
	return errors.ErrUnsupported
}

// Compact is not supported.
func (s *Store) Compact(context.Context) error { return errors.ErrUnsupported }

// Backup is not supported: use Snapshot.
func (s *Store) Backup(context.Context, io.Writer) error { return errors.ErrUnsupported }
