package delivery_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/delivery"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/schedule"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/simulation/memstore"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// defaults are those of an upstream with no options.
var defaults = schedule.Policy{Concurrency: 64, Attempts: 6, BackoffFirst: 2 * time.Second, BackoffLongest: 5 * time.Minute}

// The types of event that the apps here tell apart.
const (
	good    = "good"
	bad     = "bad"
	receipt = "receipt"
)

// response is what an app does with one call.
type response struct {
	delivery.Answer
	after time.Duration
}

const latency = 20 * time.Millisecond

func status(code int) response {
	return response{delivery.Answer{Attempt: event.Attempt{Status: code}}, latency}
}

func ending(e delivery.Ending, after time.Duration) response {
	return response{delivery.Answer{Ending: e}, after}
}

func busy(code int, wait time.Duration) response {
	r := status(code)
	r.RetryAfter = wait
	return r
}

func slow(after time.Duration) response { return response{status(200).Answer, after} }

var refused = ending(delivery.Unreachable, time.Millisecond)

// app is called with the world's lock held.
type app func(delivery.Call) response

func always(r response) app { return func(delivery.Call) response { return r } }

func failsBad(failure response) app {
	return func(c delivery.Call) response {
		if slices.ContainsFunc(eventsOf(c), func(ev *event.Event) bool { return ev.Type == bad }) {
			return failure
		}
		return status(200)
	}
}

func eventsOf(c delivery.Call) []*event.Event { return append([]*event.Event{c.Event}, c.More...) }

// call is one call as the app saw it.
type call struct {
	seq                  uint64
	members              []uint64
	batch                uint64
	chat                 string
	attempt              int
	start                time.Time
	delivered, cancelled bool
}

// world is a real dispatcher between a store in memory and a scripted app, on a fake clock.
type world struct {
	*testing.T
	*delivery.Dispatcher
	store  *memstore.Store
	shared delivery.Shared
	config delivery.Config
	logs   *observer.ObservedLogs

	mu     sync.Mutex
	app    app
	calls  []*call
	inCall map[string]bool
	// crash ends the calls in flight as if their connections had dropped.
	crash chan struct{}
}

func run(t *testing.T, a app, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		w := &world{T: t, store: &memstore.Store{}, logs: logs, app: a, inCall: map[string]bool{}, crash: make(chan struct{})}
		w.shared = delivery.Shared{Log: zap.New(core), Budget: delivery.NewBudget(1 << 20)}
		w.config = delivery.Config{Policy: defaults, Caller: w, Fingerprint: "first"}
		w.start()
		defer func() { w.stop(0) }()
		w.sleep(2 * time.Minute) // past the ramp
		test(w)
	})
}

func (w *world) start() {
	w.Dispatcher = delivery.Start(w.store, event.Queue{Inbox: "in", Upstream: "up"}, w.shared)
	w.reload(func(*delivery.Config) {})
}

func (w *world) stop(grace time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	w.Stop(ctx)
}

func (w *world) restart() {
	w.stop(time.Second)
	w.start()
}

// crashAndRestart keeps only what is committed, and has it fed one event at a time.
func (w *world) crashAndRestart() {
	left := w.store.Snapshot()
	w.stop(0)
	w.store, left.FeedStep = left, 1
	w.start()
}

func (w *world) set(change func(*schedule.Policy)) {
	w.reload(func(c *delivery.Config) { change(&c.Policy) })
}

func (w *world) reload(change func(*delivery.Config)) {
	change(&w.config)
	w.Configure(new(w.config))
}

func (w *world) sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) become(a app) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.app = a
}

func (w *world) Call(ctx context.Context, c delivery.Call) delivery.Answer {
	seen := &call{seq: c.Event.Seq, chat: c.Event.Chat, attempt: c.Attempt, start: time.Now(), batch: c.Batch}
	for _, ev := range eventsOf(c) {
		seen.members = append(seen.members, ev.Seq)
	}
	w.mu.Lock()
	if w.inCall[seen.chat] {
		w.Errorf("event %d overlaps another call in chat %s", seen.seq, seen.chat)
	}
	w.inCall[seen.chat] = seen.chat != ""
	w.calls = append(w.calls, seen)
	crash := w.crash
	r := w.app(c)
	w.mu.Unlock()

	select {
	case <-time.After(r.after):
	case <-crash:
		r = ending(delivery.Dropped, 0)
	case <-ctx.Done():
		r = ending(delivery.Dropped, 0)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.inCall, seen.chat)
	seen.delivered, seen.cancelled = r.Delivered(), ctx.Err() != nil
	return r.Answer
}

