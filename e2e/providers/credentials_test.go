package providers_test

import (
	"crypto/hmac"
	"crypto/sha1"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

func TestEachAttemptIsSignedAfreshInEveryFamily(t *testing.T) {
	s := start(t, "standard", "tolerance 3h", "upstream APP {\nbackoff 100ms 100ms\nattempts 1000\n}")
	s.app.Answer(rig.Status(http.StatusInternalServerError))
	r := s.request("/hook", "{}", "Webhook-Id", "e1", "Svix-Id", "e1")
	s.do(s.signed(r, time.Now().Add(-2*time.Hour)), http.StatusNoContent)

	first := s.calls(1)[0]
	later, err := s.app.WaitCalls(1, func(call rig.Call) bool {
		return call.Header.Get("Webhook-Timestamp") != first.Header.Get("Webhook-Timestamp")
	})
	rigtest.Check(t, err)
	for _, call := range []rig.Call{first, later[0]} {
		rigtest.Check(t, call.Verify(rig.Secret))
		for _, name := range []string{"Id", "Timestamp", "Signature"} {
			equal(t, "Svix-"+name, call.Header.Get("Svix-"+name), call.Header.Get("Webhook-"+name))
		}
	}
	if original := (rig.Call{Request: &http.Request{Header: r.Header}, Body: r.Body}); original.Verify(rig.Secret) == nil {
		t.Error("the original headers pass too, so the test shows nothing")
	}
}

func TestSlacksRetryHeadersAreDropped(t *testing.T) {
	s := start(t, "slack")
	s.send(`{"event_id":"Ev1"}`, "X-Slack-Retry-Num", "2", "X-Slack-Retry-Reason", "http_timeout")
	header := s.calls(1)[0].Header
	equal(t, "retry headers", header.Get("X-Slack-Retry-Num")+header.Get("X-Slack-Retry-Reason"), "")
}

// The steps of docs/providers.md, with an event waiting throughout.
func TestRotatingASecretLosesNothing(t *testing.T) {
	const fresh = "fresh-secret"
	s := start(t, "meta")
	s.app.Stop()
	s.send(whatsApp("m1:US.1"), "X-Hub-Signature", "sha1=00")

	rigtest.Check(t, s.caddy.Reload(s.site(inbox("/hook", "meta", "secret {env.WEBHOOK_SECRET} "+fresh))))
	s.send(whatsApp("m2:US.1"))
	s.provider = newProvider(t, "meta", fresh)
	s.send(whatsApp("m3:US.1"))
	rigtest.Check(t, s.caddy.Reload(s.site(inbox("/hook", "meta", "secret "+fresh))))
	rigtest.Check(t, s.app.Start())

	calls := s.calls(3)
	for i, call := range calls {
		equal(t, "body", string(call.Body), whatsApp(fmt.Sprintf("m%d:US.1", i+1)))
		rigtest.Check(t, verify(s.provider, call))
	}
	legacy := hmac.New(sha1.New, []byte(fresh))
	legacy.Write(calls[0].Body)
	equal(t, "SHA-1", calls[0].Header.Get("X-Hub-Signature"), fmt.Sprintf("sha1=%x", legacy.Sum(nil)))
}
