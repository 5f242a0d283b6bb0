package faults

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"net/http"
	"os"
	"runtime"
	"slices"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/ledger"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

// leaveBacklog leaves a stopped store in which events of these sizes wait, in one chat.
func (h *harness) leaveBacklog(sizes ...int) (events []rig.Event) {
	f := h.flows[0]
	h.start()
	release := f.app.Hold()
	for _, size := range sizes {
		events = append(events, f.Compose("chat", size))
		f.Send(events[len(events)-1])
	}
	h.caddy.Kill()
	release()
	h.crash()
	return events
}

// requireOutOfService checks that the log names the store and the cause, that the inbox refuses a new event, which
// it returns, and that Caddy's other site works.
func (h *harness) requireOutOfService(cause ...string) rig.Event {
	t, f := h.t, h.flows[0]
	t.Helper()
	event := f.Compose("chat", 100)
	if status := f.Offer(event); status != http.StatusServiceUnavailable {
		t.Errorf("the inbox answered %d, want 503", status)
	}
	rigtest.WaitLog(t, h.caddy, slices.Concat(cause, []string{`"level":"error"`, "inbox.db"})...)

	req, err := http.NewRequest(http.MethodGet, h.caddy.URL("/"), nil)
	rigtest.Check(t, err)
	req.Host = "localhost"
	if answer, err := rigtest.NewSender(t, "").Do(req); err != nil || string(answer.Body) != otherSite {
		t.Errorf("the other site answered %d %q (%v)", answer.Status, answer.Body, err)
	}
	return event
}

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b) // It can't fail.
	return b
}

// pages returns the size of n pages of a bbolt file, whose header gives the size of one.
func pages(file []byte, n int) int { return n * int(binary.NativeEndian.Uint32(file[24:])) }

func TestUnusableFile(t *testing.T) {
	const restore = "restore it from a backup"
	rewrite := func(change func([]byte) []byte) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			rigtest.Check(t, os.WriteFile(path, change(readFile(t, path)), 0o600))
		}
	}
	for _, tc := range []struct {
		name   string
		damage func(t *testing.T, path string)
		logged []string
	}{
		{"empty", rewrite(func([]byte) []byte { return nil }), []string{"empty", restore}},
		{"cut to 100 bytes", rewrite(func(b []byte) []byte { return b[:100] }), []string{restore}},
		{"cut to its headers", rewrite(func(b []byte) []byte { return b[:pages(b, 2)] }), []string{"truncated", restore}},
		{"cut among its events", rewrite(func(b []byte) []byte { return b[:pages(b, 8)] }), []string{"truncated", restore}},
		{"all noise", rewrite(func(b []byte) []byte { return noise(len(b)) }), []string{"damaged", restore}},
		{"all zeros", rewrite(func(b []byte) []byte { clear(b); return b }), []string{"damaged", restore}},
		{"noise in one header", rewrite(func(b []byte) []byte { copy(b[pages(b, 1):], noise(100)); return b }), []string{restore}},
		{"noise after the headers", rewrite(func(b []byte) []byte { copy(b[pages(b, 2):], noise(len(b))); return b }), []string{restore}},
		{"zeros after the headers", rewrite(func(b []byte) []byte { clear(b[pages(b, 2):]); return b }), []string{restore}},
		{"a newer format", func(t *testing.T, path string) {
			db, err := bbolt.Open(path, 0, nil)
			rigtest.Check(t, err)
			defer db.Close()
			rigtest.Check(t, db.Update(func(tx *bbolt.Tx) error {
				return tx.Bucket([]byte("meta")).Put([]byte("format"), []byte("99"))
			}))
		}, []string{"newer format", "run the newer build"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			h := newHarness(t, t.TempDir(), "", plainInbox)
			h.leaveBacklog(200, 40<<10, 200, 40<<10)
			backup := readFile(t, h.storePath)
			tc.damage(t, h.storePath)
			damaged := readFile(t, h.storePath)

			h.start()
			refused := h.requireOutOfService(tc.logged...)
			rigtest.Check(t, h.caddy.Reload(h.caddy.Config))
			if !bytes.Equal(readFile(t, h.storePath), damaged) {
				t.Error("the file was changed")
			}

			// With the file put right, the inbox goes on without a restart.
			rigtest.Check(t, os.WriteFile(h.storePath+".restored", backup, 0o600))
			rigtest.Check(t, os.Rename(h.storePath+".restored", h.storePath))
			h.flows[0].Send(refused)
			h.flows[0].Deliver("chat", 100)
			h.audit()
		})
	}
}

func TestLockedFile(t *testing.T) {
	h := newHarness(t, t.TempDir(), "", plainInbox)
	h.leaveBacklog(200, 200)
	before := readFile(t, h.storePath)
	other, err := bbolt.Open(h.storePath, 0, nil)
	rigtest.Check(t, err)
	defer other.Close()

	h.start()
	refused := h.requireOutOfService("locked by another process")
	if !bytes.Equal(readFile(t, h.storePath), before) {
		t.Error("the file was changed")
	}
	rigtest.Check(t, other.Close())
	h.flows[0].Send(refused)
	h.flows[0].Deliver("chat", 100)
	h.audit()
}

func TestFileDamagedWhileInUse(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows doesn't let a mapped file be cut")
	}
	for name, damage := range map[string]func([]byte) []byte{
		"emptied":     func([]byte) []byte { return nil },
		"overwritten": func(b []byte) []byte { return noise(len(b)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHarness(t, t.TempDir(), "", plainInbox)
			f := h.flows[0]
			h.start()
			release := f.app.Hold()
			for range 3 {
				f.Send(f.Compose("chat", 200))
			}
			damaged := damage(readFile(t, h.storePath))
			rigtest.Check(t, os.WriteFile(h.storePath, damaged, 0o600))
			release()

			h.requireOutOfService()
			h.stop()
			if !bytes.Equal(readFile(t, h.storePath), damaged) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestDamagedRecordIsNeverDelivered(t *testing.T) {
	bodyEnd := func(event rig.Event) []byte { return event.Body[len(event.Body)-40:] }
	for _, tc := range []struct {
		name string
		size int
		part func(rig.Event) []byte
	}{
		{"in a small body", 200, bodyEnd},
		{"in a large body", 100 << 10, bodyEnd},
		{"in its id", 200, func(event rig.Event) []byte { return append([]byte{byte(len(event.ID))}, event.ID...) }},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			h := newHarness(t, t.TempDir(), "", plainInbox)
			events := h.leaveBacklog(200, 200, tc.size, 200)
			victim, behind := events[2], events[3]

			// Free pages hold older copies, so every copy gets the flipped bit.
			file, good := readFile(t, h.storePath), tc.part(victim)
			if !bytes.Contains(file, good) {
				t.Fatalf("the file doesn't hold %q", good)
			}
			bad := bytes.Clone(good)
			bad[len(bad)/2] ^= 1
			rigtest.Check(t, os.WriteFile(h.storePath, bytes.ReplaceAll(file, good, bad), 0o600))

			h.start()
			h.flows[0].Deliver("chat", 100)
			want := []ledger.Finding{{Breach: ledger.Reordered, ID: behind.ID}, {Breach: ledger.Lost, ID: victim.ID}}
			if got := h.findings(); !slices.Equal(got, want) {
				t.Fatalf("found %v, want only the gap: %v", got, want)
			}
			rigtest.WaitLog(t, h.caddy, "damaged")
		})
	}
}
