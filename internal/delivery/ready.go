package delivery

import (
	"context"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/schedule"
)

// readyRetry is the wait after the app has said that it is not ready.
const readyRetry = time.Second

// readiness is what is known through Config.Ready. The zero value knows nothing, and so lets nothing be sent.
type readiness struct {
	ready bool
	// refused is set if the last look failed.
	refused bool
	looking bool
	// outdated is set by a failure during a look, whose answer may be the older of the two.
	outdated bool
	next     time.Time
}

func (r *readiness) doubt() { r.ready, r.outdated = false, true }

// unready reports whether the app must be asked before anything is sent. It needs mu and a config.
func (d *Dispatcher) unready() bool { return d.config.Ready != nil && !d.readiness.ready }

// lookWhenDue asks the app only when an event is about to go, since an earlier answer could be stale by then. It
// returns when to come back, or zero. It needs mu.
func (d *Dispatcher) lookWhenDue(now time.Time) time.Time {
	r := &d.readiness
	switch {
	case r.looking:
	case now.Before(r.next):
		return r.next
	case d.schedule.Due(now):
		r.looking, r.outdated = true, false
		t, ready := d.tenure, d.config.Ready
		t.busy.Add(1)
		d.workers.Go(func() { d.look(t, ready) })
	default:
		if at, ok := d.schedule.Wake(); ok {
			return at
		}
	}
	return time.Time{}
}

func (d *Dispatcher) look(t *tenure, ready func(context.Context) error) {
	defer t.busy.Done()
	err := ready(t.starting)
	d.mu.Lock()
	defer d.mu.Unlock()
	now, r := time.Now(), &d.readiness
	r.looking, r.refused, r.ready = false, err != nil, err == nil && !r.outdated
	if err != nil && t.starting.Err() == nil {
		r.next, d.lastError = now.Add(readyRetry), err.Error()
		news := d.schedule.NotReady(now)
		answer := &Answer{}
		answer.Attempt.Detail = d.lastError
		d.logOutage(&schedule.Verdict{Outage: news}, answer)
		d.observe(Observation{Outage: news})
		d.dismissWaiters()
	}
	d.dispatch(now)
}
