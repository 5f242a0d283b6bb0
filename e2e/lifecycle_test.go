package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

// underTraffic runs disturb while several chats send without pause. It then requires that no request was refused,
// and that the app got every event once, in order, and never two of a chat at once.
func (s *stack) underTraffic(rounds int, disturb func(round int)) {
	s.t.Helper()
	var busy sync.Map
	s.app.Answer(rig.Verifying(rig.Secret, func(_ http.ResponseWriter, call rig.Call) {
		if other, overlaps := busy.LoadOrStore(call.Chat(), call.ID()); overlaps {
			s.t.Errorf("%s arrived while %s was in flight", call.ID(), other)
		}
		time.Sleep(2 * time.Millisecond) // the app's work, so that disturbances meet calls in flight
		busy.Delete(call.Chat())
	}))

	chats := numbered("chat", 6)
	acknowledged := make([][]string, len(chats))
	ctx, stop := context.WithCancel(s.t.Context())
	var senders sync.WaitGroup
	defer senders.Wait()
	defer stop()
	for i, chat := range chats {
		senders.Go(func() { acknowledged[i] = s.sendUntil(ctx, chat) })
	}
	for round := range rounds {
		rigtest.WaitCalls(s.t, s.app, len(s.app.Calls())+len(chats))
		disturb(round)
	}
	stop()
	senders.Wait()
	s.sender.Client.CloseIdleConnections() // a replaced server may be about to close one
	for i, chat := range chats {
		s.wantCalls(chat, acknowledged[i]...)
	}
}

// sendUntil returns the ids that were acknowledged. It never retries: a request whose connection Caddy closes at a
// reload has not reached the handler, so it must not reach the app either.
func (s *stack) sendUntil(ctx context.Context, chat string) (acknowledged []string) {
	pace := time.Tick(5 * time.Millisecond)
	for n := 0; ctx.Err() == nil; n++ {
		id := fmt.Sprint(chat, "-", n)
		switch status, err := s.sender.Send(rig.Message(id, chat)); {
		case err != nil:
		case status == http.StatusNoContent:
			acknowledged = append(acknowledged, id)
		default:
			s.t.Errorf("%s was refused with %d", id, status)
			return acknowledged
		}
		<-pace
	}
	return acknowledged
}

func TestReloadsUnderTraffic(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{}.site())
	s.underTraffic(10, func(round int) {
		s.must(s.caddy.Reload(inbox{upstreamOptions: fmt.Sprint("concurrency ", 4+round/2)}.site()))
	})
}

// badConfigs returns configs that fail at each stage of a load. All would send events to another app.
func badConfigs(other *rig.App) []string {
	astray := inbox{address: other.Addr}
	_, takenPort, _ := strings.Cut(other.Addr, ":")
	return []string{
		astray.site("no_such_directive"),
		astray.site(inbox{path: "/unset", options: "name unset", secret: "{env.UNSET_SECRET}"}.String()),
		// Apps start in no fixed order, so the inbox's may have started when the listener fails.
		"http://:" + takenPort + " {\nbind 127.0.0.1\n" + astray.String() + "}\n",
	}
}

func (s *stack) failToReload(config string) {
	s.t.Helper()
	if s.caddy.Reload(config) == nil {
		s.t.Fatalf("this config loaded:\n%s", config)
	}
}

func TestFailedReloadsUnderTraffic(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{}.site())
	other := rigtest.StartApp(t)
	configs := badConfigs(other)
	s.underTraffic(4*len(configs), func(round int) { s.failToReload(configs[round%len(configs)]) })
	if calls := other.Calls(); len(calls) > 0 {
		t.Errorf("a config that was rejected delivered %d events", len(calls))
	}
}

func TestValidateUnderTraffic(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{}.site())
	s.underTraffic(2, func(int) { s.must(s.caddy.Validate(s.caddy.Config)) })
}

func TestValidateCreatesNoFile(t *testing.T) {
	t.Parallel()
	for _, global := range []string{"", "{\nwebhook_inbox {\nstore bolt deep/down/inbox.db\n}\n}\n"} {
		s := prepare(t, global+inbox{}.site())
		s.must(s.caddy.Validate(s.caddy.Config))
		if left := entriesOf(t, s.caddy.Dir); len(left) > 0 {
			t.Errorf("validate left %q", left)
		}
	}
}

