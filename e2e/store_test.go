package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store/bolt"
)

func filesUnder(t *testing.T, dir string) (paths []string) {
	t.Helper()
	rigtest.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func entriesOf(t *testing.T, dir string) []fs.DirEntry {
	t.Helper()
	entries, err := os.ReadDir(dir)
	rigtest.Check(t, err)
	return entries
}

func TestStoreIsPrivateAndItsPathIsLogged(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct{ global, path string }{
		"default":  {"", "data/caddy/webhook_inbox/inbox.db"},
		"relative": {"{\nwebhook_inbox {\nstore bolt new/dir/events.db\n}\n}\n", "new/dir/events.db"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, tt.global+inbox{}.site())
			s.deliver(rig.Message("hello", "ana"))
			want, err := os.Stat(filepath.Join(s.caddy.Dir, tt.path))
			s.must(err)
			if mode := want.Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
				t.Errorf("the store has mode %o, want 600", mode)
			}
			_, err = s.caddy.WaitLog(1, func(line rig.Line) bool {
				for _, field := range line.Fields {
					if path, _ := field.(string); filepath.IsAbs(path) && strings.Contains(line.Logger, "webhook_inbox") {
						if got, err := os.Stat(path); err == nil && os.SameFile(got, want) {
							return true
						}
					}
				}
				return false
			})
			s.must(err)
		})
	}
}

// stored counts each inbox's events by state, in a copy of the running server's store. A copy that a commit tore
// gives nothing.
func (s *stack) stored() map[string][event.States]int {
	s.t.Helper()
	content, err := os.ReadFile(s.caddy.StorePath())
	s.must(err)
	s.writeFile("copy.db", string(content))
	snapshot := bolt.Open(filepath.Join(s.caddy.Dir, "copy.db"), bolt.Options{})
	defer snapshot.Close()
	stats, _ := snapshot.Stats(s.t.Context())
	counts := map[string][event.States]int{}
	for _, queue := range stats.Queues {
		counts[queue.Queue.Inbox] = queue.Counts
	}
	return counts
}

func TestRetentionRemovesOnlyDeliveredEvents(t *testing.T) {
	t.Parallel()
	down := rigtest.NewApp(t).Addr
	s := start(t, inbox{options: "name brief\nretain 200ms"}.site(
		inbox{path: "/kept", options: "name kept"}.String(),
		inbox{path: "/pending", options: "name pending\nretain 200ms", address: down}.String(),
		inbox{path: "/dead", options: "name dead\nretain 200ms", address: down, upstreamOptions: "max_age 1ms"}.String(),
	))
	s.at("/kept").deliver(rig.Message("kept", "ben"))
	s.at("/pending").send("ben", "pending")
	s.at("/dead").send("ben", "dead")
	rigtest.WaitLog(t, s.caddy, "webhook_inbox", "set aside")
	s.deliver(rig.Message("brief", "ana"))

	s.poll(func() bool {
		counts := s.stored()
		return counts["brief"] == [event.States]int{} &&
			counts["kept"][event.Delivered] == 1 && counts["pending"][event.Pending] == 1 && counts["dead"][event.Dead] == 1
	})
	// The id outlives the event.
	s.send("ana", "brief")
	s.wantCalls("ana", "brief")
}

func TestIDIsForgottenAfterRemember(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{options: "remember 200ms"}.site())
	s.poll(func() bool {
		s.send("ana", "hello")
		return len(s.callsIn("ana")) > 1
	})
}
