package storetest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

var searchCases = []testCase{
	{"a search describes each entry", entryContents},
	{"each field of a filter", filters},
	{"pages in both directions", paging},
	{"a search can be cancelled", cancelledSearch},
	{"history is bounded", boundedHistory},
}

var crm = event.Queue{Inbox: Queue.Inbox, Upstream: "crm"}

// Operable returns the store as an operator sees it.
func (r *Rig) Operable() store.Operable { return r.Store.(store.Operable) }

// AddTo appends a new arrival for these upstreams of [Queue]'s inbox.
func (r *Rig) AddTo(id string, upstreams ...string) uint64 {
	r.Helper()
	a := NewArrival(id)
	a.Upstreams = upstreams
	return r.Add(a)
}

// Search returns all that a query finds.
func (r *Rig) Search(query store.Query) (entries []store.Entry) {
	r.Helper()
	r.Must(r.Operable().Search(r.Context(), query, func(entry store.Entry) bool {
		entries = append(entries, entry)
		return true
	}))
	return entries
}

// Entry returns the one entry of an event.
func (r *Rig) Entry(seq uint64) store.Entry {
	r.Helper()
	entries := r.Search(store.Query{Filter: only(seq), MaxBody: 1 << 20})
	if len(entries) != 1 {
		r.Fatalf("event %d has %d entries, want 1", seq, len(entries))
	}
	return entries[0]
}

func only(seqs ...uint64) store.Filter { return store.Filter{Seqs: seqs} }

// wantEntries checks the entries that match, each written as "id inbox/upstream state", in any order.
func (r *Rig) wantEntries(filter store.Filter, want ...string) {
	r.Helper()
	var got []string
	for _, e := range r.Search(store.Query{Filter: filter}) {
		got = append(got, fmt.Sprintf("%s %s/%s %s", e.Event.ID, e.Event.Inbox, e.Upstream, e.State))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		r.Errorf("%+v found %q, want %q", filter, got, want)
	}
}

func seqsOf(entries []store.Entry) (seqs []uint64) {
	for _, entry := range entries {
		seqs = append(seqs, entry.Event.Seq)
	}
	return seqs
}

func entryContents(r *Rig) {
	a, began := ancient("a"), time.Now().Truncate(time.Millisecond)
	a.Remember = 2 * forever
	seq := r.Add(a)
	attempt := event.Attempt{At: began, Took: time.Second, Status: 422, Detail: "detail", Answer: []byte("\x00no\xff"), LateReply: true}
	progress := event.Progress{Calls: 2, Used: 1}
	r.Must(r.Lead(Queue).Try(store.Outcome{Seq: seq, State: event.Dead, Progress: progress, Attempt: &attempt, Reason: "refused"}))
	r.Repeat(a, seq)
	r.Repeat(a, seq)
	for range 2 {
		e := r.Entry(seq)
		if !SameEvent(e.Event, a.Event) || e.Damaged || e.BodySize != len(a.Event.Request.Body) || e.Repeats != 2 ||
			e.Upstream != Queue.Upstream || e.State != event.Dead || e.Since.Before(began) || e.Progress != progress ||
			e.Reason != "refused" || len(e.History) != 1 || !e.History[0].At.Equal(began) {
			r.Fatalf("found %+v", e)
		}
		if e.History[0].At = began; !reflect.DeepEqual(e.History[0], attempt) {
			r.Errorf("the attempt is %+v, want %+v", e.History[0], attempt)
		}
		r.Reopen()
	}
	if e := r.Search(store.Query{MaxBody: 3})[0]; len(e.Event.Request.Body) > 0 || e.BodySize != len(a.Event.Request.Body) {
		r.Errorf("a body over MaxBody: got %q of %d bytes", e.Event.Request.Body, e.BodySize)
	}
}

