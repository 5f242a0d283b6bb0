package e2e

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

func TestAuthenticEventIsDelivered(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{}.site())
	s.deliver(rig.Message("hello", "ana"))
	s.wantCalls("ana", "hello")
}

func TestForgeriesGet401(t *testing.T) {
	t.Parallel()
	// An error page must not turn a refusal into a success, which would make the provider drop its copy.
	s := start(t, inbox{}.site("reverse_proxy {$APP}", "handle_errors {\nrespond sorry 200\n}"))

	set := func(name, value string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set(name, value) }
	}
	remove := func(name string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Del(name) }
	}
	event := rig.Message("forged", "ana")
	signed := func(secret string, age time.Duration) func(*http.Request) {
		header, err := rig.Sign(secret, event, time.Now().Add(-age))
		s.must(err)
		return func(r *http.Request) { r.Header = header }
	}
	for name, spoil := range map[string]func(*http.Request){
		"no headers":           func(r *http.Request) { clear(r.Header) },
		"no signature":         remove("Webhook-Signature"),
		"no id":                remove("Webhook-Id"),
		"no timestamp":         remove("Webhook-Timestamp"),
		"empty signature":      set("Webhook-Signature", "v1,"),
		"not base64":           set("Webhook-Signature", "v1,%%%"),
		"another id":           set("Webhook-Id", "other"),
		"timestamp in words":   set("Webhook-Timestamp", "yesterday"),
		"timestamp overflows":  set("Webhook-Timestamp", strings.Repeat("9", 40)),
		"another secret":       signed(rig.NewSecret(), 0),
		"ten minutes old":      signed(rig.Secret, 10*time.Minute),
		"ten minutes from now": signed(rig.Secret, -10*time.Minute),
		"unknown version": func(r *http.Request) {
			r.Header.Set("Webhook-Signature", "v9"+r.Header.Get("Webhook-Signature")[2:])
		},
		"one byte changed": func(r *http.Request) {
			r.Body = io.NopCloser(bytes.NewReader(bytes.Replace(event.Body, []byte("message"), []byte("massage"), 1)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			req := s.request(event)
			spoil(req)
			s.in(t).wantStatus(req, http.StatusUnauthorized)
		})
	}
	if calls := s.app.Calls(); len(calls) > 0 {
		t.Errorf("%d forgeries reached the app", len(calls))
	}
	// A forgery must not use up the id of the real event.
	s.deliver(event)
	s.wantCalls("ana", "forged")
}

func TestToleranceAppliesEitherWay(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{options: "tolerance 1h"}.site())
	for age, want := range map[time.Duration]int{
		50 * time.Minute: 204, -50 * time.Minute: 204,
		70 * time.Minute: 401, -70 * time.Minute: 401,
	} {
		s.wantStatus(s.signedAgo(rig.Message(age.String(), "ana"), age), want)
	}
}

func (s *stack) signedAgo(event rig.Event, age time.Duration) *http.Request {
	s.t.Helper()
	req := s.request(event)
	header, err := rig.Sign(s.sender.Secret, event, time.Now().Add(-age))
	s.must(err)
	req.Header = header
	return req
}

func TestOtherMethodsGet405(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{}.site("reverse_proxy {$APP}"))
	for _, method := range []string{"GET", "HEAD", "PUT", "PATCH", "DELETE", "OPTIONS"} {
		req := s.request(rig.Message(method, "ana"))
		req.Method = method
		if allow := s.wantStatus(req, http.StatusMethodNotAllowed).Header.Get("Allow"); !strings.Contains(allow, "POST") {
			t.Errorf("%s: Allow is %q, want POST in it", method, allow)
		}
	}
	s.wantCalls("ana")
}

func TestAckSetsTheAnswerToNewAndRepeatedEvents(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{options: "ack 200"}.site())
	for range 2 {
		s.wantStatus(s.request(rig.Message("hello", "ana")), http.StatusOK)
	}
	s.call("hello")
}

func TestEventThatCannotBeStoredGets503(t *testing.T) {
	t.Parallel()
	s := prepare(t, inbox{}.site("respond /other fine"))
	s.must(os.MkdirAll(filepath.Dir(s.caddy.StorePath()), 0o700))
	s.must(os.WriteFile(s.caddy.StorePath(), bytes.Repeat([]byte("not a store "), 4096), 0o600))
	s.must(s.caddy.Start())

	answer := s.wantStatus(s.request(rig.Message("hello", "ana")), http.StatusServiceUnavailable)
	if answer.Header.Get("Retry-After") == "" {
		t.Error("the 503 has no Retry-After")
	}
	s.wantStatus(s.at("/other").request(rig.Event{}), http.StatusOK)
}

func TestLoopGets508AndLosesNothing(t *testing.T) {
	t.Parallel()
	// Acknowledged as a repeat, the event would count as delivered without ever reaching an app.
	s := start(t, inbox{address: "127.0.0.1:{$PORT}", upstreamOptions: quickRetries}.site("log"))
	s.send("ana", "hello")
	rigtest.WaitLog(t, s.caddy, "http.log.access", `"status":508`)

	s.reload(inbox{}.site())
	s.wantCalls("ana", "hello")
}

func TestInboxBehindAnotherInboxIsNoLoop(t *testing.T) {
	t.Parallel()
	inner := start(t, inbox{}.site())
	outer := start(t, inbox{address: inner.caddy.Addr()}.site())
	outer.send("ana", "hello")
	inner.must(inner.call("hello").Verify(rig.Secret))
}
