package delivery_test

// The rows of the table in docs/failures.md, in its order, with default settings.

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/delivery"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
)

func TestAnOutageKillsNothing(t *testing.T) {
	failures := map[string]response{"refused": refused}
	for _, code := range []int{500, 502, 503, 404, 401, 301} {
		failures[fmt.Sprint(code)] = status(code)
	}
	for name, failure := range failures {
		for _, chats := range []int{1, 2, 3, 1000} {
			t.Run(fmt.Sprintf("%s/%d chats", name, chats), func(t *testing.T) {
				run(t, always(failure), func(w *world) { testOutage(w, chats, name == "refused") })
			})
		}
	}
}

func testOutage(w *world, chats int, refusing bool) {
	began := time.Now()
	for i := range 4 * chats {
		w.send(i%chats, good)
		w.sleep(10 * time.Millisecond)
	}
	w.sleep(2 * time.Hour)
	w.wantCount(event.Pending, 4*chats)
	perMinute := map[int]int{}
	for _, c := range w.callsSince(began) {
		perMinute[int(c.start.Sub(began).Minutes())]++
	}
	for minute, calls := range perMinute {
		if calls > 62 && minute > 0 || calls > 75 {
			w.Errorf("the app got %d calls in minute %d", calls, minute)
		}
	}

	limit, outages := 5*time.Minute, 0
	if chats >= 3 {
		limit, outages = time.Minute, 1
	}
	if refusing {
		limit, outages = 5*time.Second, 1
	}
	w.become(always(status(200)))
	w.sleep(limit + latency)
	if len(w.deliveries()) == 0 {
		w.Errorf("nothing arrived within %s of recovery", limit)
	}
	w.sleep(5 * time.Minute)
	w.wantAllInOrder()
	w.wantLogged("outage began", outages)
	w.wantLogged("outage ended", outages)
	if lines := w.logs.Len(); outages == 1 && lines > 5 {
		w.Errorf("the outage took %d lines of the log", lines)
	}
}

func TestRecoveryFromAShortOutageIsQuick(t *testing.T) {
	for _, chats := range []int{1, 3, 100} {
		for length := time.Second; length < 3*time.Minute; length += length / 3 {
			run(t, always(status(500)), func(w *world) {
				for chat := range chats {
					w.send(chat, good)
				}
				w.sleep(length)
				w.become(always(status(200)))
				if w.sleep(2*length + defaults.BackoffFirst); len(w.deliveries()) == 0 {
					w.Errorf("%d chats: nothing arrived soon after an outage of %s", chats, length)
				}
			})
		}
	}
}

func TestReceiptsDontCondemnMessages(t *testing.T) {
	modelIsDown := func(c delivery.Call) response {
		if c.Event.Receipt {
			return status(200)
		}
		return status(500)
	}
	for _, chats := range []int{1, 2, 50} {
		run(t, modelIsDown, func(w *world) {
			for i := range 3 * chats {
				w.send(i%chats, good)
				w.send(i%chats, receipt)
			}
			const receipts = 2 * 60 * 60 / 5
			for i := range receipts {
				w.send(fmt.Sprint("other", i%20), receipt)
				w.sleep(5 * time.Second)
			}
			w.wantCount(event.Dead, 0)
			w.wantCount(event.Delivered, receipts)
			w.become(always(status(200)))
			w.sleep(6 * time.Minute)
			w.wantAllInOrder()
			w.wantLogged("outage began", min(chats/3, 1))
			w.wantLogged("outage ended", min(chats/3, 1))
		})
	}
}

func (w *world) wantDeathInAboutFiveMinutes(seq uint64) {
	w.Helper()
	w.wantState(seq, event.Dead)
	calls := w.callsOf(seq)
	took := calls[len(calls)-1].start.Sub(calls[0].start)
	if len(calls) < 6 || len(calls) > 8 || took < 3*time.Minute || took > 5*time.Minute {
		w.Errorf("the event died after %d attempts in %s", len(calls), took)
	}
	w.wantLogged("event is dead", 1)
}