func filters(r *Rig) {
	old, large, other := ancient("old"), NewArrival("large"), NewArrival("other")
	old.Event.Chat, old.Event.Type = "+1555", "status"
	large.Event.Request.Body = []byte(strings.Repeat("x", 100_000) + "needle")
	other.Event.Inbox, other.Event.Chat = "other", "1555"
	first, both, last := r.Add(old), r.AddTo("both", "app", "crm"), r.AddTo("ignored")
	r.Add(large)
	r.Add(other)
	l := r.Lead(Queue)
	l.Finish(event.Dead, first)
	l.Finish(event.Delivered, both)

	const (
		dead, delivered, ignored = "old inbox/app dead", "both inbox/app delivered", "ignored inbox/ ignored"
		inCRM, inApp, inOther    = "both inbox/crm pending", "large inbox/app pending", "other other/app pending"
	)
	r.wantEntries(store.Filter{}, dead, delivered, ignored, inCRM, inApp, inOther)
	r.wantEntries(only(last, both, last+1000, both), delivered, inCRM, ignored)
	r.wantEntries(only(last + 1000))
	r.wantEntries(store.Filter{Inbox: "other"}, inOther)
	r.wantEntries(store.Filter{Inbox: "none"})
	r.wantEntries(store.Filter{Upstream: "crm"}, inCRM)
	r.wantEntries(store.Filter{States: []event.State{event.Ignored, event.Dead}}, dead, ignored)
	r.wantEntries(store.Filter{Chats: []string{"+1555", "1555", "555"}}, dead, inOther)
	r.wantEntries(store.Filter{Type: "status"}, dead)
	r.wantEntries(store.Filter{EventID: "both"}, delivered, inCRM)
	r.wantEntries(store.Filter{Contains: []string{"needle", `"old"`}}, dead, inApp)
	r.wantEntries(store.Filter{Until: old.Event.ReceivedAt})
	r.wantEntries(store.Filter{Since: old.Event.ReceivedAt, Until: old.Event.ReceivedAt.Add(time.Millisecond)}, dead)
	r.wantEntries(store.Filter{Since: time.Now().Add(-time.Hour), Inbox: "inbox", Upstream: "app", Chats: []string{"chat"}}, delivered, inApp)
}

func paging(r *Rig) {
	all := r.AddMany("event", 1500)
	l := r.Lead(Queue)
	l.Finish(event.Delivered, all[100:1200]...)
	r.Sweep(0, time.Hour)
	l.Finish(event.Dead, all[50], all[1300])
	l.Finish(event.Delivered, all[1350:1400]...)
	both := r.AddTo("both", "app", "crm")
	want := slices.Concat(all[:100], all[1200:], []uint64{both, both})

	for _, newestFirst := range []bool{false, true} {
		for _, filter := range []store.Filter{{}, only(append(all, both)...)} {
			query := store.Query{Filter: filter, NewestFirst: newestFirst}
			if got := seqsOf(r.Search(query)); !slices.Equal(got, want) {
				r.Fatalf("newest first %t: found %v, want %v", newestFirst, got, want)
			}
			for _, at := range []int{1, 99, 301, len(want) - 1} {
				query.After = want[at]
				if got := seqsOf(r.Search(query)); !slices.Equal(got, want[at+1:]) {
					r.Fatalf("newest first %t, after %d: found %v", newestFirst, query.After, got)
				}
			}
		}
		slices.Reverse(want)
	}
}

func cancelledSearch(r *Rig) {
	r.AddMany("event", 600)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	found := 0
	err := r.Operable().Search(ctx, store.Query{}, func(store.Entry) bool { found++; cancel(); return true })
	if !errors.Is(err, context.Canceled) || found == 600 {
		r.Errorf("a cancelled search found %d and returned %v", found, err)
	}
	found = 0
	r.Must(r.Operable().Search(r.Context(), store.Query{}, func(store.Entry) bool { found++; return false }))
	if found != 1 {
		r.Errorf("yield was called %d times after it returned false", found-1)
	}
}

func boundedHistory(r *Rig) {
	const calls = store.MaxAttempts + 3
	seq, l, long := r.Add(NewArrival("a")), r.Lead(Queue), strings.Repeat("x", 5000)
	for i := range calls {
		attempt := &event.Attempt{At: time.Now(), Status: 500 + i, Detail: long, Answer: []byte(long)}
		r.Must(l.Try(store.Outcome{Seq: seq, Progress: event.Progress{Calls: i + 1}, Attempt: attempt}))
	}
	h := r.Entry(seq).History
	if len(h) != store.MaxAttempts || h[0].Status != 500 || h[len(h)-1].Status != 500+calls-1 ||
		len(h[0].Detail) != store.MaxDetail || len(h[0].Answer) != store.MaxAnswer {
		r.Errorf("the history is %+v", h)
	}
}
