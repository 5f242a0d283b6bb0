package delivery

import (
	"errors"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/schedule"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// mostResting bounds the workers that are kept for later jobs. A new goroutine has to grow its stack in net/http.
const mostResting = 64

// assign hands a job to the worker that finished last, or to a new one. It needs mu.
func (d *Dispatcher) assign(job schedule.Job) {
	if last := len(d.resting) - 1; last >= 0 {
		d.resting[last] <- job
		d.resting = d.resting[:last]
		return
	}
	jobs := make(chan schedule.Job, 1)
	jobs <- job
	d.workers.Go(func() {
		for job := range jobs {
			result, answer := d.attempt(job)
			d.finish(job, result, answer, jobs)
		}
	})
}

// attempt reads an event and puts it to the app. The answer is nil if no call was made.
func (d *Dispatcher) attempt(job schedule.Job) (schedule.Result, *Answer) {
	if job.Expired {
		return schedule.Result{Kind: schedule.TooOld}, nil
	}
	abandoned := schedule.Result{Kind: schedule.Abandoned}
	ev, giveBack, err := d.read(job.Seq)
	if giveBack != nil {
		defer giveBack()
	}
	switch {
	case errors.Is(err, store.ErrDamaged):
		return schedule.Result{Kind: schedule.Damaged}, nil
	case err != nil:
		if d.starting.Err() == nil {
			d.log.Error("can't read an event from the store; it will be read again", d.id(job), zap.Error(err))
		}
		// Keeping the slot bounds the reads of a broken store, however long the backlog.
		sleep(d.starting, storeRetry)
		return abandoned, nil
	}

	// The wait for the budget may have been long, so the config is taken only now.
	d.mu.Lock()
	config, open := d.config, d.open() && d.term != nil
	d.mu.Unlock()
	if !open {
		return abandoned, nil
	}
	like := likenessOf(ev)
	answer := config.Caller.Call(d.calling, Call{
		Event: ev, StoreID: d.store.ID(), Attempt: job.Attempt, WantReply: config.Replies, Sent: giveBack,
	})
	if answer.Ending != Answered && d.calling.Err() != nil {
		return abandoned, nil
	}
	if config.Replies {
		d.passBack(job, like, &answer)
	}
	return resultOf(&answer), &answer
}

// read takes room in the budget if the body is large, and then also returns the function that gives it back.
func (d *Dispatcher) read(seq uint64) (ev *event.Event, giveBack func(), err error) {
	ev, size, err := d.store.Read(d.starting, seq, smallBody)
	if err != nil || size <= smallBody {
		return ev, nil, err
	}
	if giveBack, err = d.shared.Budget.take(d.starting, size); err != nil {
		return nil, nil, err
	}
	if ev, _, err = d.store.Read(d.starting, seq, size); err != nil {
		giveBack()
		return nil, nil, err
	}
	return ev, giveBack, nil
}

func resultOf(a *Answer) schedule.Result {
	status := a.Attempt.Status
	kind := schedule.Failed
	switch {
	case a.Delivered():
		kind = schedule.Delivered
	case a.Ending == Unreachable:
		kind = schedule.Unreachable
	case a.Ending == TimedOut:
		kind = schedule.TimedOut
	case a.Ending == Dropped || status == http.StatusBadGateway:
		kind = schedule.Crashed
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable && a.RetryAfter > 0:
		kind = schedule.Busy
	}
	return schedule.Result{Kind: kind, RetryAfter: a.RetryAfter}
}

// finish frees the job's slot and its worker, and sends the outcome on its way.
func (d *Dispatcher) finish(job schedule.Job, result schedule.Result, answer *Answer, worker chan schedule.Job) {
	d.mu.Lock()
	now := time.Now()
	verdict := d.schedule.Finish(now, job, result)
	term := d.term
	var c *commit
	if verdict.Commit {
		c = &commit{dispatcher: d, job: job, outcome: store.Outcome{
			Seq: job.Seq, State: verdict.State, Progress: verdict.Progress, Reason: verdict.Reason,
		}}
		if answer != nil {
			c.outcome.Attempt = &answer.Attempt
		}
		if term == nil {
			d.commitLater(now, c)
		}
	} else {
		d.release(job)
	}
	if !d.schedule.Healthy(now) {
		d.waiters.dismiss()
	}
	// Under the lock, so that the start and the end of an outage are logged in their order.
	d.logOutage(verdict, answer)
	if len(d.resting) < mostResting && d.calling.Err() == nil {
		d.resting = append(d.resting, worker)
	} else {
		close(worker)
	}
	d.dispatch(now)
	d.mu.Unlock()

	if c != nil && term != nil {
		term.Record(c.outcome, c.done)
		// An outcome that nothing waits for can share the next event's commit.
		if verdict.HoldsUp || d.starting.Err() != nil {
			term.Flush()
		}
	}
	d.logEvent(job, result, verdict, answer)
}
