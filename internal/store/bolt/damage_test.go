package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"go.etcd.io/bbolt"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store/storetest"
)

// pages lists a closed store's pages of the given kinds.
func (r *rig) pages(kinds ...string) (ids []int) {
	db, err := bbolt.Open(r.path, 0o600, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true})
	r.Must(err)
	defer db.Close()
	r.Must(db.View(func(tx *bbolt.Tx) error {
		for id := 2; ; id++ {
			page, err := tx.Page(id)
			if page == nil {
				return err
			}
			if slices.Contains(kinds, page.Type) {
				ids = append(ids, id)
			}
			if page.Type != "free" {
				id += page.OverflowCount
			}
		}
	}))
	return ids
}

// spoil calls change with the offset of every copy of text in a closed store.
func (r *rig) spoil(text []byte, change func(offset int)) {
	r.Helper()
	contents := r.contents()
	if !bytes.Contains(contents, text) {
		r.Fatalf("%q is not in the file", text)
	}
	for at := 0; bytes.Contains(contents[at:], text); at++ {
		at += bytes.Index(contents[at:], text)
		change(at)
	}
}

func (r *rig) zeroPageWith(text []byte) {
	r.spoil(text, func(offset int) { r.writeAt(make([]byte, pageSize), offset/pageSize*pageSize) })
}

func TestDamagedRecord(t *testing.T) {
	for name, c := range map[string]struct {
		size int
		text string
	}{"head": {100, "its chat"}, "body": {100, "<bad>"}, "chunk": {100_000, "<bad>"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, defaultSizes)
			a := sized("bad", c.size)
			a.Event.Chat = "its chat"
			before, bad, after := r.Add(arrival("before")), r.Add(a), r.Add(arrival("after"))
			r.offline(func() { r.spoil([]byte(c.text), func(offset int) { r.writeAt([]byte("X"), offset) }) })

			_, _, err := r.Store.Read(r.Context(), bad, math.MaxInt)
			r.wantError(err, store.ErrDamaged, "checksum")
			r.Read(before)
			r.Read(after)
			l := r.Lead(app)
			l.Want(before, bad, after)
			l.Finish(event.Delivered, bad)
			r.Sweep(0, 0)
			r.WantGone(bad)
		})
	}
}

func TestRecordUnderAnotherNumber(t *testing.T) {
	r := newRig(t, defaultSizes)
	seqs := r.AddMany("event", 2)
	r.offline(func() {
		r.edit(func(v *view) error {
			events := v.bucket(eventsBucket)
			return events.Put(seqKey(seqs[0]), events.Get(seqKey(seqs[1])))
		})
	})
	_, _, err := r.Store.Read(r.Context(), seqs[0], math.MaxInt)
	r.wantError(err, store.ErrDamaged, "checksum")
}

func TestDamagedEntryIsMadeAnew(t *testing.T) {
	r := newRig(t, defaultSizes)
	seqs := r.AddMany("event", 3)
	r.offline(func() {
		key := place{event.Pending, 1, seqs[1]}.key()
		r.edit(func(v *view) error { return v.entries(event.Pending).Put(key[:], []byte("nonsense")) })
	})
	l := r.Lead(app)
	if w := l.Next(3)[1]; w.Seq != seqs[1] || w.Lane != event.LaneOf("chat") {
		t.Fatalf("fed %+v", w)
	}
	l.Finish(event.Delivered, seqs...)
	r.WantCounts(app, storetest.Counts{event.Delivered: 3})
	r.wantLogged(1, "part of the store is damaged")
}

func TestDamagedPageOfEntries(t *testing.T) {
	inBubble(t, defaultSizes, func(r *rig) {
		seqs := r.AddMany("event", 2000)
		key := place{event.Pending, 1, seqs[1000]}.key()
		r.offline(func() { r.zeroPageWith(key[:]) })
		l := r.Lead(app)
		synctest.Wait()
		fed := l.Next(l.Unread())
		if lost := len(seqs) - len(fed); lost < 1 || lost > pageSize/50 || fed[len(fed)-1].Seq != seqs[1999] {
			r.Fatalf("%d of %d events were fed", len(fed), len(seqs))
		}
		r.wantLogged(1, "part of the store is damaged")

		// These three share a transaction.
		var bad, good error
		var wg sync.WaitGroup
		wg.Add(2)
		l.Record(store.Outcome{Seq: seqs[1000], State: event.Delivered}, func(err error) { bad = err; wg.Done() })
		l.Record(store.Outcome{Seq: seqs[0], State: event.Delivered}, func(err error) { good = err; wg.Done() })
		r.Read(r.Add(arrival("new")))
		wg.Wait()
		r.wantError(bad, store.ErrUnavailable, "is damaged")
		r.Must(good)
	})
}

