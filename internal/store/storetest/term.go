package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

var termCases = []testCase{
	{"the feed describes each event", feedContents},
	{"a long backlog comes before new events, each once", backlogUnderTraffic},
	{"queues stand apart", separateQueues},
	{"progress survives a restart", lastingProgress},
	{"an outcome may be recorded twice", outcomeTwice},
	{"an outcome commits without Flush", unflushedOutcome},
	{"Close commits outcomes", closeCommits},
	{"one leader at a time", oneLeader},
	{"the oldest pending event", oldestPending},
	{"outcomes that go together", outcomesTogether},
	{"Stats lists a queue that is led", ledQueue},
}

func feedContents(r *Rig) {
	inChat, alone := NewArrival("a"), NewArrival("b")
	alone.Event.Chat, alone.Event.Receipt = "", true
	inChat.Event.Time = inChat.Event.ReceivedAt.Add(-time.Minute)
	live := r.Lead(Queue)
	r.Add(inChat)
	r.Add(alone)
	fed := live.Next(2)
	live.Release()
	for i, w := range append(fed, r.Lead(Queue).Next(2)...) {
		ev := []*event.Event{inChat.Event, alone.Event}[i%2]
		if w.Seq != ev.Seq || w.Lane != event.LaneOf(ev.Chat) || w.Receipt != ev.Receipt ||
			!w.Since.Equal(ev.ReceivedAt) || w.Progress != (event.Progress{}) ||
			!w.Time.Equal(ev.Time) || w.Size != len(ev.Request.Body) || w.News != store.Joined {
			r.Errorf("event %d was fed as %+v", ev.Seq, w)
		}
	}
}

func backlogUnderTraffic(r *Rig) {
	const senders, each = 4, 50
	seqs := r.AddMany("backlog", 20_000)
	r.Reopen()
	var fresh [senders * each]uint64
	var wg sync.WaitGroup
	for s := range senders {
		wg.Go(func() {
			for i := s * each; i < (s+1)*each; i++ {
				a := NewArrival(fmt.Sprint(i))
				if err := r.Store.Append(r.Context(), []store.Arrival{a}); err != nil {
					r.Error(err)
				}
				fresh[i] = a.Event.Seq
			}
		})
	}
	l := r.Lead(Queue)
	if Await(r.T, l.CaughtUp(), "the backlog"); l.Unread() < len(seqs) {
		r.Errorf("caught up after %d of %d events", l.Unread(), len(seqs))
	}
	wg.Wait()
	slices.Sort(fresh[:])
	l.Want(slices.Concat(seqs, fresh[:], []uint64{r.Add(NewArrival("last"))})...)
}

func separateQueues(r *Rig) {
	other := event.Queue{Inbox: "other", Upstream: Queue.Upstream}
	add := func(id, inbox string, upstreams ...string) uint64 {
		a := NewArrival(id)
		a.Event.Inbox, a.Upstreams = inbox, upstreams
		return r.Add(a)
	}
	app := r.Lead(Queue)
	add("ignored", Queue.Inbox)
	both := add("both", Queue.Inbox, "app", "crm", "app")
	elsewhere, onlyCRM, onlyApp := add("elsewhere", "other", "app"), add("crm", Queue.Inbox, "crm"), add("app", Queue.Inbox, "app")
	app.Want(both, onlyApp)
	app.Finish(event.Delivered, both, onlyCRM)
	r.Lead(crm).Want(both, onlyCRM)
	r.Lead(other).Want(elsewhere)
	r.WantCounts(Queue, Counts{1, 1, 0, 0})
	r.WantCounts(crm, Counts{2, 0, 0, 0})
}

func lastingProgress(r *Rig) {
	seqs := r.AddMany("event", 4)
	now := time.Now().Truncate(time.Millisecond)
	want := event.Progress{Calls: 300, Used: 5, Evidence: 1, FailingSince: now, NotBefore: now.Add(time.Hour), Batch: 1 << 40, Alone: true}
	l := r.Lead(Queue)
	since := l.Next(4)[1].Since
	l.Finish(event.Delivered, seqs[0])
	l.Finish(event.Dead, seqs[2])
	r.Must(l.Try(store.Outcome{Seq: seqs[1], State: event.Pending, Progress: want}))
	last := r.Add(NewArrival("last"))
	l.Want(last)

	r.Reopen()
	l = r.Lead(Queue)
	w := l.Next(1)[0]
	if got := w.Progress; w.Seq != seqs[1] || !w.Since.Equal(since) || got.Calls != want.Calls || got.Used != want.Used ||
		got.Evidence != want.Evidence || !got.FailingSince.Equal(want.FailingSince) || !got.NotBefore.Equal(want.NotBefore) ||
		got.Batch != want.Batch || !got.Alone {
		r.Fatalf("fed %+v, want event %d with %+v", w, seqs[1], want)
	}
	l.Want(seqs[3], last)
}