func TestSlowCallOutlivesValidateAndReloads(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{}.site())
	release := s.hold("slow")
	s.send("ana", "slow", "next")
	slow := s.call("slow")

	s.must(s.caddy.Validate(s.caddy.Config))
	s.reload(s.caddy.Config)
	for _, config := range badConfigs(rigtest.StartApp(t)) {
		s.failToReload(config)
	}
	s.reload(inbox{upstreamOptions: "concurrency 2\nheader_up X-Config new"}.site())
	s.wantCalls("ben")

	if slow.Context().Err() != nil {
		t.Error("the slow call was cancelled")
	}
	s.wantNotCalled("next")
	release()
	s.wantCalls("ana", "slow", "next")
	wantHeader(t, s.call("next").Header, "X-Config", "new")
}

func TestBacklogGoesOutAfterARestartWithoutARequest(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*stack){
		"stopped": func(s *stack) { s.must(s.caddy.Stop()) },
		"killed":  func(s *stack) { s.caddy.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := prepare(t, inbox{}.site())
			s.must(s.caddy.Start())
			chats := numbered("chat", 4)
			for _, chat := range chats {
				s.send(chat, numbered(chat+"-", 5)...)
			}
			end(s)

			s.must(s.app.Start())
			s.must(s.caddy.Start())
			rigtest.WaitCalls(t, s.app, 5*len(chats))
			for _, chat := range chats {
				s.wantCalls(chat, numbered(chat+"-", 5)...)
			}
		})
	}
}

func TestShutdownLetsACallFinishAndStartsNoOther(t *testing.T) {
	t.Parallel()
	s := start(t, "{\ngrace_period 1m\n}\n"+inbox{}.site())
	release := s.hold("slow")
	s.send("ana", "slow", "next")
	s.call("slow")

	stopped := make(chan error, 1)
	go func() { stopped <- s.caddy.Stop() }()
	rigtest.WaitLog(t, s.caddy, "exiting")
	time.Sleep(500 * time.Millisecond) // the rest of the app's work, which a prompt exit would cut off
	release()
	s.must(<-stopped)
	s.wantNotCalled("next")

	s.must(s.caddy.Start())
	s.wantCalls("ana", "slow", "next")
}

func TestShutdownGivesUpOnACallThatHangs(t *testing.T) {
	t.Parallel()
	for name, global := range map[string]string{"by default": "", "after grace_period": "{\ngrace_period 100ms\n}\n"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, global+inbox{}.site())
			release := s.hold("hung")
			s.send("ana", "hung", "next")
			s.call("hung")
			s.must(s.caddy.Stop())

			release()
			s.must(s.caddy.Start())
			s.wantCalls("ana", "hung", "hung", "next")
		})
	}
}

func TestWaitingEventsFollowAFixedAddress(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{address: rigtest.NewApp(t).Addr}.site())
	s.send("ana", "first", "second")
	s.reload(inbox{}.site())
	s.call("second")
	s.wantCalls("ana", "first", "second")
}

// A failure at the old address says nothing of the new one, even if it comes after the reload.
func TestCallThatFailsAfterTheAddressWasFixedGoesAtOnce(t *testing.T) {
	t.Parallel()
	const slowRetries = "backoff 1h 1h"
	wrong := rigtest.StartApp(t)
	s := start(t, inbox{address: wrong.Addr, upstreamOptions: slowRetries}.site())
	fixed, announceFix := context.WithCancel(t.Context())
	defer announceFix()
	wrong.Answer(func(w http.ResponseWriter, _ rig.Call) {
		<-fixed.Done()
		w.WriteHeader(http.StatusNotFound)
	})
	s.send("ana", "hello")
	rigtest.WaitCalls(t, wrong, 1)

	s.reload(inbox{upstreamOptions: slowRetries}.site())
	announceFix()
	s.wantCalls("ana", "hello")
}

func TestEventsOutliveTheirInbox(t *testing.T) {
	t.Parallel()
	for name, interim := range map[string]string{
		"inbox renamed":    inbox{options: "name renamed"}.site(),
		"upstream renamed": inbox{upstreamOptions: "name renamed"}.site(),
		"no inbox left":    rig.Site("respond 404"),
		"store moved":      "{\nwebhook_inbox {\nstore bolt elsewhere.db\n}\n}\n" + inbox{}.site(),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, inbox{address: rigtest.NewApp(t).Addr}.site())
			s.send("ana", "first", "second")
			s.reload(interim)
			rigtest.WaitLog(t, s.caddy, "webhook_inbox", "they are kept", `"pending":2`)
			s.restart()
			s.wantNotCalled("first", "second")

			s.reload(inbox{}.site())
			s.call("second")
			s.wantCalls("ana", "first", "second")
		})
	}
}
