package delivery

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/schedule"
)

func (d *Dispatcher) logOutage(v *schedule.Verdict, answer *Answer) {
	switch v.Outage {
	case schedule.OutageBegan:
		d.log.Error("outage began: the app is not taking events; they are kept until it does", cause(answer)...)
	case schedule.OutageEnded:
		d.log.Info("outage ended: the app is taking events again", zap.Duration("lasted", v.OutageLasted.Round(time.Millisecond)))
	}
}

func (d *Dispatcher) logEvent(job *schedule.Job, r *report, v *schedule.Verdict) {
	switch answer := r.answer; {
	case v.State == event.Dead:
		d.log.Error("event is dead: it is set aside, and its chat goes on",
			append(cause(answer), d.id(v.Seq), zap.String("reason", v.Reason), zap.Int("attempts", v.Progress.Calls))...)
	case v.Split:
		d.log.Warn("a batch keeps failing; its events will be tried one by one",
			append(cause(answer), d.callID(job), zap.Int("events", 1+len(v.More)))...)
	case v.State == event.Pending && answer != nil && v.Seq != 0:
		level, message := zap.WarnLevel, "delivery failed; the event will be tried again"
		if r.Kind == schedule.Busy {
			message = "the app is busy; the event will be tried again"
		}
		if v.Outage != schedule.NoOutage {
			level = zap.DebugLevel // the outage's own line has said it
		}
		d.log.Log(level, message, append(cause(answer),
			d.callID(job), zap.Int("attempt", job.Attempt), zap.Duration("retry_in", v.RetryIn.Round(time.Millisecond)))...)
	}
}

// id is the event's Inbox-Id.
func (d *Dispatcher) id(seq uint64) zap.Field {
	return zap.String("id", fmt.Sprintf("%s-%d", d.store.ID(), seq))
}

// callID is the Inbox-Id that the app saw.
func (d *Dispatcher) callID(job *schedule.Job) zap.Field {
	if job.Batch == nil {
		return d.id(job.Seq)
	}
	return zap.String("id", fmt.Sprintf("%s-batch-%d", d.store.ID(), job.Batch.ID))
}

// describe is cause as a phrase.
func describe(answer *Answer) string {
	switch a := answer.Attempt; {
	case a.Status == 0:
		return a.Detail
	case a.Detail == "":
		return fmt.Sprintf("the app answered %d", a.Status)
	default:
		return fmt.Sprintf("the app answered %d: %s", a.Status, a.Detail)
	}
}

// cause leaves out the answer's body, which may quote the event.
func cause(answer *Answer) (fields []zap.Field) {
	if answer == nil {
		return nil
	}
	if status := answer.Attempt.Status; status != 0 {
		fields = append(fields, zap.Int("status", status))
	}
	if detail := answer.Attempt.Detail; detail != "" {
		fields = append(fields, zap.String("detail", detail))
	}
	return fields
}
