package engine

import (
	"context"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/delivery"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
)

// ExpectedReply is a provider's request that will be held for the app's reply.
type ExpectedReply struct {
	waiter *delivery.Waiter
}

// ExpectReply is called before the event is appended, and Wait or Cancel as soon as that is done. It returns nil
// if no reply can come.
func (e *Engine) ExpectReply(queue event.Queue, ev *event.Event) *ExpectedReply {
	dispatcher := e.Dispatcher(queue)
	if dispatcher == nil {
		return nil
	}
	return &ExpectedReply{waiter: dispatcher.ExpectReply(ev)}
}

// Wait returns the app's reply, or nil if there is none in time.
func (x *ExpectedReply) Wait(ctx context.Context, seq uint64, timeout time.Duration) *delivery.Reply {
	return x.waiter.Wait(ctx, seq, timeout)
}

// Cancel may be called on nil.
func (x *ExpectedReply) Cancel() {
	if x != nil {
		x.waiter.Cancel()
	}
}
