package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/ops"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

// namedUpstream is the text of a further upstream, for an inbox's options.
func namedUpstream(name, address, options string) string {
	return fmt.Sprintf("upstream %s {\nname %s\n%s\n}\n", address, name, options)
}

// behind returns the same stack, looking at another app.
func (s stack) behind(app *rig.App) *stack {
	s.app = app
	return &s
}

func (s *stack) inboxStatus() ops.InboxStatus {
	s.t.Helper()
	return rigtest.Operate[ops.Status](s.t, s.caddy, "status", "").Inboxes[0]
}

func (s *stack) queueStatus(upstream string) ops.UpstreamStatus {
	s.t.Helper()
	for _, queue := range s.inboxStatus().Upstreams {
		if queue.Name == upstream {
			return queue
		}
	}
	s.t.Fatalf("the status has no upstream %q", upstream)
	return ops.UpstreamStatus{}
}

func TestAnUpstreamThatIsDownDelaysNoOther(t *testing.T) {
	t.Parallel()
	crm, crmSecret := rigtest.NewApp(t), rig.NewSecret()
	crm.Answer(rig.Verifying(crmSecret, rig.Status(http.StatusNoContent)))
	s := start(t, inbox{options: namedUpstream("crm", crm.Addr, "secret {env.CRM_SECRET}")}.site(), "CRM_SECRET="+crmSecret)

	ids := numbered("e", 20)
	s.send("a", ids...)
	s.wantCalls("a", ids...)
	rigtest.WaitLog(t, s.caddy, "outage began", `"upstream":"crm"`)
	if down, up := s.queueStatus("crm"), s.queueStatus("default"); down.Condition == "ok" || down.Pending != 21 || up.Condition != "ok" {
		t.Errorf("the upstream that is down is %+v, and the other %+v", down, up)
	}

	s.must(crm.Start())
	s.behind(crm).wantCalls("a", ids...)
	s.wantCalls("a", ids...)
	if s.behind(crm).call("e0").Verify(rig.Secret) == nil || s.call("e0").Verify(crmSecret) == nil {
		t.Error("a call passes with the other upstream's secret")
	}
}

func TestEachUpstreamRetriesByItself(t *testing.T) {
	t.Parallel()
	crm := rigtest.StartApp(t)
	s := start(t, inbox{options: namedUpstream("crm", crm.Addr, quickRetries)}.site())
	s.behind(crm).misbehaveOnce("e1", rig.Status(http.StatusInternalServerError))
	release := s.hold("e1")

	s.send("a", "e1", "e2")
	s.behind(crm).wantCalls("a", "e1", "e1", "e2")
	wantHeader(t, s.behind(crm).attempts("e1", 2)[1].Header, "Inbox-Attempt", "2")
	release()
	s.wantCalls("a", "e1", "e2")
	wantHeader(t, s.call("e1").Header, "Inbox-Attempt", "1")
}

func TestAnEventIsCommittedForEveryUpstreamAndStoredOnce(t *testing.T) {
	t.Parallel()
	others := []*rig.App{rigtest.NewApp(t), rigtest.NewApp(t), rigtest.NewApp(t)}
	var upstreams string
	for i, app := range others {
		upstreams += namedUpstream(fmt.Sprint("other", i), app.Addr, "")
	}
	s := prepare(t, inbox{options: upstreams}.site())
	s.must(s.caddy.Start())

	const events, size = 8, 512 << 10
	var sent []rig.Event
	for _, id := range numbered("e", events) {
		event := rig.Event{ID: id, Body: make([]byte, size)}
		rand.Read(event.Body) // so that no compression can hide a copy
		sent = append(sent, event)
	}
	rigtest.Send(t, s.sender, sent...)
	s.caddy.Kill()
	apps := append(others, s.app)
	for _, app := range apps {
		s.must(app.Start())
	}
	s.must(s.caddy.Start())

	for i, app := range apps {
		for _, event := range sent {
			if !slices.Equal(s.behind(app).call(event.ID).Body, event.Body) {
				t.Errorf("upstream %d got other bytes for %s", i, event.ID)
			}
		}
	}
	live := rigtest.Operate[ops.Status](t, s.caddy, "status", "").Store.LiveBytes
	if live < events*size || live >= 2*events*size {
		t.Errorf("%d bytes of bodies for %d upstreams take %d in the store", events*size, len(apps), live)
	}
}

func TestAddingAnUpstreamLeavesTheBacklogWhereItIs(t *testing.T) {
	t.Parallel()
	crm := rigtest.StartApp(t)
	s := prepare(t, inbox{}.site())
	s.must(s.caddy.Start())
	s.send("a", "old1", "old2")

	// The new upstream stands first in the Caddyfile: a backlog follows its name, not its place.
	s.reload(inbox{options: namedUpstream("crm", crm.Addr, "")}.site())
	s.send("a", "new")
	s.behind(crm).wantCalls("a", "new")
	s.must(s.app.Start())
	s.wantCalls("a", "old1", "old2", "new")
}