func TestABadEventDiesAlone(t *testing.T) {
	run(t, failsBad(status(500)), func(w *world) {
		poison, behind := w.send("a", bad), w.send("a", good)
		w.chatter(3*time.Second, 6*time.Minute)
		w.wantDeathInAboutFiveMinutes(poison)
		w.wantCount(event.Pending, 0)
		if calls := w.callsOf(poison); w.callsOf(behind)[0].start.Before(calls[len(calls)-1].start) {
			w.Error("the next event overtook, though other chats gave evidence")
		}
		if delays := w.delays(func(c *call) bool { return c.chat != "a" }); delays[len(delays)-1] > 0 {
			w.Errorf("another chat waited %s", delays[len(delays)-1])
		}
		w.wantLogged("outage", 0)
	})
}

func TestABadEventAtNight(t *testing.T) {
	for name, failure := range map[string]response{"500": status(500), "502": status(502)} {
		t.Run(name+" with two behind it", func(t *testing.T) {
			run(t, failsBad(failure), func(w *world) {
				poison := w.send("a", bad)
				w.send("a", good)
				w.send("a", good)
				w.sleep(6 * time.Minute)
				w.wantDeathInAboutFiveMinutes(poison)
				w.wantCount(event.Delivered, 2)
			})
		})
	}
	t.Run("with nothing behind it", func(t *testing.T) {
		run(t, failsBad(status(500)), func(w *world) {
			poison := w.send("a", bad)
			w.sleep(12 * time.Hour)
			w.wantState(poison, event.Pending)
			calls := append(w.callsOf(poison), call{start: time.Now()})
			for i := 6; i < len(calls); i++ {
				gap := calls[i].start.Sub(calls[i-1].start) - latency
				if gap > 5*time.Minute || gap < 4*time.Minute && i < len(calls)-1 {
					w.Fatalf("attempt %d came after %s", i+1, gap)
				}
			}
		})
	})
}

func TestANewChatGetsPastManyBadEvents(t *testing.T) {
	for _, pause := range []time.Duration{0, 1500 * time.Millisecond, 30 * time.Second, time.Hour} {
		run(t, failsBad(status(500)), func(w *world) {
			for chat := range 50 {
				w.send(chat, bad)
				w.sleep(25 * time.Millisecond)
			}
			w.sleep(pause)
			fresh := w.send("new", good)
			w.sleep(2 * time.Second)
			w.wantState(fresh, event.Delivered)
			w.wantCount(event.Dead, 0)

			w.chatter(10*time.Second, 30*time.Minute)
			w.wantCount(event.Dead, 50)
			w.wantCount(event.Pending, 0)
			if delays := w.delays(func(c *call) bool { return c.seq > fresh }); delays[len(delays)-1] > 2*time.Second {
				w.Errorf("a new chat waited %s", delays[len(delays)-1])
			}
			if outages := w.logs.FilterMessageSnippet("outage began").Len(); outages > 4 {
				w.Errorf("the same bad events were reported as %d outages", outages)
			}
		})
	}
}

func TestOneBadEventInTen(t *testing.T) {
	for _, took := range []time.Duration{latency, 300 * time.Millisecond} {
		run(t, func(c delivery.Call) response {
			r := failsBad(status(500))(c)
			r.after = took
			return r
		}, func(w *world) {
			random := rand.New(rand.NewPCG(2, 2))
			const events = 100 * 6 * 60
			for i := range events {
				if random.IntN(10) == 0 {
					w.send(fmt.Sprint("bad", i), bad)
				} else {
					w.send(random.IntN(5000), good)
				}
				time.Sleep(10 * time.Millisecond)
			}
			w.sleep(time.Minute)
			inGoodChat := func(c *call) bool { return !strings.HasPrefix(c.chat, "bad") }
			delays := w.delays(inGoodChat)
			p99 := delays[len(delays)*99/100]
			w.Logf("app takes %s: p99 delay %s, longest %s, %d dead", took, p99, delays[len(delays)-1], w.count(event.Dead))
			if p99 >= 2*time.Second || len(delays) < events*89/100 || w.count(event.Dead) == 0 {
				w.Errorf("the p99 delay of %d events was %s, and %d bad ones died", len(delays), p99, w.count(event.Dead))
			}
		})
	}
}

