package delivery

import (
	"context"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
)

// Waiter is AwaitReply in the form that package engine calls.
type Waiter struct{ dispatcher *Dispatcher }

// ExpectReply returns a Waiter.
func (d *Dispatcher) ExpectReply(*event.Event) *Waiter { return &Waiter{d} }

// Wait is AwaitReply with a timeout.
func (w *Waiter) Wait(ctx context.Context, seq uint64, timeout time.Duration) *Reply {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return w.dispatcher.AwaitReply(ctx, seq)
}

// Cancel has nothing to undo.
func (w *Waiter) Cancel() {}
