package delivery_test

import (
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/delivery"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/schedule"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/simulation/memstore"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// together makes events of these types wait in one chat, with batches turned on.
func (w *world) together(kinds ...string) {
	w.pause(true)
	w.set(batch)
	for _, kind := range kinds {
		w.send("a", kind)
	}
	w.pause(false)
	w.sleep(0)
}

// wantIDs checks that every call had the shape of a batch, and that the ids are as alike as the letters of a pattern.
func (w *world) wantIDs(pattern string) {
	w.Helper()
	got, letters := "", map[uint64]rune{0: '?'}
	for _, c := range w.callsSince(time.Time{}) {
		if letters[c.batch] == 0 {
			letters[c.batch] = 'a' + rune(len(letters)-1)
		}
		got += string(letters[c.batch])
	}
	if got != pattern {
		w.Errorf("the ids were like %q; want %q", got, pattern)
	}
}

func TestABatchIsWhatIsWaitingUpToItsLimit(t *testing.T) {
	run(t, always(slow(time.Second)), func(w *world) {
		w.set(func(p *schedule.Policy) { p.Batch = 3 })
		w.say(50, 40, 30, 20, 10)
		w.sleep(time.Minute)
		w.send("", good)
		w.sleep(time.Minute)
		w.wantSent("[1] [2 3 4] [5] [6]")
		w.wantIDs("abcd")
		w.wantCount(event.Delivered, 6)
	})
}

func TestABatchIsBoundedInBytes(t *testing.T) {
	run(t, always(status(200)), func(w *world) {
		w.pause(true)
		for _, size := range []int{2 << 20, 2<<20 - 100, 100, 9 << 20, 100, 100} {
			w.append(&event.Event{Chat: "a", Request: event.Request{Body: make([]byte, size)}})
		}
		w.together()
		w.sleep(time.Minute)
		w.wantSent("[1 2] [3] [4] [5 6]")
	})
}

func TestABatchKeepsItsIDAndMembers(t *testing.T) {
	for name, tt := range map[string]struct {
		first   response
		between func(*world)
	}{
		"after a failure":           {status(500), func(*world) {}},
		"when the app is busy":      {busy(429, 0), func(*world) {}},
		"when the app is away":      {refused, func(*world) {}},
		"after a lower limit":       {status(500), func(w *world) { w.set(func(p *schedule.Policy) { p.Batch = 1 }) }},
		"after a lost term":         {status(500), func(w *world) { w.store.FeedStep = 1; w.store.EndTerm() }},
		"after a restart":           {status(500), (*world).crashAndRestart},
		"after a crash in mid-call": {slow(time.Hour), (*world).crashAndRestart},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, always(tt.first), func(w *world) {
				w.together(good, receipt, good, good)
				w.sleep(time.Second)
				w.send("a", good)
				w.become(always(status(200)))
				tt.between(w)
				w.sleep(time.Minute)
				w.wantSent("[1 3 4] [1 3 4] [2] [5]")
				w.wantIDs("aa?b")
			})
		})
	}
}

func TestABatchOfOneStaysOneAcrossACrash(t *testing.T) {
	run(t, always(slow(time.Second)), func(w *world) {
		w.together(good)
		w.say(0, 0)
		w.crashAndRestart()
		w.sleep(time.Minute)
		w.wantSent("[1] [1] [2 3]")
		w.wantIDs("aab")
	})
}

func TestABatchIsNotSentUntilItsMembersAreCommitted(t *testing.T) {
	run(t, always(status(200)), func(w *world) {
		w.store.Break(memstore.Faults{Record: errDisk})
		w.together(good, good)
		w.sleep(time.Minute)
		w.wantSent("")
		w.become(always(slow(time.Hour)))
		w.store.Break(memstore.Faults{})
		w.sleep(2 * time.Second)
		w.wantSent("[1 2]")
		if id := w.callsOf(1)[0].batch; w.store.Record(1).Progress.Batch != id || w.store.Record(2).Progress.Batch != id {
			w.Errorf("batch %d is stored as %+v", id, w.store.Records())
		}
	})
}

func TestABatchThatKeepsFailingIsTriedEventByEvent(t *testing.T) {
	run(t, failsBad(status(500)), func(w *world) {
		w.set(func(p *schedule.Policy) { p.Attempts = 2 })
		w.together(good, bad, good, good)
		w.sleep(time.Second)
		if e := w.wantReason(3, schedule.Batched); e.Behind != 1 || e.Batch != w.callsOf(1)[0].batch {
			w.Errorf("a member is explained as %+v", e)
		}
		w.sleep(time.Hour)
		w.wantSent("[1 2 3 4] [1 2 3 4] [1] [2] [2] [3] [2] [4] [2]")
		w.wantIDs("aabccdcec")
		w.wantState(2, event.Dead)
		w.wantCount(event.Delivered, 3)
		w.wantLogged("one by one", 1)
	})
}

