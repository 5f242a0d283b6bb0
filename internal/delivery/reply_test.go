package delivery_test

import (
	"context"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/delivery"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
)

func replies(body string, after time.Duration) app {
	return func(c delivery.Call) response {
		r := slow(after)
		if c.WantReply {
			r.Reply = &delivery.Reply{Status: 200, Body: []byte(body)}
		}
		return r
	}
}

// ask sends an event as intake does, from a store whose Append returns late, and waits 14 s for the reply.
func (w *world) ask(chat string, appendTakes time.Duration) (reply *delivery.Reply, seq uint64, waited time.Duration) {
	w.reload(func(c *delivery.Config) { c.Replies = true })
	began, ev := time.Now(), &event.Event{Chat: chat}
	seq = w.append(ev)
	time.Sleep(appendTakes)
	ctx, cancel := context.WithTimeout(w.Context(), 14*time.Second)
	defer cancel()
	return w.AwaitReply(ctx, seq), seq, time.Since(began)
}

func TestTheReplyIsPassedBack(t *testing.T) {
	for _, appendTakes := range []time.Duration{0, time.Second, 2 * time.Second} {
		run(t, replies("hello", time.Second), func(w *world) {
			reply, seq, _ := w.ask("a", appendTakes)
			if reply == nil || string(reply.Body) != "hello" || w.Status().LateReplies > 0 {
				w.Errorf("when Append takes %s the reply is %+v", appendTakes, reply)
			}
			w.sleep(time.Second)
			w.wantState(seq, event.Delivered)
		})
	}
}

func TestALateReplyIsRecordedUnlessEmpty(t *testing.T) {
	for body, late := range map[string]int{"hello": 1, "": 0} {
		run(t, replies(body, 20*time.Second), func(w *world) {
			reply, seq, waited := w.ask("a", 0)
			if reply != nil || waited != 14*time.Second {
				w.Errorf("got %+v after %s", reply, waited)
			}
			w.sleep(time.Minute)
			if marked := w.store.Record(seq).Attempts[0].LateReply; marked != (late == 1) || w.Status().LateReplies != uint64(late) {
				w.Errorf("reply %q: marked late %v, counted %d", body, marked, w.Status().LateReplies)
			}
			w.wantLogged("no longer waiting", late)
		})
	}
}

func TestTheProviderIsLetGoWhenNoReplyWillCome(t *testing.T) {
	const soon = time.Second
	for name, trouble := range map[string]func(*world){
		"the call fails": func(w *world) { w.become(always(response{status(500).Answer, soon})) },
		"the app goes down for another chat": func(w *world) {
			time.AfterFunc(soon-refused.after, func() { w.become(always(refused)); w.send("b", good) })
		},
		"the upstream leaves the config": func(w *world) { time.AfterFunc(soon, func() { w.Configure(nil) }) },
		"delivery stops":                 func(w *world) { time.AfterFunc(soon, func() { w.stop(0) }) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, replies("hello", time.Minute), func(w *world) {
				trouble(w)
				if reply, _, waited := w.ask("a", 0); reply != nil || waited != soon {
					w.Errorf("got %+v after %s", reply, waited)
				}
			})
		})
	}
}

func TestNobodyWaitsForAnAppThatIsDown(t *testing.T) {
	run(t, always(refused), func(w *world) {
		w.send("a", good)
		w.sleep(time.Second)
		if reply, _, waited := w.ask("b", 0); reply != nil || waited > 0 {
			w.Errorf("got %+v after %s", reply, waited)
		}
	})
}

func TestAReplyThatNobodyAsksForHoldsUpNothing(t *testing.T) {
	run(t, replies("hello", latency), func(w *world) {
		w.reload(func(c *delivery.Config) { c.Replies = true })
		w.send("a", good)
		w.send("a", good)
		w.sleep(time.Second)
		w.wantAllInOrder()
		w.wantLogged("no longer waiting", 0)
		w.sleep(5 * time.Second)
		w.wantLogged("no longer waiting", 2)
	})
}

func TestAProviderThatAsksAfterAFailureIsLetGo(t *testing.T) {
	run(t, always(status(500)), func(w *world) {
		if reply, _, waited := w.ask("a", time.Second); reply != nil || waited != time.Second {
			w.Errorf("got %+v after %s", reply, waited)
		}
	})
}

func TestAReplyAfterAShortWaitIsMarkedLate(t *testing.T) {
	run(t, replies("hello", 2*time.Second), func(w *world) {
		w.reload(func(c *delivery.Config) { c.Replies = true })
		seq := w.send("a", good)
		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		reply := w.AwaitReply(ctx, seq)
		w.sleep(2 * time.Second)
		if attempt := w.store.Record(seq).Attempts[0]; reply != nil || !attempt.LateReply {
			w.Errorf("got %+v, and the attempt is %+v", reply, attempt)
		}
	})
}