// Events that are fed can be finished, although bbolt would like to merge their emptying page with the damaged one.
func TestNeighboursOfADamagedPage(t *testing.T) {
	inBubble(t, defaultSizes, func(r *rig) {
		seqs := r.AddMany("event", 800)
		key := place{event.Pending, 1, seqs[400]}.key()
		r.offline(func() { r.zeroPageWith(key[:]) })
		l := r.Lead(app)
		synctest.Wait()
		fed := l.Next(l.Unread())
		for _, w := range fed {
			l.Finish(event.Delivered, w.Seq)
		}
		last := r.Add(arrival("new"))
		l.Finish(event.Delivered, last)
		r.WantCounts(app, storetest.Counts{len(seqs) - len(fed), len(fed) + 1, 0, 0})
		r.Reopen()
		r.Lead(app).Want(r.Add(arrival("after a restart")))
	})
}

func TestDamagedPageOfKeys(t *testing.T) {
	r := newRig(t, defaultSizes)
	r.AddMany("old", 2000)
	r.flushKeys()
	key := store.HashKey(app.Inbox, "old7")
	r.offline(func() { r.zeroPageWith(append(key[:], 8)) })

	r.Add(arrival("old7"))
	seqs := r.AddMany("new", 2000)
	r.flushKeys()
	r.Reopen()
	r.Repeat(arrival("new7"), seqs[7])
	r.Sweep(0, 0)
}

// Whichever page is lost, nothing panics or hangs, and no event is read wrongly.
func TestEveryPageInTurn(t *testing.T) {
	base := newRig(t, sizes{recentKeys: 100, flushStep: 100, generation: 100, backlogStep: 100, sweepStep: 100})
	seqs := append(base.AddMany("event", 400), base.Add(sized("large", 150_000)))
	base.Lead(app).Finish(event.Delivered, seqs[:200]...)
	want := map[uint64]*event.Event{}
	for _, seq := range seqs {
		want[seq] = base.Read(seq)
	}
	base.Must(base.Store.Close())

	for _, page := range base.pages("leaf", "branch") {
		for name, spoil := range map[string]func(*rig){
			"zeros": func(r *rig) { r.writeAt(make([]byte, pageSize), page*pageSize) },
			"noise": func(r *rig) { r.writeAt(storetest.Noise(600), page*pageSize+100) },
		} {
			t.Run(fmt.Sprint(name, page), func(t *testing.T) {
				inBubble(t, base.sizes, func(r *rig) {
					r.offline(func() { r.Must(os.WriteFile(r.path, base.contents(), 0o600)); spoil(r) })
					r.useDespiteDamage(want)
				})
			})
		}
	}
}

func (r *rig) useDespiteDamage(want map[uint64]*event.Event) {
	for seq := range want {
		ev, _, err := r.Store.Read(r.Context(), seq, math.MaxInt)
		if errors.Is(err, store.ErrUnavailable) {
			return
		}
		if err == nil && !storetest.SameEvent(ev, want[seq]) {
			r.Fatalf("event %d was read wrongly", seq)
		}
	}
	l := r.Lead(app)
	synctest.Wait()
	var outcomes []store.Outcome
	for i, w := range l.Next(l.Unread()) {
		if w.Seq <= 200 || i > 0 && w.Seq <= outcomes[i-1].Seq {
			r.Fatalf("event %d was fed out of turn", w.Seq)
		}
		outcomes = append(outcomes, store.Outcome{Seq: w.Seq, State: event.Delivered})
	}
	_ = l.Try(outcomes[:min(len(outcomes), 5)]...)
	if a := arrival("new"); r.try(a) == nil && !storetest.SameEvent(r.Read(a.Event.Seq), a.Event) {
		r.Fatal("a new event was acknowledged, but not stored")
	}
	_ = r.Store.Sweep(r.Context(), func(string) store.Retention { return store.Retention{} })
	_, _ = r.Store.Stats(r.Context())
}
