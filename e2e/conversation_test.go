package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

// An option set to an hour shows that it holds events back, and a reload that shortens it lets them go. How long each
// waits is tested on a fake clock, in package delivery.

func conversing(upstreamOptions string) string {
	return inbox{options: "time at", upstreamOptions: upstreamOptions}.site()
}

// say posts a message that was written at some second of the provider's clock, and returns its body.
func (s *stack) say(id string, second int) string {
	s.t.Helper()
	body := fmt.Sprintf(`{"chat":"ana", "at":%d, "text":%q}`, 1_800_000_000+second, id)
	rigtest.Send(s.t, s.sender, rig.Event{ID: id, Body: []byte(body)})
	return body
}

func TestSettleSortsAChatAcrossARestart(t *testing.T) {
	t.Parallel()
	s := start(t, conversing("settle 1h"))
	s.say("third", 3)
	s.say("first", 1)
	s.restart()
	s.say("second", 2)
	s.send("", "chatless")
	s.call("chatless")
	s.wantNotCalled("first", "second", "third")

	s.reload(conversing("settle 1ms"))
	s.wantCalls("ana", "first", "second", "third")
}

func TestABatchIsOneSignedRequestThatSurvivesAKill(t *testing.T) {
	t.Parallel()
	s := start(t, conversing("settle 1h\nbatch"))
	s.app.Answer(func(_ http.ResponseWriter, call rig.Call) { <-call.Context().Done() })
	second, first := s.say("second", 2), s.say("first", 1)
	s.reload(conversing("settle 1ms\nbatch"))
	batches := func(n int) []rig.Call {
		calls, err := s.app.WaitCalls(n, func(rig.Call) bool { return true })
		s.must(err)
		return calls
	}
	batches(1)
	earliest := s.say("earliest", 0)
	s.caddy.Kill()
	s.app.Answer(func(http.ResponseWriter, rig.Call) {})
	s.must(s.caddy.Start())

	calls := batches(3)
	for i, members := range [][]string{{first, second}, {first, second}, {earliest}} {
		if want := "[" + strings.Join(members, ",") + "]"; string(calls[i].Body) != want {
			t.Errorf("call %d is %s, want %s", i, calls[i].Body, want)
		}
		s.must(calls[i].Verify(rig.Secret))
		wantHeader(t, calls[i].Header, "Inbox-Batch-Size", fmt.Sprint(len(members)))
		wantHeader(t, calls[i].Header, "Inbox-Id", calls[i].ID())
	}
	if calls[0].ID() != calls[1].ID() || calls[1].ID() == calls[2].ID() || !strings.Contains(calls[0].ID(), "-batch-") {
		t.Errorf("the ids are %s, %s and %s", calls[0].ID(), calls[1].ID(), calls[2].ID())
	}
}

func TestRateHoldsEveryChat(t *testing.T) {
	t.Parallel()
	s := start(t, conversing("rate 1 1h"))
	s.deliver(rig.Message("first", "ana"))
	s.send("ben", "second")
	s.send("cai", "third")
	s.wantNotCalled("second", "third")
	s.reload(conversing("rate 100 1s"))
	s.wantCalls("ben", "second")
	s.wantCalls("cai", "third")
}

func TestGapHoldsOnlyItsChat(t *testing.T) {
	t.Parallel()
	s := start(t, conversing("gap 1h"))
	s.deliver(rig.Message("first", "ana"))
	s.send("ana", "second")
	s.deliver(rig.Message("other", "ben"))
	s.wantNotCalled("second")
	s.reload(conversing("gap 1ms"))
	s.wantCalls("ana", "first", "second")
}

func TestNothingIsSentUntilTheAppIsReady(t *testing.T) {
	t.Parallel()
	s := start(t, conversing("ready /healthz?deep=1"))
	var looks atomic.Int32
	s.app.Answer(func(w http.ResponseWriter, call rig.Call) {
		if call.Method == http.MethodGet && looks.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	s.deliver(rig.Message("first", "ana"))
	s.deliver(rig.Message("second", "ana"))
	var got []string
	for _, call := range s.app.Calls() {
		got = append(got, call.Method+" "+call.RequestURI)
	}
	if want := []string{"GET /healthz?deep=1", "GET /healthz?deep=1", "POST /hook", "POST /hook"}; !slices.Equal(got, want) {
		t.Errorf("the app got %q, want %q", got, want)
	}
}

func TestOptionsThatCannotWorkFailTheLoad(t *testing.T) {
	t.Parallel()
	s := prepare(t, conversing(""))
	publicKey := inbox{secret: "whpk_" + base64.StdEncoding.EncodeToString(make([]byte, 32)), upstreamOptions: "batch"}
	for config, fix := range map[string]string{
		strings.Replace(conversing("batch"), "provider standard", "provider twilio", 1): "sends forms",
		publicKey.site():                     "public-key",
		conversing("batch 0"):                "above 0",
		conversing("batch 1001"):             "1 to 1000",
		conversing("settle 2"):               "with a lower-case unit",
		conversing("gap 2d"):                 "up to 24h",
		conversing("settle 1m\nmax_age 30s"): "make max_age longer",
		conversing("rate 60"):                "rate <calls> <duration",
		conversing("rate 1m 60"):             "rate <calls> <duration",
		conversing("ready healthz"):          "like /healthz",
		conversing("ready http://app/ok"):    "like /healthz",
	} {
		if err := s.caddy.Validate(config); err == nil || !strings.Contains(err.Error(), fix) {
			t.Errorf("want %q in: %v", fix, err)
		}
	}
}