func TestRandomFailuresKillNextToNothing(t *testing.T) {
	run(t, func(c delivery.Call) response {
		if rand.New(rand.NewPCG(c.Event.Seq, uint64(c.Attempt))).IntN(10) == 0 {
			return status(500)
		}
		return status(200)
	}, func(w *world) {
		for i := range 100_000 {
			w.send(i%1000, good)
			time.Sleep(10 * time.Millisecond)
		}
		w.sleep(10 * time.Minute)
		w.wantCount(event.Pending, 0)
		if dead := w.count(event.Dead); dead > 1 {
			w.Errorf("%d events in 100,000 died", dead)
		}
	})
}

func TestAnEventThatCrashesTheApp(t *testing.T) {
	for name, whileDown := range map[string]response{"direct": refused, "behind a proxy": status(502)} {
		for _, every := range []time.Duration{0, 50 * time.Millisecond, 4 * time.Second} {
			t.Run(fmt.Sprintf("%s/traffic every %s", name, every), func(t *testing.T) {
				run(t, nil, func(w *world) {
					var back time.Time
					w.become(func(c delivery.Call) response {
						if time.Now().Before(back) {
							return whileDown
						}
						if c.Event.Type == bad {
							back = time.Now().Add(3 * time.Second)
							close(w.crash)
							w.crash = make(chan struct{})
						}
						return slow(time.Second)
					})
					if every > 0 {
						w.chatter(every, 10*time.Second)
					}
					poison := w.send("a", bad)
					w.send("a", good)
					w.send("a", good)
					if every > 0 {
						w.chatter(every, 10*time.Minute)
					}
					w.sleep(20 * time.Minute)
					w.wantState(poison, event.Dead)
					w.wantCount(event.Delivered, len(w.store.Records())-1)
				})
			})
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for _, tc := range []struct {
		answer response
		wait   time.Duration
	}{
		{busy(429, 90*time.Second), 90 * time.Second},
		{busy(503, 90*time.Second), 90 * time.Second},
		{busy(429, 24*time.Hour), time.Hour},
		{busy(429, time.Millisecond), time.Second},
		{status(429), 2 * time.Second},
	} {
		run(t, failsBad(tc.answer), func(w *world) {
			told := w.send("a", bad)
			w.chatter(tc.wait/4, 10*tc.wait)
			calls := w.callsOf(told)
			for i := 1; i < len(calls); i++ {
				if gap := calls[i].start.Sub(calls[i-1].start) - latency; gap != tc.wait {
					w.Errorf("the chat waited %s; want %s", gap, tc.wait)
				}
			}
			if used := w.store.Record(told).Progress.Used; used > 0 || len(calls) != 10 {
				w.Errorf("%d calls used %d attempts", len(calls), used)
			}
			w.wantCount(event.Pending, 1)
		})
	}
}

func TestThreeBusyChatsMakeTheUpstreamWait(t *testing.T) {
	run(t, failsBad(busy(429, time.Minute)), func(w *world) {
		for chat := range 3 {
			if !w.Healthy() {
				w.Errorf("the upstream waits after %d chats", chat)
			}
			w.send(chat, bad)
			w.sleep(latency)
		}
		fresh := w.send("new", good)
		w.sleep(time.Minute - time.Millisecond)
		w.wantCalls(fresh, 0)
		w.sleep(time.Millisecond)
		w.wantCalls(fresh, 1)
	})
}

func TestReloadsLeaveALongCallAlone(t *testing.T) {
	run(t, always(slow(90*time.Second)), func(w *world) {
		first, second := w.send("a", good), w.send("a", good)
		for i := range 8 {
			w.sleep(5 * time.Second)
			w.Configure(nil)
			w.sleep(5 * time.Second)
			w.reload(func(c *delivery.Config) { c.Fingerprint, c.Policy.Concurrency = fmt.Sprint(i), 1+i })
		}
		w.wantCalls(second, 0)
		w.sleep(2 * time.Minute)
		w.wantCalls(first, 1)
		w.wantAllInOrder()
	})
}
