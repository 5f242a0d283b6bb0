package faults

import (
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/diskfault"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/ledger"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

var cuts = flag.Int("cuts", 0, "how many times to cut the power (default 3, or 20 under CI=true)")

// newDisk must come before newHarness, so that Caddy has gone by the time that the disk is closed.
func newDisk(t *testing.T, dir string, decide func(diskfault.Call) diskfault.Verdict) *diskfault.Disk {
	t.Helper()
	disk, err := diskfault.New(dir, diskfault.All, decide)
	if errors.Is(err, diskfault.ErrUnsupported) {
		rigtest.Skip(t, "%v", err)
	}
	rigtest.Check(t, err)
	t.Cleanup(disk.Close)
	return disk
}

func TestPowerCuts(t *testing.T) {
	volume := mountVolume(t)
	var killAt atomic.Uint32 // a diskfault.Op
	disk := newDisk(t, volume.dir, func(call diskfault.Call) diskfault.Verdict {
		return diskfault.Verdict{Kill: call.Op == diskfault.Op(killAt.Load()) && rand.N(4) == 0}
	})
	h := newHarness(t, volume.dir, underLoad, everyInbox...)
	drain := h.load()

	n := count(*cuts, 3, 20)
	for i := range n {
		rigtest.Check(t, disk.Start(h.caddy.Start))
		h.runAWhile(300)
		// A kill at a random moment mostly finds Caddy in a sync, which the kernel then finishes. So two cuts in
		// three come just before a sync or a write, when a commit is half done.
		if op := []diskfault.Op{0, diskfault.Sync, diskfault.Write}[i%3]; op != 0 {
			killAt.Store(uint32(op))
			ledger.Await(t, "Caddy to be killed in a commit", func() bool { return !h.caddy.Running() })
			killAt.Store(0)
		}
		h.crash()
		if i%2 == 1 {
			writeBackSome(t, h.storePath)
		}
		volume.cutPower()
	}
	h.start()
	drain()
	h.audit()
	h.report("%d power cuts", n)
}

// The control: the same cut must lose events if the disk only pretends to sync.
func TestPowerCutLosesEventsWithoutSyncs(t *testing.T) {
	volume := mountVolume(t)
	disk := newDisk(t, volume.dir, func(call diskfault.Call) diskfault.Verdict {
		return diskfault.Verdict{Skip: call.Op == diskfault.Sync}
	})
	h := newHarness(t, volume.dir, "", plainInbox)
	f := h.flows[0]
	h.start() // The file itself is created with real syncs, so that there is a store to come back to.
	f.Deliver("chat", 100)
	h.stop()

	rigtest.Check(t, disk.Start(h.caddy.Start))
	release := f.app.Hold()
	for range 100 {
		f.Send(f.Compose("chat", 100))
	}
	h.caddy.Kill()
	release()
	h.crash()
	volume.cutPower()

	h.start()
	f.Deliver("chat", 100)
	if !slices.ContainsFunc(h.findings(), func(f ledger.Finding) bool { return f.Breach == ledger.Lost }) {
		t.Error("nothing was lost, so these power cuts can't reveal a missing sync")
	}
	h.report("1 power cut with syncs skipped")
}
