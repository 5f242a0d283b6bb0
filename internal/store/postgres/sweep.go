package postgres

import (
	"context"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// step is how many rows a sweep, a change or an import takes under the write lock at a time.
const step = 500

// stepTimeout is generous, since a step may have to remove large bodies.
const stepTimeout = time.Minute

// Sweep implements [store.Store]. An inbox that only other nodes have in their config is left to them, since they know
// its retention. Keys are kept for the longest Remember of any inbox.
func (s *Store) Sweep(ctx context.Context, retention func(inbox string) store.Retention) error {
	queues, err := s.queues(ctx)
	if err != nil {
		return err
	}
	ours, theirs, seen := map[string]bool{}, map[string]bool{}, s.cluster.Load()
	for id, queue := range queues {
		ours[queue.Inbox] = ours[queue.Inbox] || s.termOf(id) != nil
		theirs[queue.Inbox] = theirs[queue.Inbox] || seen.wantedElsewhere(s.node, id)
	}

	now := toNanos(time.Now())
	var ids, remembers []int64
	for id, queue := range queues {
		if theirs[queue.Inbox] && !ours[queue.Inbox] {
			continue
		}
		r := retention(queue.Inbox)
		ids, remembers = append(ids, id), append(remembers, int64(r.Remember))
		if err := s.inSteps(ctx, "CALL webhook_inbox.expire_entries($1, $2, $3)", id, now-int64(r.Retain), step); err != nil {
			return err
		}
	}
	return s.inSteps(ctx, "CALL webhook_inbox.expire_keys($1, $2, $3, $4)", ids, remembers, now, step)
}

// inSteps repeats a call until it removes less than a full step.
func (s *Store) inSteps(ctx context.Context, sql string, args ...any) error {
	for removed := step; removed == step; {
		if err := s.call(ctx, stepTimeout, sql, args, &removed); err != nil {
			return err
		}
	}
	return nil
}

// queues returns every queue that the database has ever had, by id.
func (s *Store) queues(ctx context.Context) (map[int64]event.Queue, error) {
	queues := map[int64]event.Queue{}
	var id int64
	var inbox, upstream []byte
	err := s.each(ctx, callTimeout, "SELECT id, inbox, upstream FROM webhook_inbox.queues", nil, []any{&id, &inbox, &upstream}, func() error {
		queues[id] = event.Queue{Inbox: string(inbox), Upstream: string(upstream)}
		return nil
	})
	return queues, err
}
