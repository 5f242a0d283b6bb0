package engine

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// DefaultRetention also applies to what is left of an inbox that is no longer configured.
var DefaultRetention = store.Retention{Retain: 72 * time.Hour, Remember: 14 * 24 * time.Hour}

const (
	shortestSweepInterval = 100 * time.Millisecond
	longestSweepInterval  = time.Minute
)

// keepHouse sweeps after each reload and then at intervals, and reports the events that a reload left behind.
func (e *Engine) keepHouse(ctx context.Context) {
	var due <-chan time.Time
	reported := true
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.reconfigured:
			reported = false
		case <-due:
		}
		e.mu.Lock()
		config := e.config
		e.mu.Unlock()
		if len(config.Retention) == 0 {
			// The store has left the config, and with it the retention that its owner chose.
			due = nil
			continue
		}

		reported = reported || e.reportStranded(ctx, config)
		err := e.Store.Sweep(ctx, config.retentionOf)
		// A broken store speaks for itself.
		if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrUnavailable) {
			e.shared.Log.Error("old events could not be removed; the next sweep will try again", zap.Error(err))
		}
		due = time.After(config.sweepInterval())
	}
}

func (c Config) retentionOf(inbox string) store.Retention {
	if retention, ok := c.Retention[inbox]; ok {
		return retention
	}
	return DefaultRetention
}

func (c Config) sweepInterval() time.Duration {
	interval := longestSweepInterval
	for _, retention := range c.Retention {
		interval = min(interval, retention.Retain/4)
	}
	return max(interval, shortestSweepInterval)
}

// reportStranded logs each backlog that no upstream will take. It returns false if the store could not be asked.
func (e *Engine) reportStranded(ctx context.Context, config Config) bool {
	stats, err := e.Store.Stats(ctx)
	for _, queue := range stats.Queues {
		if pending := queue.Counts[event.Pending]; pending > 0 && config.Queues[queue.Queue] == nil {
			e.shared.Log.Warn("events wait for an inbox or upstream that is not in the config; they are kept, and go out when it is back under the same name",
				zap.String("inbox", queue.Queue.Inbox), zap.String("upstream", queue.Queue.Upstream), zap.Int("pending", pending))
		}
	}
	return err == nil
}
