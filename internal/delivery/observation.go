package delivery

import (
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/schedule"
)

// Observation is what metrics and alerts are told of a job that has ended, a late reply or an outage. A batch is one
// job, and has the wait of its first event.
type Observation struct {
	Queue event.Queue
	// Result is how the call went: delivered, failed, unreachable, timeout or busy. It is empty if there was no call.
	Result string
	// Took is the call's duration, and Waited the time from the event's arrival to its delivery.
	Took, Waited time.Duration
	Died         int
	LateReply    bool
	Outage       schedule.OutageNews
}

var resultWords = [...]string{
	schedule.Delivered: "delivered", schedule.Failed: "failed", schedule.Crashed: "failed",
	schedule.TimedOut: "timeout", schedule.Busy: "busy", schedule.Unreachable: "unreachable",
}

func observationOf(now time.Time, job *schedule.Job, r *report, v *schedule.Verdict) Observation {
	o := Observation{Outage: v.Outage}
	if v.State == event.Dead {
		o.Died = 1
	}
	if r.answer != nil {
		o.Result, o.Took = resultWords[r.Kind], r.answer.Attempt.Took
	}
	if r.Kind == schedule.Delivered {
		// A replayed event has waited only since its replay.
		o.Waited = max(min(now.Sub(r.receivedAt), now.Sub(job.Since)), 0)
	}
	return o
}

// observe needs mu.
func (d *Dispatcher) observe(o Observation) {
	if d.shared.Observe != nil && o != (Observation{}) {
		o.Queue = d.queue
		d.shared.Observe(o)
	}
}
