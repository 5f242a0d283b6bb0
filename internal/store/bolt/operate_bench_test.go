package bolt

import (
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store/storetest"
)

// BenchmarkOperate works on a million delivered events of 1 KiB. Apart from the page, each search finds too few to
// stop early, and so looks at every entry.
func BenchmarkOperate(b *testing.B) {
	const stored = 1_000_000
	s, body := Open(filepath.Join(b.TempDir(), "inbox.db"), Options{}), storetest.Noise(1<<10)
	defer s.Close()
	must := func(b *testing.B, err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	other := benchArrival(0, body)
	other.Event.Inbox, other.Event.Chat, other.Event.Type = "other", "other", "other"
	must(b, s.Append(b.Context(), []store.Arrival{other}))
	term, err := s.Lead(b.Context(), event.Queue{Inbox: "other", Upstream: "app"}, func([]store.Waiting) {})
	must(b, err)
	term.Record(store.Outcome{Seq: 1, State: event.Delivered}, func(error) {})
	wait := deliver(b, s, stored)
	pump(b, s, stored, 2, 1000, body)
	wait()

	for _, c := range []struct {
		name   string
		filter store.Filter
	}{
		{"page", store.Filter{}},
		{"chat", store.Filter{Chats: []string{"a", "b", "c", "d", "e", "f", "other"}}},
		{"id", store.Filter{EventID: other.Event.ID}},
		{"type", store.Filter{Type: "other"}},
		{"inbox", store.Filter{Inbox: "other"}},
		{"state", store.Filter{States: []event.State{event.Dead}}},
		{"time", store.Filter{Until: other.Event.ReceivedAt.Add(1)}},
		{"contains", store.Filter{Contains: []string{"nowhere to be found"}}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				found := 0
				must(b, s.Search(b.Context(), store.Query{Filter: c.filter, NewestFirst: true}, func(store.Entry) bool {
					found++
					return found < 50
				}))
			}
		})
	}
	b.Run("replay100000", func(b *testing.B) {
		last, _, err := s.Read(b.Context(), 100_002, 0)
		must(b, err)
		defer watchIntake(b, s, body)()
		for b.Loop() {
			count, err := s.Change(b.Context(), store.Filter{Until: last.ReceivedAt}, store.Change{Action: store.Replay})
			must(b, err)
			b.ReportMetric(float64(count), "replayed")
		}
	})
	b.Run("compact", func(b *testing.B) {
		defer watchIntake(b, s, body)()
		for b.Loop() {
			must(b, s.Compact(b.Context()))
		}
		b.ReportMetric(float64(s.state.Load().file.size.Load())/1e9, "GB")
	})
}

// watchIntake has 16 senders append until stop is called, which reports their rate and their longest wait.
func watchIntake(b *testing.B, s *Store, body []byte) (stop func()) {
	var (
		wg      sync.WaitGroup
		mu      sync.Mutex
		longest time.Duration
		count   int
	)
	stopped, began := make(chan struct{}), time.Now()
	for range 16 {
		wg.Go(func() {
			for !isClosed(stopped) {
				sent := time.Now()
				if err := s.Append(b.Context(), []store.Arrival{benchArrival(0, body)}); err != nil {
					b.Error(err)
					return
				}
				mu.Lock()
				longest, count = max(longest, time.Since(sent)), count+1
				mu.Unlock()
			}
		})
	}
	return func() {
		close(stopped)
		wg.Wait()
		b.ReportMetric(longest.Seconds()*1000, "ms-longest-append")
		b.ReportMetric(float64(count)/time.Since(began).Seconds(), "appends/s")
	}
}