func (w *world) append(ev *event.Event) uint64 {
	ev.ReceivedAt = time.Now()
	if err := w.store.Append(w.Context(), []store.Arrival{{Event: ev}}); err != nil {
		w.Fatal(err)
	}
	return ev.Seq
}

func (w *world) send(chat any, kind string) uint64 {
	return w.append(&event.Event{Chat: fmt.Sprint(chat), Type: kind, Receipt: kind == receipt})
}

// chatter sends good events at intervals for a while, each in a chat of its own.
func (w *world) chatter(every, during time.Duration) {
	for end := time.Now().Add(during); time.Now().Before(end); w.sleep(every) {
		w.send(time.Now().UnixNano(), good)
	}
}

// seen returns copies of the calls so far that match.
func (w *world) seen(match func(*call) bool) (calls []call) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.calls {
		if match(c) {
			calls = append(calls, *c)
		}
	}
	return calls
}

func (w *world) callsOf(seq uint64) []call { return w.seen(func(c *call) bool { return c.seq == seq }) }

func (w *world) deliveries() []call { return w.seen(func(c *call) bool { return c.delivered }) }

func (w *world) callsSince(t time.Time) []call {
	return w.seen(func(c *call) bool { return !c.start.Before(t) })
}

func (w *world) count(state event.State) int {
	stats, _ := w.store.Stats(w.Context())
	return stats.Queues[0].Counts[state]
}

func (w *world) wantCount(state event.State, want int) {
	w.Helper()
	if got := w.count(state); got != want {
		w.Fatalf("%d events are %s; want %d", got, state, want)
	}
}

func (w *world) wantState(seq uint64, want event.State) {
	w.Helper()
	if r := w.store.Record(seq); r.State != want {
		w.Fatalf("event %d is %s, with %+v; want it %s", seq, r.State, r.Progress, want)
	}
}

func (w *world) wantCalls(seq uint64, want int) {
	w.Helper()
	if got := len(w.callsOf(seq)); got != want {
		w.Fatalf("event %d had %d calls; want %d", seq, got, want)
	}
}

func (w *world) wantLogged(snippet string, want int) {
	w.Helper()
	if got := w.logs.FilterMessageSnippet(snippet).Len(); got != want {
		w.Errorf("%d lines say %q; want %d", got, snippet, want)
	}
}

// wantAllInOrder checks that every event was delivered once, in its chat's order.
func (w *world) wantAllInOrder() {
	w.Helper()
	last := map[string]uint64{}
	deliveries := w.deliveries()
	for _, c := range deliveries {
		if c.chat != "" && c.seq <= last[c.chat] {
			w.Fatalf("chat %s got event %d after %d", c.chat, c.seq, last[c.chat])
		}
		last[c.chat] = c.seq
	}
	w.wantCount(event.Delivered, len(w.store.Records()))
	w.wantCount(event.Delivered, len(deliveries))
}

// wantSent checks all calls so far, written as "[1 2] [3]".
func (w *world) wantSent(want string) {
	w.Helper()
	var got []string
	for _, c := range w.callsSince(time.Time{}) {
		got = append(got, fmt.Sprint(c.members))
	}
	if got := strings.Join(got, " "); got != want {
		w.Fatalf("the calls were %q; want %q", got, want)
	}
}

func (w *world) explain(seq uint64) delivery.Explanation {
	return w.Explain(seq, event.LaneOf(w.store.Record(seq).Event.Chat))
}

func (w *world) wantReason(seq uint64, want schedule.Reason) delivery.Explanation {
	w.Helper()
	got := w.explain(seq)
	if got.Reason != want {
		w.Fatalf("event %d is explained as %+v; want %q", seq, got, want)
	}
	return got
}

func (w *world) change(action store.Action, seqs ...uint64) {
	w.Helper()
	if n, err := w.store.Change(w.Context(), store.Filter{Seqs: seqs}, store.Change{Action: action}); err != nil || n != len(seqs) {
		w.Fatalf("changed %d of %d events: %v", n, len(seqs), err)
	}
	w.sleep(0)
}

// delays returns how long each matching event waited for its first call, shortest first.
func (w *world) delays(match func(*call) bool) (delays []time.Duration) {
	for _, c := range w.seen(func(c *call) bool { return c.attempt == 1 && match(c) }) {
		delays = append(delays, c.start.Sub(w.store.Record(c.seq).Event.ReceivedAt))
	}
	slices.Sort(delays)
	return delays
}
