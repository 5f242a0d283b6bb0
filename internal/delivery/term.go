package delivery

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/schedule"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// lead holds one term after another. Calls and outcomes carry over, so that a lost term repeats nothing.
func (d *Dispatcher) lead() {
	for failing := false; d.leading.Err() == nil; {
		term, err := d.store.Lead(d.leading, d.queue, d.feed)
		switch {
		case err == nil:
			d.serve(term)
			term.Release()
		case errors.Is(err, store.ErrClosed) || d.leading.Err() != nil:
			return
		case !failing:
			d.log.Error("can't read the queue from the store; trying again each second", zap.Error(err))
		}
		d.mu.Lock()
		d.term, d.kept = nil, d.schedule.Forget()
		d.mu.Unlock()
		if failing = err != nil; failing {
			sleep(d.leading, storeRetry)
		}
	}
}

// serve answers the alarm until the term ends.
func (d *Dispatcher) serve(term store.Term) {
	d.mu.Lock()
	d.term, d.recommitAt = term, time.Time{}
	d.mu.Unlock()
	for {
		d.mu.Lock()
		now := time.Now()
		var again []*commit
		if !now.Before(d.recommitAt) {
			again, d.uncommitted = d.uncommitted, nil
		}
		d.alarmAt = time.Time{}
		d.dispatch(now)
		d.mu.Unlock()

		for _, c := range again {
			term.Record(c.outcome, c.done)
		}
		if len(again) > 0 {
			term.Flush()
		}
		select {
		case <-d.alarm.C:
		case <-term.Lost():
			return
		case <-d.leading.Done():
			return
		}
	}
}

func (d *Dispatcher) feed(events []store.Waiting) {
	d.mu.Lock()
	flush := false
	for _, w := range events {
		if d.kept[w.Seq] {
			delete(d.kept, w.Seq)
		} else if d.schedule.Add(w) {
			flush = true
		}
	}
	d.dispatch(time.Now())
	term := d.term
	d.mu.Unlock()
	if flush && term != nil {
		term.Flush()
	}
}

// commit is an outcome on its way into the store. Its chat is locked until it is there.
type commit struct {
	dispatcher *Dispatcher
	job        schedule.Job
	outcome    store.Outcome
	failed     bool
}

func (c *commit) done(err error) {
	d := c.dispatcher
	if err != nil && !c.failed {
		c.failed = true
		d.log.Error("can't record an event's outcome; its chat waits, and a restart before then would send it again",
			d.id(c.job), zap.Error(err))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	if err == nil {
		d.release(c.job)
	} else {
		d.commitLater(now, c)
	}
	d.dispatch(now)
}

// commitLater leaves an outcome to serve. It needs mu.
func (d *Dispatcher) commitLater(now time.Time, c *commit) {
	if len(d.uncommitted) == 0 {
		d.recommitAt = now.Add(storeRetry)
	}
	d.uncommitted = append(d.uncommitted, c)
}
