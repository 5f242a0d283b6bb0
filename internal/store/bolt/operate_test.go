package bolt

import (
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store/storetest"
)

func TestRepeatsAreCountedWithoutWrites(t *testing.T) {
	r := newRig(t, defaultSizes)
	seq := r.Add(arrival("a"))
	for round := 1; round <= 2; round++ {
		before := r.commits.Load()
		for range 100 {
			r.Repeat(arrival("a"), seq)
		}
		if commits := r.commits.Load() - before; commits > 0 {
			t.Errorf("repeats made %d commits", commits)
		}
		r.flushKeys()
		if got := r.Entry(seq).Repeats; got != 100*round {
			t.Errorf("counted %d repeats of %d", got, 100*round)
		}
	}
}

func TestStatsSaysWhenFull(t *testing.T) {
	r := newRig(t, defaultSizes)
	wantFull := func(want bool) {
		t.Helper()
		if stats, err := r.Store.Stats(t.Context()); err != nil || stats.Full != want {
			t.Fatalf("Full = %t, want %t: %v", stats.Full, want, err)
		}
	}
	r.bolt().SetMaxSize(2 << 20)
	wantFull(false)
	seqs := r.fill("event", "max_size")
	wantFull(true)
	// No new event is needed to show that there is room.
	r.Change(store.Filter{}, store.Discard, len(seqs))
	wantFull(false)
}

// A change that is reported as failed may be in the file, so the leader must start afresh.
func TestChangeWhoseSyncFails(t *testing.T) {
	inBubble(t, defaultSizes, func(r *rig) {
		seqs := r.AddMany("event", 2)
		l := r.Lead(app)
		l.Want(seqs...)
		r.failSyncs.Store(true)
		_, err := r.bolt().Change(r.Context(), store.Filter{Seqs: seqs[:1]}, store.Change{Action: store.Skip})
		r.wantError(err, store.ErrUnavailable, "check the disk")
		r.failSyncs.Store(false)
		storetest.Await(r.T, l.Lost(), "the end of the term")
		r.Lead(app).Want(seqs[1])
	})
}

func TestChangesWhileABacklogLoads(t *testing.T) {
	r := newRig(t, sizes{recentKeys: 1000, flushStep: 1000, generation: 1000, backlogStep: 1, sweepStep: 50})
	seqs := r.AddMany("event", 600)
	first := r.Lead(app)
	first.Finish(event.Dead, seqs[:300]...)
	first.Release()

	// The changes begin from within the first step of the backlog, with most of it still to come.
	fed, joined := map[uint64]bool{}, 0
	var changes sync.WaitGroup
	began := make(chan struct{})
	term, err := r.Store.Lead(t.Context(), app, func(waiting []store.Waiting) {
		if !isClosed(began) {
			changes.Go(func() { r.Change(store.Filter{Seqs: slices.Concat(seqs[300:310], seqs[590:])}, store.Skip, 20) })
			changes.Go(func() { r.Change(store.Filter{Seqs: seqs[:100]}, store.Replay, 100) })
			for tasks := 0; tasks < 2; runtime.Gosched() {
				r.bolt().mailbox.post(func(m *mail) { tasks = len(m.tasks) })
			}
			close(began)
		}
		for _, w := range waiting {
			if fed[w.Seq] == (w.News == store.Joined) {
				t.Errorf("event %d was fed twice as news %d", w.Seq, w.News)
			}
			if fed[w.Seq] = w.News == store.Joined; fed[w.Seq] {
				joined++
			} else {
				joined--
			}
		}
	})
	r.Must(err)
	storetest.Await(t, began, "the feed")
	changes.Wait()
	storetest.Await(t, term.CaughtUp(), "the backlog")
	term.Release()
	if joined != 380 || !fed[seqs[0]] || fed[seqs[300]] || fed[seqs[590]] || !fed[seqs[589]] {
		t.Errorf("the leader holds %d events, want 380", joined)
	}
}

func TestDamagedEventCanBeFoundAndDiscarded(t *testing.T) {
	r := newRig(t, defaultSizes)
	seqs := r.AddMany("event", 2)
	r.offline(func() {
		r.edit(func(v *view) error { return v.bucket(eventsBucket).Put(seqKey(seqs[0]), []byte("nonsense")) })
	})
	inChat := store.Filter{Chats: []string{"chat"}}
	if found := r.Search(store.Query{Filter: inChat}); len(found) != 2 || !found[0].Damaged || found[1].Damaged ||
		found[0].Event.Seq != seqs[0] || found[0].Event.Inbox != app.Inbox {
		t.Errorf("found %+v", found)
	}
	r.Change(inChat, store.Discard, 2)
	r.WantGone(seqs...)
}
