package delivery_test

import (
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/schedule"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

func settle(p *schedule.Policy) { p.Settle = 2 * time.Second }
func batch(p *schedule.Policy)  { p.Batch = 50 }

// say sends messages in chat "a" that were written at these seconds of the provider's clock. 0 is no time at all.
func (w *world) say(seconds ...int64) {
	for _, second := range seconds {
		ev := &event.Event{Chat: "a", Type: good}
		if second != 0 {
			ev.Time = time.Unix(second, 0)
		}
		w.append(ev)
	}
}

func TestThreeFragmentsASecondApart(t *testing.T) {
	for want, options := range map[string][]func(*schedule.Policy){"[1] [2] [3]": nil, "[1 2 3]": {settle, batch}} {
		run(t, always(status(200)), func(w *world) {
			for _, option := range options {
				w.set(option)
			}
			for range 3 {
				w.say(0)
				w.sleep(time.Second)
			}
			w.sleep(time.Minute)
			w.wantSent(want)
			w.wantCount(event.Delivered, 3)
		})
	}
}

func TestAChatIsHeldUntilItIsQuietAndNoOtherIs(t *testing.T) {
	run(t, always(status(200)), func(w *world) {
		w.set(settle)
		w.say(20)
		w.send("b", good)
		w.send("", good)
		w.sleep(1500 * time.Millisecond)
		w.say(10)
		if e := w.wantReason(1, schedule.Settling); time.Until(e.Until) != 2*time.Second || w.Status().Settling != 2 {
			w.Errorf("%+v, and %+v", e, w.Status())
		}
		w.sleep(1999 * time.Millisecond)
		w.wantSent("[3] [2]")
		w.sleep(time.Millisecond)
		w.wantSent("[3] [2] [4]")
		w.sleep(latency)
		w.wantSent("[3] [2] [4] [1]")
	})
}

func TestAChatThatIsNeverQuietIsHeldFiveTimesAsLong(t *testing.T) {
	run(t, always(status(200)), func(w *world) {
		w.set(settle)
		w.set(batch)
		for range 14 {
			w.say(0)
			w.sleep(1500 * time.Millisecond)
		}
		w.wantSent("[1 2 3 4 5 6 7] [8 9 10 11 12 13 14]")
		if delays := w.delays(func(*call) bool { return true }); delays[0] != 10*time.Second || delays[1] != 10*time.Second {
			w.Errorf("the first of each waited %v", delays)
		}
	})
}

func TestTiesAndEventsWithoutATimeKeepTheirArrival(t *testing.T) {
	run(t, always(status(200)), func(w *world) {
		w.set(settle)
		w.say(30, 20, 0, 20, 10)
		w.sleep(time.Minute)
		w.wantSent("[5] [2] [3] [4] [1]")
	})
}

func TestWhatArrivesDuringACallSettlesToo(t *testing.T) {
	run(t, always(slow(10*time.Second)), func(w *world) {
		w.set(settle)
		w.say(50)
		w.sleep(3 * time.Second)
		w.say(40)
		w.sleep(8 * time.Second)
		w.say(30)
		w.sleep(1999 * time.Millisecond)
		w.wantSent("[1]")
		w.sleep(time.Minute)
		w.wantSent("[1] [3] [2]")
	})
}

func TestATriedEventKeepsItsPlace(t *testing.T) {
	for name, tt := range map[string]struct {
		first   response
		between func(*world)
	}{
		"after a failure":               {status(500), func(*world) {}},
		"after a failure and a restart": {status(500), (*world).crashAndRestart},
		"after a crash in mid-call":     {slow(time.Hour), (*world).crashAndRestart},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, always(tt.first), func(w *world) {
				w.set(settle)
				w.say(60, 50)
				w.sleep(2500 * time.Millisecond)
				w.become(always(status(200)))
				w.say(10)
				tt.between(w)
				w.sleep(time.Minute)
				if calls := w.callsSince(time.Time{}); len(calls) != 4 || calls[0].seq != 2 || calls[1].seq != 2 {
					w.Errorf("the calls were %+v", calls)
				}
			})
		})
	}
}

func TestAFailingEventKeepsItsPlaceWhenSettleIsTurnedOn(t *testing.T) {
	run(t, always(status(500)), func(w *world) {
		w.say(50)
		w.sleep(time.Second)
		w.set(settle)
		w.become(always(status(200)))
		w.say(20, 10)
		w.sleep(time.Minute)
		w.wantSent("[1] [1] [3] [2]")
	})
}

func TestTheOrderHoldsWhenTheBacklogComesInSteps(t *testing.T) {
	for _, interrupt := range []func(*world){(*world).crashAndRestart, func(w *world) { w.store.FeedStep = 1; w.store.EndTerm() }} {
		run(t, always(status(200)), func(w *world) {
			w.set(settle)
			w.pause(true)
			w.say(40, 30, 20, 10)
			w.sleep(time.Hour)
			interrupt(w)
			w.sleep(0)
			w.pause(false)
			w.wantReason(1, schedule.Loading)
			w.sleep(time.Second)
			w.wantSent("[4] [3] [2] [1]")
		})
	}
}

func TestReceiptsNeitherExtendTheWaitNorJoinABatch(t *testing.T) {
	run(t, always(status(200)), func(w *world) {
		w.set(settle)
		w.set(batch)
		w.send("a", receipt)
		w.sleep(time.Second)
		w.wantSent("[1]")
		w.send("a", good)
		w.send("a", receipt)
		w.send("a", good)
		w.sleep(1500 * time.Millisecond)
		w.send("a", receipt)
		w.sleep(500 * time.Millisecond)
		w.wantSent("[1] [2 4]")
		w.sleep(time.Second)
		w.wantSent("[1] [2 4] [3] [5]")
		if shaped := w.seen(func(c *call) bool { return c.batch != 0 }); len(shaped) != 1 {
			w.Errorf("these had the shape of a batch: %+v", shaped)
		}
	})
}

func TestAWaitForQuietCanBeEnded(t *testing.T) {
	for _, end := range []func(*world){
		func(w *world) { w.change(store.Retry, 1) },
		func(w *world) { w.set(func(p *schedule.Policy) { p.Settle = 0 }) },
	} {
		run(t, always(status(200)), func(w *world) {
			w.set(settle)
			w.say(10)
			end(w)
			w.sleep(0)
			w.wantSent("[1]")
		})
	}
}

func TestAnArrivalFromTheFutureSettlesFromNow(t *testing.T) {
	run(t, always(status(200)), func(w *world) {
		w.set(settle)
		ev := &event.Event{Chat: "a", ReceivedAt: time.Now().Add(time.Hour)}
		if err := w.store.Append(w.Context(), []store.Arrival{{Event: ev}}); err != nil {
			w.Fatal(err)
		}
		w.sleep(2 * time.Second)
		w.wantSent("[1]")
	})
}
