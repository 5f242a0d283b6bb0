package delivery

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/schedule"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// lead holds one term after another.
func (d *Dispatcher) lead() {
	for failing := false; ; {
		ctx, cancel := d.awaitWork()
		if d.leading.Err() != nil {
			cancel()
			return
		}
		term, err := d.store.Lead(ctx, d.queue, d.feed)
		parked := ctx.Err() != nil
		cancel()
		switch {
		case err == nil:
			d.serve(term)
			d.leave(term)
		case errors.Is(err, store.ErrClosed):
			return
		case !failing && !parked:
			d.log.Error("can't read the queue from the store; trying again each second", zap.Error(err))
		}
		d.startOver()
		if failing = err != nil && !parked; failing {
			sleep(d.leading, storeRetry)
		}
	}
}

// awaitWork waits until there is a use for a term. In a cluster, the context ends if the queue is parked again.
func (d *Dispatcher) awaitWork() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(d.leading)
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.config == nil && d.schedule.Idle() && ctx.Err() == nil {
		d.mu.Unlock()
		select {
		case <-d.nudged:
		case <-ctx.Done():
		}
		d.mu.Lock()
	}
	if d.clustered {
		d.stopAsking = cancel
	}
	return ctx, cancel
}

// serve answers the alarm until the term is lost, or is to be given up.
func (d *Dispatcher) serve(term store.Term) {
	var wanted <-chan struct{}
	lease, _ := term.(store.Lease)
	if lease != nil {
		wanted = lease.Wanted()
	}
	caughtUp := term.CaughtUp()
	d.mu.Lock()
	d.term, d.lease, d.recommitAt = term, lease, time.Time{}
	if lease != nil {
		d.schedule.Ramp(time.Now())
	}
	d.mu.Unlock()
	for {
		d.mu.Lock()
		now := time.Now()
		if d.handsOver(now) {
			d.term = nil
			d.mu.Unlock()
			return
		}
		again := d.dueAgain(now)
		d.alarmAt = time.Time{}
		d.dispatch(now)
		d.mu.Unlock()

		for _, c := range again {
			c.record(term)
		}
		if len(again) > 0 {
			term.Flush()
		}
		select {
		case <-d.alarm.C:
		case <-d.nudged:
		case <-caughtUp:
			caughtUp = nil
			d.mu.Lock()
			d.schedule.Loaded()
			d.mu.Unlock()
		case <-wanted:
			d.makeWay()
		case <-term.Lost():
			return
		case <-d.leading.Done():
			return
		}
	}
}

// leave releases a term. A lease's calls are over by then, since another node may begin at once.
func (d *Dispatcher) leave(term store.Term) {
	d.mu.Lock()
	d.term = nil
	tenure, leased := d.tenure, d.lease != nil
	d.mu.Unlock()
	if leased {
		tenure.end()
	}
	term.Release()
}

// startOver prepares for the next term's feed. Where no other node can have led meanwhile, calls and outcomes carry
// over, so that a lost term repeats nothing.
func (d *Dispatcher) startOver() {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	d.paused = false
	if d.lease == nil {
		d.schedule.Forget()
		return
	}
	if !d.schedule.Summarize(now).OutageSince.IsZero() {
		d.observe(Observation{Outage: schedule.OutageEnded}) // it is the next leader's to tell of
	}
	d.dismissWaiters()
	d.lease, d.uncommitted, d.makingWayUntil, d.lastError = nil, nil, time.Time{}, ""
	d.beginTenure(now)
	d.noteIdle()
}

func (d *Dispatcher) feed(events []store.Waiting) {
	d.mu.Lock()
	now, flush := time.Now(), false
	for _, w := range events {
		switch w.News {
		case store.Joined:
			flush = d.schedule.Add(now, w) || flush
		case store.Left:
			d.schedule.Remove(w.Seq, w.Lane)
			d.dismissWaiter(w.Seq)
		case store.DueNow:
			d.schedule.Hurry(now, w.Seq, w.Lane)
			d.readiness.next = now
		case store.Paused:
			d.paused = true
			d.dismissWaiters()
		case store.Resumed:
			d.paused = false
		}
	}
	d.dispatch(now)
	term := d.term
	d.mu.Unlock()
	if flush && term != nil {
		term.Flush()
	}
}
