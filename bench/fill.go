package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/bench/load"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/engine"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store/bolt"
)

// Large stores are filled through the store's own API, in batches, which is several times quicker than through Caddy.

var queue = event.Queue{Inbox: inboxName, Upstream: "default"}

// fillers work side by side, so that one makes events while the other's are committed.
const fillers = 2

// withStore opens the store of a Caddy that is not running.
func withStore(dir string, work func(store.Store) error) error {
	s := bolt.Open((&rig.Caddy{Dir: dir}).StorePath(), bolt.Options{})
	return errors.Join(work(s), s.Close())
}

// timeline tells when a store got its nth item.
type timeline struct {
	mu     sync.Mutex
	counts []int
	times  []time.Time
}

func (t *timeline) add(count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := len(t.counts); n > 0 {
		count += t.counts[n-1]
	}
	t.counts, t.times = append(t.counts, count), append(t.times, time.Now())
}

// age returns the retention under which about the first n items have just expired.
func (t *timeline) age(n int) time.Duration {
	i, _ := slices.BinarySearch(t.counts, n)
	return time.Since(t.times[min(i, len(t.times)-1)])
}

// filling describes what to put in a store.
type filling struct {
	count int
	next  func(filler int) (store.Arrival, error)
	// then gets each batch once it is committed.
	then func([]store.Arrival) error
	// retain is the sweep's, if not the default.
	retain time.Duration
}

// fill sweeps as it goes, as a running inbox does.
func (b *bench) fill(s store.Store, f filling) error {
	const sweepEvery = 50_000
	retention := engine.DefaultRetention
	retention.Retain = cmp.Or(f.retain, retention.Retain)
	for left := f.count; left > 0; left -= sweepEvery {
		if err := b.appendAll(s, f, min(left, sweepEvery)); err != nil {
			return err
		}
		if err := s.Sweep(b.ctx, func(string) store.Retention { return retention }); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) appendAll(s store.Store, f filling, count int) error {
	batchSize := min(2000, f.count/50)
	group, ctx := errgroup.WithContext(b.ctx)
	for filler := range fillers {
		group.Go(func() (err error) {
			for left := (count + filler) / fillers; left > 0; left -= batchSize {
				batch := make([]store.Arrival, min(left, batchSize))
				for i := range batch {
					if batch[i], err = f.next(filler); err != nil {
						return err
					}
				}
				if err := s.Append(ctx, batch); err != nil {
					return err
				}
				if err := f.then(batch); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// arrivalsOf returns a maker of the setup's events as intake would store them, entered in the ledger as acknowledged.
func arrivalsOf(s setup, ledger *load.Ledger) (func(filler int) (store.Arrival, error), error) {
	s.Senders = fillers
	source := load.NewSource(s.Traffic, ledger)
	sign, err := s.preset.signer()
	if err != nil {
		return nil, err
	}
	verifier, err := s.preset.provider()
	if err != nil {
		return nil, err
	}
	const host = "127.0.0.1:8080"
	return func(filler int) (store.Arrival, error) {
		ev, now := source.Next(filler), time.Now()
		if err := sign(&ev, ""); err != nil {
			return store.Arrival{}, err
		}
		request := requestOf(&ev, "")
		verdict, err := verifier.Receive(&request, now)
		if err != nil {
			return store.Arrival{}, err
		}
		verifier.Redact(&request)
		request.Header.Set("X-Forwarded-For", "127.0.0.1")
		request.Header.Set("X-Forwarded-Host", host)
		request.Header.Set("X-Forwarded-Proto", "http")
		ledger.Acknowledge(ev.Serial)
		item := verdict.Items[0]
		return store.Arrival{
			Key: item.Key, Remember: engine.DefaultRetention.Remember, Upstreams: []string{queue.Upstream},
			Event: &event.Event{
				Inbox: inboxName, ReceivedAt: now, ID: item.ID, Type: item.Type, Chat: item.Chat, Time: item.Time,
				Request: event.Request{Host: host, URI: hookPath, Header: request.Header, Body: item.Body},
			},
		}, nil
	}, nil
}

// fillWaiting stores events that the setup's ledger expects at the app.
func (b *bench) fillWaiting(s store.Store, setup setup) error {
	next, err := arrivalsOf(setup, setup.ledger)
	if err != nil {
		return err
	}
	return b.fill(s, filling{count: b.stored, next: next, then: func([]store.Arrival) error { return nil }})
}

// fillDelivered stores events that were delivered at the first attempt, and reports each batch to filled.
func (b *bench) fillDelivered(s store.Store, setup setup, filled func(count int)) error {
	next, err := arrivalsOf(setup, new(load.Ledger))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience) // Lead waits for a store that could not be opened
	defer cancel()
	term, err := s.Lead(ctx, queue, func([]store.Waiting) {})
	if err != nil {
		return err
	}
	defer term.Release()
	deliver := func(batch []store.Arrival) (err error) {
		recorded := make(chan error, len(batch))
		for _, arrival := range batch {
			term.Record(store.Outcome{
				Seq: arrival.Event.Seq, State: event.Delivered, Progress: event.Progress{Calls: 1},
				Attempt: &event.Attempt{At: time.Now(), Took: time.Millisecond, Status: http.StatusNoContent},
			}, func(err error) { recorded <- err })
		}
		term.Flush()
		for range batch {
			err = cmp.Or(err, <-recorded)
		}
		filled(len(batch))
		return err
	}
	return b.fill(s, filling{count: b.stored, next: next, then: deliver})
}

// fillIDs leaves ids whose events are gone: it stores empty events that no upstream wants, and sweeps them away.
func (b *bench) fillIDs(s store.Store, count int, filled func(count int)) error {
	remember := engine.DefaultRetention.Remember
	next := func(int) (store.Arrival, error) {
		return store.Arrival{Key: rand.Text(), Remember: remember, Event: &event.Event{Inbox: inboxName, ReceivedAt: time.Now()}}, nil
	}
	return b.fill(s, filling{count: count, next: next, retain: time.Nanosecond, then: func(batch []store.Arrival) error {
		filled(len(batch))
		return nil
	}})
}

// countDelivered returns the number of delivered events that the store still has.
func countDelivered(ctx context.Context, s store.Store) (int, error) {
	stats, err := s.Stats(ctx)
	count := 0
	for _, q := range stats.Queues {
		count += q.Counts[event.Delivered]
	}
	return count, err
}
