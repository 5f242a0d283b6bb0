package delivery

import (
	"context"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/schedule"
)

// Waiter is a provider's request that is held for the app's reply.
type Waiter struct {
	dispatcher *Dispatcher
	likeness   likeness
	// settled is closed when the waiter has named its event, or has given up.
	settled chan struct{}
	reply   chan *Reply
}

// likeness is what can be known of an event before it has a number. Several events may share one.
type likeness struct{ id, chat string }

func likenessOf(ev *event.Event) likeness { return likeness{ev.ID, ev.Chat} }

// waiters is guarded by the dispatcher's mu.
type waiters struct {
	// unsettled ones are still in Append. Their event may be delivered before that returns.
	unsettled map[*Waiter]struct{}
	bySeq     map[uint64]*Waiter
}

// dismiss lets the providers go without a reply.
func (ws *waiters) dismiss() {
	for _, w := range ws.bySeq {
		w.reply <- nil
	}
	clear(ws.bySeq)
}

// ExpectReply is called before the event is appended. Wait or Cancel must follow as soon as Append returns.
func (d *Dispatcher) ExpectReply(ev *event.Event) *Waiter {
	w := &Waiter{dispatcher: d, likeness: likenessOf(ev), settled: make(chan struct{}), reply: make(chan *Reply, 1)}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.waiters.unsettled[w] = struct{}{}
	return w
}

// Wait returns the app's reply to the event. It returns nil when the time is up or ctx ends, when the event's call
// fails, and when the upstream is not healthy.
func (w *Waiter) Wait(ctx context.Context, seq uint64, timeout time.Duration) *Reply {
	d := w.dispatcher
	d.mu.Lock()
	wait := d.healthy(time.Now()) && d.waiters.bySeq[seq] == nil
	if wait {
		d.waiters.bySeq[seq] = w
	}
	w.settle()
	d.mu.Unlock()
	if !wait {
		return nil
	}

	select {
	case reply := <-w.reply:
		return reply
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.waiters.bySeq[seq] != w {
		return <-w.reply // it came at the last moment
	}
	delete(d.waiters.bySeq, seq)
	return nil
}

// Cancel gives up before Wait. After Wait it does nothing.
func (w *Waiter) Cancel() {
	w.dispatcher.mu.Lock()
	defer w.dispatcher.mu.Unlock()
	w.settle()
}

func (w *Waiter) settle() {
	unsettled := w.dispatcher.waiters.unsettled
	if _, ok := unsettled[w]; ok {
		delete(unsettled, w)
		close(w.settled)
	}
}

// LateReplies counts the replies that came when the provider was no longer waiting.
func (d *Dispatcher) LateReplies() uint64 { return d.lateReplies.Load() }

// passBack gives the answer to the provider that waits for it, or else marks a reply as late.
func (d *Dispatcher) passBack(job schedule.Job, like likeness, answer *Answer) {
	w := d.claimWaiter(job.Seq, like)
	switch {
	case w != nil:
		w.reply <- answer.Reply
	case answer.Reply != nil && len(answer.Reply.Body) > 0:
		answer.Attempt.LateReply = true
		d.lateReplies.Add(1)
		d.log.Warn("the app's reply came when the provider was no longer waiting, and was not passed back", d.id(job))
	}
}

// claimWaiter removes and returns an event's waiter, once those that might turn out to be it have settled.
func (d *Dispatcher) claimWaiter(seq uint64, like likeness) *Waiter {
	d.mu.Lock()
	defer d.mu.Unlock()
	var candidates []*Waiter
	for w := range d.waiters.unsettled {
		if w.likeness == like {
			candidates = append(candidates, w)
		}
	}
	for _, w := range candidates {
		if d.waiters.bySeq[seq] != nil {
			break
		}
		d.mu.Unlock()
		select {
		case <-w.settled:
		case <-d.calling.Done():
		}
		d.mu.Lock()
	}
	w := d.waiters.bySeq[seq]
	delete(d.waiters.bySeq, seq)
	return w
}
