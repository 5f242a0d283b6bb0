package delivery_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/delivery"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/schedule"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/simulation/memstore"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// cluster is the world's store as one node of several sees it. A lease is to be had only when a test offers one.
type cluster struct {
	*memstore.Store
	store.Cluster
	world   *world
	offers  chan struct{}
	wanted  chan struct{}
	asking  atomic.Bool
	expired atomic.Bool
}

type lease struct {
	store.Term
	*cluster
}

func (c *cluster) Lead(ctx context.Context, q event.Queue, feed func([]store.Waiting)) (store.Term, error) {
	c.asking.Store(true)
	defer c.asking.Store(false)
	select {
	case <-c.offers:
		term, err := c.Store.Lead(ctx, q, feed)
		return lease{term, c}, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l lease) Held() bool              { return !l.expired.Load() }
func (l lease) Wanted() <-chan struct{} { return l.wanted }

func (l lease) Release() {
	l.world.mu.Lock()
	if len(l.world.inCall) > 0 {
		l.world.Errorf("the lease was released during calls: %v", l.world.inCall)
	}
	l.world.mu.Unlock()
	l.Term.Release()
}

func (w *world) joinCluster() *cluster {
	w.stop(0)
	c := &cluster{Store: w.store, world: w, offers: make(chan struct{}), wanted: make(chan struct{})}
	w.Dispatcher = delivery.Start(c, event.Queue{}, w.shared)
	w.sleep(time.Second)
	c.want("before any config", false, false)
	w.Configure(&w.config)
	c.offer()
	w.sleep(time.Minute) // past the ramp
	return c
}

func (c *cluster) offer() { c.offers <- struct{}{} }

func (c *cluster) want(when string, leading, asking bool) {
	c.world.Helper()
	if c.world.sleep(0); c.world.Status().Leading != leading || c.asking.Load() != asking {
		c.world.Fatalf("%s: leading %v, asking %v", when, c.world.Status().Leading, c.asking.Load())
	}
}

func TestALostLeaseCancelsCallsAndDropsOutcomes(t *testing.T) {
	run(t, always(status(200)), func(w *world) {
		c := w.joinCluster()
		w.reload(func(c *delivery.Config) { c.Replies = true })
		w.store.Break(memstore.Faults{Record: errDisk})
		uncommitted := w.send("a", good)
		w.sleep(time.Second)
		w.become(always(slow(time.Hour)))
		inCall := w.send("b", good)
		time.AfterFunc(time.Second, w.store.EndTerm)
		began := time.Now()
		if reply := w.AwaitReply(w.Context(), inCall); reply != nil || time.Since(began) != time.Second {
			w.Errorf("got %+v after %s", reply, time.Since(began))
		}
		c.want("after the loss", false, true)
		w.wantReason(inCall, schedule.NotLeading)
		if !w.callsOf(inCall)[0].cancelled || !w.Idle() {
			w.Fatalf("the call is %+v; idle %v", w.callsOf(inCall), w.Idle())
		}

		w.store.Break(memstore.Faults{})
		w.become(always(status(200)))
		c.offer()
		w.sleep(time.Minute)
		for _, seq := range []uint64{uncommitted, inCall} {
			w.wantCalls(seq, 2)
			if r := w.store.Record(seq); r.State != event.Delivered || len(r.Attempts) != 1 {
				w.Errorf("event %d is %+v", seq, r)
			}
		}
	})
}

func TestNothingIsSentOnALeaseThatHasRunOut(t *testing.T) {
	run(t, always(status(200)), func(w *world) {
		c := w.joinCluster()
		c.expired.Store(true)
		w.send("a", good)
		w.sleep(time.Minute)
		w.wantSent("")
		c.expired.Store(false)
		w.sleep(2 * time.Second)
		w.wantAllInOrder()
	})
}

func TestAFailedCommitIsRepeatedOnTheSameLease(t *testing.T) {
	run(t, always(status(200)), func(w *world) {
		w.joinCluster()
		w.store.Break(memstore.Faults{Record: errDisk})
		w.send("a", good)
		w.sleep(time.Minute)
		w.store.Break(memstore.Faults{})
		w.sleep(2 * time.Second)
		w.wantAllInOrder()
	})
}

func TestAParkedQueueIsLeftToOtherNodes(t *testing.T) {
	run(t, always(slow(time.Minute)), func(w *world) {
		c := w.joinCluster()
		seq := w.send("a", good)
		w.sleep(time.Second)
		w.Configure(nil)
		c.want("during the call", true, false)
		w.sleep(time.Minute)
		c.want("after the call", false, false)
		w.wantState(seq, event.Delivered)
		w.Configure(&w.config)
		c.want("back in the config", false, true)
		w.Configure(nil)
		c.want("parked again", false, false)
		w.wantLogged("", 0)
	})
}

func TestAWantedQueueIsHandedOverOnlyBetweenCalls(t *testing.T) {
	run(t, always(slow(3*time.Second)), func(w *world) {
		c := w.joinCluster()
		w.send("a", good)
		w.sleep(latency)
		c.wanted <- struct{}{}
		w.sleep(0)
		w.send("b", good)
		w.sleep(999 * time.Millisecond)
		w.wantSent("[1]")
		w.sleep(time.Millisecond)
		w.wantSent("[1] [2]")
		c.want("with a long call", true, false)

		w.sleep(2500 * time.Millisecond)
		c.wanted <- struct{}{}
		w.sleep(0)
		w.send("c", good)
		w.sleep(500 * time.Millisecond)
		c.want("once idle", false, true)
		w.wantSent("[1] [2]")
		w.wantCount(event.Delivered, 2)
	})
}

func TestAnOutageEndsForTheNodeThatLosesTheQueue(t *testing.T) {
	run(t, always(refused), func(w *world) {
		seen := w.observe()
		c := w.joinCluster()
		w.send("a", good)
		w.sleep(time.Second)
		c.wanted <- struct{}{}
		c.want("wanted during an outage", true, false)
		w.store.EndTerm()
		w.sleep(time.Minute)
		if len(*seen) != 2 || (*seen)[1].Outage != schedule.OutageEnded || !w.Status().OutageSince.IsZero() {
			w.Errorf("observed %+v", *seen)
		}
	})
}