func outcomeTwice(r *Rig) {
	seqs := r.AddMany("event", 2)
	l := r.Lead(Queue)
	l.Finish(event.Delivered, seqs[0], seqs[0])
	l.Finish(event.Dead, seqs[1])
	l.Release()
	l = r.Lead(Queue)
	l.Finish(event.Dead, seqs[1])
	r.Must(l.Try(store.Outcome{Seq: seqs[0], State: event.Pending}))
	r.WantCounts(Queue, Counts{0, 1, 1, 0})
}

func unflushedOutcome(r *Rig) {
	seq, done := r.Add(NewArrival("a")), make(chan error)
	r.Lead(Queue).Record(store.Outcome{Seq: seq, State: event.Delivered}, func(err error) { done <- err })
	r.Must(Await(r.T, done, "the outcome's commit"))
	r.WantCounts(Queue, Counts{event.Delivered: 1})
}

func closeCommits(r *Rig) {
	seq, done := r.Add(NewArrival("a")), make(chan error, 1)
	l := r.Lead(Queue)
	l.Record(store.Outcome{Seq: seq, State: event.Delivered}, func(err error) { done <- err })
	l.Release()
	r.Reopen()
	r.Must(Await(r.T, done, "the outcome's commit"))
	r.WantCounts(Queue, Counts{event.Delivered: 1})
}

func oneLeader(r *Rig) {
	seqs := r.AddMany("event", 2)
	first := r.Lead(Queue)
	first.Want(seqs...)

	ctx, cancel := context.WithTimeout(r.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := r.Store.Lead(ctx, Queue, func([]store.Waiting) { r.Error("a second leader was fed") })
	if !errors.Is(err, context.DeadlineExceeded) {
		r.Fatalf("a second Lead: %v, want it to wait", err)
	}

	// The next leader must not be fed what the first has recorded, even if that is not yet committed.
	var wg sync.WaitGroup
	wg.Go(func() {
		first.Record(store.Outcome{Seq: seqs[0], State: event.Delivered}, func(error) {})
		first.Release()
	})
	second := r.Lead(Queue)
	wg.Wait()
	second.Want(seqs[1], r.Add(NewArrival("later")))
	if first.Try(store.Outcome{Seq: seqs[1], State: event.Dead}) == nil {
		r.Error("a released term recorded an outcome")
	}
	if first.Unread() > 0 {
		r.Error("a released term was fed")
	}
	r.WantCounts(Queue, Counts{2, 1, 0, 0})
}

func oldestPending(r *Rig) {
	older, newer := NewArrival("older"), NewArrival("newer")
	older.Event.ReceivedAt = older.Event.ReceivedAt.Add(-time.Hour)
	r.Add(older)
	r.Add(newer)
	l := r.Lead(Queue)
	for _, ev := range []*event.Event{older.Event, newer.Event} {
		if got := r.Stats(Queue).OldestPending; !got.Equal(ev.ReceivedAt) {
			r.Errorf("OldestPending = %v, want %v", got, ev.ReceivedAt)
		}
		l.Finish(event.Delivered, ev.Seq)
	}
	if got := r.Stats(Queue).OldestPending; !got.IsZero() {
		r.Errorf("OldestPending = %v with nothing pending", got)
	}
}

func outcomesTogether(r *Rig) {
	seqs := r.AddMany("event", 3)
	l := r.Lead(Queue)
	if l.TryAll(store.Outcome{Seq: seqs[0], State: event.Delivered}, store.Outcome{Seq: seqs[1], State: event.Ignored}) == nil {
		r.Error("an outcome made an event ignored")
	}
	r.WantCounts(Queue, Counts{event.Pending: 3})
	r.Must(l.TryAll())
	r.Must(l.TryAll(
		store.Outcome{Seq: seqs[0], State: event.Delivered}, store.Outcome{Seq: seqs[1]}, store.Outcome{Seq: seqs[2], State: event.Dead},
	))
	r.WantCounts(Queue, Counts{1, 1, 1, 0})
}

func ledQueue(r *Rig) {
	l := r.Lead(Queue)
	Await(r.T, l.CaughtUp(), "an empty backlog")
	stats, err := r.Store.Stats(r.Context())
	if err != nil || stats.Full || len(stats.Queues) != 1 || stats.Queues[0] != (store.QueueStats{Queue: Queue}) {
		r.Fatalf("got %+v, %v; want one empty queue", stats, err)
	}
	a := NewArrival("a")
	l.Finish(event.Delivered, r.Add(a))
	r.Sweep(0, time.Hour)
	r.Reopen()
	r.Lead(Queue)
	if got := r.Stats(Queue).LastReceived; !got.Equal(a.Event.ReceivedAt) {
		r.Errorf("LastReceived = %v, want %v", got, a.Event.ReceivedAt)
	}
}
