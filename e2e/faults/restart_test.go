package faults

import (
	"flag"
	"fmt"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

var (
	kills    = flag.Int("kills", 0, "how many times to kill Caddy (default 5, or 100 under CI=true)")
	restarts = flag.Int("restarts", 0, "how many times to stop and start Caddy (default 2, or 20 under CI=true)")
	reloads  = flag.Int("reloads", 0, "how many times to reload Caddy (default 10, or 200 under CI=true)")
)

// underLoad bounds the store in long runs, which then also crash while delivered events are being removed.
const underLoad = "max_size 64MiB"

func TestKills(t *testing.T) {
	h := newHarness(t, t.TempDir(), underLoad, everyInbox...)
	drain := h.load()
	n := count(*kills, 5, 100)
	for range n {
		h.start()
		h.runAWhile(300)
		h.crash()
	}
	h.start()
	drain()
	h.audit()
	h.report("%d kills", n)
}

func TestCleanRestartsRepeatNothing(t *testing.T) {
	h := newHarness(t, t.TempDir(), underLoad, everyInbox...)
	drain := h.load()
	n := count(*restarts, 2, 20)
	for range n {
		h.start()
		h.runAWhile(300)
		h.stop()
	}
	h.start()
	drain()
	h.audit()
	h.report("%d clean restarts", n)
}

func TestReloadsRepeatAndRefuseNothing(t *testing.T) {
	h := newHarness(t, t.TempDir(), underLoad, everyInbox...)
	h.start()
	drain := h.load()
	n := count(*reloads, 10, 200)
	for i := range n {
		h.runAWhile(100)
		// Every other config is the same as the one before.
		rigtest.Check(t, h.caddy.Reload(h.config(fmt.Sprint("concurrency ", 4+i/2%3*30))))
	}
	drain()
	h.audit()
	if refusals := h.refusals(); refusals > 0 {
		t.Errorf("%d requests were refused", refusals)
	}
	h.report("%d reloads", n)
}
