// Package schedule decides which event of a queue goes next, and what a failure means. It has no goroutines, I/O or
// clock. The rules are those of docs/failures.md: failure.go applies them to an event, and health.go to the app.
//
// A job goes from Next, through Finish when the call has ended, to Release when its outcome is committed.
package schedule

import (
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// mostUncommitted stops the calls when the store can't keep up with their outcomes, since a crash would repeat them.
const mostUncommitted = 4096

// Scheduler orders the pending events of one queue. It is not safe for concurrent use.
type Scheduler struct {
	policy Policy
	random func() float64
	app    health

	lanes    table[event.Lane, *lane]
	troubles table[uint64, *trouble]

	untried laneList
	timed   [forTrial + 1]timetable
	out     laneList // in a call or a commit

	calls      int    // in flight
	started    uint64 // ever
	lastChance bool   // a call that could kill its event is in flight
	passedOver int
}

// Job is an event's turn.
type Job struct {
	Seq uint64
	// Attempt counts the event's calls from 1.
	Attempt int
	// Expired events are not to be sent, but finished as TooOld.
	Expired bool

	lane *lane
	// number orders the starts of calls, which a clock can't be trusted to do.
	number  uint64
	from    place
	receipt bool
	probe   bool
}

// New returns an empty scheduler. Random gives the jitter, from 0 up to 1.
func New(policy Policy, now time.Time, random func() float64) *Scheduler {
	s := &Scheduler{policy: policy, random: random}
	s.app.restartRamp(now, 0)
	return s
}

// Add takes a pending event that the scheduler doesn't have. It reports whether only a commit holds up its chat.
func (s *Scheduler) Add(w store.Waiting) (awaitsCommit bool) {
	if w.Progress.Calls > 0 {
		s.troubles.put(w.Seq, &trouble{Progress: w.Progress, due: w.Progress.NotBefore, failedAfter: s.started})
	}
	it := newItem(w.Seq, w.Since, w.Receipt)
	l := s.lanes.entries[w.Lane]
	switch {
	case l == nil:
		l = &lane{key: w.Lane, items: []item{it}}
		s.register(l)
		s.enqueue(l)
	case l.place < inCall && w.Seq < l.items[0].seq:
		s.dequeue(l)
		l.insert(it)
		s.enqueue(l)
	default:
		l.insert(it)
	}
	return l.place == inCommit
}

// Next starts a job, if one may start now.
func (s *Scheduler) Next(now time.Time) (Job, bool) {
	s.dropLapsedTrials(now)
	if opens, ok := s.slotOpens(); !ok || opens.After(now) {
		return Job{}, false
	}
	again, due := s.firstTimed()
	if again != nil && due.After(now) {
		again = nil
	}
	fresh, due := s.firstUntried()
	if fresh != nil && due.After(now) {
		fresh = nil
	}
	switch {
	case again != nil && (fresh == nil || again.place == forTrial || s.passedOver >= mostPassOver):
		s.passedOver = 0
		return s.start(now, again), true
	case fresh == nil:
		return Job{}, false
	case again != nil:
		s.passedOver++
	}
	return s.start(now, fresh), true
}

// Wake is when Next will have a job if nothing else happens. It is false if time alone won't bring one.
func (s *Scheduler) Wake() (time.Time, bool) {
	opens, ok := s.slotOpens()
	if !ok {
		return time.Time{}, false
	}
	again, due := s.firstTimed()
	if fresh, at := s.firstUntried(); fresh != nil && (again == nil || at.Before(due)) {
		again, due = fresh, at
	}
	return later(opens, due), again != nil
}

// Release frees a finished job's chat, once the verdict is committed or if there was nothing to commit.
func (s *Scheduler) Release(job Job) {
	l := job.lane
	s.out.remove(l)
	if len(l.items) == 0 {
		s.lanes.delete(l.key)
		return
	}
	s.enqueue(l)
}

// Configure changes the policy. Jobs that have started are not affected.
func (s *Scheduler) Configure(policy Policy) {
	if policy != s.policy {
		s.policy = policy
		s.rebook()
	}
}

// RetryNow ends every wait, because the cause of the failures may have been put right.
func (s *Scheduler) RetryNow(now time.Time) {
	for _, t := range s.troubles.entries {
		t.due, t.trial = time.Time{}, 0
	}
	s.rebook()
	s.app.endWaits(now)
}

// Forget drops the backlog, so that it can be added afresh. Chats with a job that is not yet released stay locked,
// and keep their events up to that job's. Those are returned, and must not be added again.
func (s *Scheduler) Forget() (kept map[uint64]bool) {
	kept = map[uint64]bool{}
	troubles := s.troubles.entries
	s.lanes, s.troubles = table[event.Lane, *lane]{}, table[uint64, *trouble]{}
	s.untried, s.timed = laneList{}, [len(s.timed)]timetable{}
	for l := s.out.front; l != nil; l = l.next {
		end, _ := l.find(l.turn + 1)
		l.items = l.items[:end]
		s.register(l)
		kept[l.turn] = true
		for _, it := range l.items {
			kept[it.seq] = true
			if t := troubles[it.seq]; t != nil {
				t.trial = 0
				s.troubles.put(it.seq, t)
			}
		}
	}
	return kept
}

// Idle reports whether every job has been released.
func (s *Scheduler) Idle() bool { return s.out.len == 0 }

// Healthy reports whether the app is neither held, nor busy, nor in a reported outage.
func (s *Scheduler) Healthy(now time.Time) bool { return s.app.healthy(now) }

func (s *Scheduler) slotOpens() (time.Time, bool) {
	free := s.calls < s.policy.Concurrency && s.out.len-s.calls < mostUncommitted
	return s.app.admits(s.calls), free
}

func (s *Scheduler) firstUntried() (*lane, time.Time) {
	if o := s.app.outage; o != nil {
		// The newest chat is the least likely to hold one of the events that look like an outage.
		return s.untried.back, o.nextUntried
	}
	return s.untried.front, time.Time{}
}

// firstTimed returns the lane that has failed before and may go soonest.
func (s *Scheduler) firstTimed() (first *lane, due time.Time) {
	o := s.app.outage
	var booked time.Time
	for p, lanes := range s.timed {
		if len(lanes) == 0 || place(p) == forLastChance && s.lastChance {
			continue
		}
		top := lanes[0]
		at := top.due
		if o != nil && place(p) != forTrial {
			if o.probing {
				continue
			}
			at = later(at, o.nextProbe)
		}
		if first == nil || at.Before(due) || at.Equal(due) && top.due.Before(booked) {
			first, due, booked = top.lane, at, top.due
		}
	}
	return first, due
}

func (s *Scheduler) start(now time.Time, l *lane) Job {
	it, from := l.items[0], l.place
	if from == forTrial {
		at, _ := l.find(s.troubles.entries[it.seq].trial)
		it = l.items[at]
	}
	s.dequeue(l)
	l.place, l.turn = inCall, it.seq
	s.out.pushBack(l)
	s.calls++
	s.started++

	job := Job{Seq: it.seq, Attempt: 1, lane: l, number: s.started, from: from, receipt: it.receipt()}
	if t := s.troubles.entries[it.seq]; t != nil {
		job.Attempt += t.Calls
	}
	s.lastChance = s.lastChance || from == forLastChance
	job.Expired = s.policy.MaxAge > 0 && now.Sub(it.since()) > s.policy.MaxAge
	if !job.Expired {
		s.app.calling(now, &job)
	}
	return job
}

func (s *Scheduler) register(l *lane) {
	if l.key != event.NoLane {
		s.lanes.put(l.key, l)
	}
}

// enqueue puts a lane where its first event has to wait.
func (s *Scheduler) enqueue(l *lane) {
	t := s.troubles.entries[l.items[0].seq]
	if t == nil {
		l.place = untried
		s.untried.pushBack(l)
		return
	}
	due := t.due
	switch {
	case s.policy.Strict:
		l.place = forRetry
	case t.trial != 0 && l.has(t.trial):
		l.place, due = forTrial, t.trialDue
	case t.Used+1 >= s.policy.Attempts && t.Evidence+1 >= evidenceToDie:
		l.place = forLastChance
	default:
		l.place = forRetry
	}
	s.timed[l.place].add(l, due)
}

func (s *Scheduler) dequeue(l *lane) {
	if l.place == untried {
		s.untried.remove(l)
	} else {
		s.timed[l.place].remove(l)
	}
}

func (s *Scheduler) rebook() {
	timed := s.timed
	s.timed = [len(s.timed)]timetable{}
	for _, lanes := range timed {
		for _, b := range lanes {
			s.enqueue(b.lane)
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