func TestASplitBatchStaysSplitAndSortedAcrossACrash(t *testing.T) {
	run(t, always(status(500)), func(w *world) {
		w.set(func(p *schedule.Policy) { p.Attempts, p.Batch, p.Settle, p.Strict = 1, 50, time.Second, true })
		w.say(30, 10, 20)
		w.sleep(1500 * time.Millisecond)
		w.become(always(status(200)))
		w.say(1, 2)
		w.crashAndRestart()
		w.sleep(time.Minute)
		w.wantSent("[2 3 1] [2] [2] [3] [1] [4 5]")
	})
}

func TestAnOutageSplitsNoBatch(t *testing.T) {
	run(t, always(status(500)), func(w *world) {
		w.set(settle)
		w.set(batch)
		for i := range 10 {
			w.send(i%5, good)
		}
		w.sleep(time.Hour)
		w.become(always(status(200)))
		w.sleep(10 * time.Minute)
		if w.wantCount(event.Delivered, 10); len(w.deliveries()) != 5 {
			w.Errorf("the deliveries were %+v", w.deliveries())
		}
	})
}

func TestABatchThatLosesAMemberGetsANewID(t *testing.T) {
	for name, tt := range map[string]struct {
		lose func(*world)
		rest string
	}{
		"the first is skipped": {func(w *world) { w.change(store.Skip, 1) }, "[2 3]"},
		"another is discarded": {func(w *world) { w.change(store.Discard, 2) }, "[1 3]"},
		"another is damaged":   {func(w *world) { w.store.Break(memstore.Faults{Damaged: 3}) }, "[1 2]"},
	} {
		for _, after := range []time.Duration{latency / 2, time.Second} {
			t.Run(name, func(t *testing.T) {
				run(t, always(status(500)), func(w *world) {
					w.together(good, good, good)
					w.sleep(after)
					w.become(always(status(200)))
					tt.lose(w)
					w.sleep(time.Minute)
					w.wantSent("[1 2 3] " + tt.rest)
					w.wantIDs("ab")
					w.wantCount(event.Delivered, 2)
				})
			})
		}
	}
}

func TestMaxAgeTakesOnlyTheOldMembers(t *testing.T) {
	run(t, always(busy(429, 30*time.Minute)), func(w *world) {
		w.set(func(p *schedule.Policy) { p.MaxAge = time.Hour })
		w.pause(true)
		old := w.send("a", good)
		w.sleep(45 * time.Minute)
		w.together(good, good)
		w.become(always(status(200)))
		w.sleep(time.Hour)
		w.wantSent("[1 2 3] [2 3]")
		w.wantState(old, event.Dead)
	})
}

func TestTurningBatchesOffSendsTheMembersSingly(t *testing.T) {
	run(t, always(status(500)), func(w *world) {
		w.together(good, good)
		w.sleep(time.Second)
		w.become(always(status(200)))
		w.set(func(p *schedule.Policy) { p.Batch = 0 })
		w.sleep(time.Minute)
		w.wantSent("[1 2] [1] [2]")
		w.wantIDs("a??")
	})
}

func TestTheReplyToABatchGoesToItsLastMessage(t *testing.T) {
	run(t, replies("hello", latency), func(w *world) {
		w.reload(func(c *delivery.Config) { c.Replies = true })
		w.set(settle)
		w.set(batch)
		w.say(0, 0)
		first := make(chan *delivery.Reply)
		go func() { first <- w.AwaitReply(w.Context(), 1) }()
		if last, first := w.AwaitReply(w.Context(), 2), <-first; last == nil || first != nil {
			w.Errorf("the first got %+v, and the last %+v", first, last)
		}
	})
}

func TestAFailingReceiptStaysAheadOfItsTrialAcrossACrash(t *testing.T) {
	run(t, always(status(500)), func(w *world) {
		w.set(func(p *schedule.Policy) { p.Attempts = 1 })
		w.together(receipt, good)
		w.sleep(time.Second)
		w.become(always(status(200)))
		w.crashAndRestart()
		w.sleep(time.Minute)
		w.wantSent("[1] [2] [1] [2]")
	})
}
