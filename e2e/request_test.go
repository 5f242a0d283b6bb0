package e2e

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

// The inbox and a plain reverse_proxy are given the same request; the app must not be able to tell them apart.
func TestAppSeesWhatReverseProxyWouldShowIt(t *testing.T) {
	t.Parallel()
	const headerUp = `
		header_up X-Set fixed
		header_up +X-Many added
		header_up -X-Drop-*
		header_up X-Edit "^old-(.*)$" "new-$1"
		header_up X-From "{method} {host} {header.X-Edit} {query.a} {remote_host} {env.LABEL}"
		header_up Host {upstream_hostport}`
	for name, tt := range map[string]struct{ global, wrap, options string }{
		"plain":         {},
		"trusted proxy": {global: "{\nservers {\ntrusted_proxies static 127.0.0.1\n}\n}\n"},
		"prefix cut":    {wrap: "uri strip_prefix /acme"},
		"header set":    {wrap: "request_header X-Tenant acme"},
		"header_up":     {options: headerUp},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := tt.global + rig.Site(tt.wrap+"\n@queued header X-Way inbox\n"+
				inbox{path: "@queued", upstreamOptions: tt.options}.String()+
				"reverse_proxy {$APP} {\n"+tt.options+"\ntransport http {\ncompression off\n}\n}")
			s := start(t, config, "LABEL=blue")
			for shape, dress := range requestShapes {
				t.Run(shape, func(t *testing.T) {
					s := s.in(t).at("/acme/a%2Fb/caf%C3%A9/?b=2&a=x%20y&c=%zz;d&b=1")
					var calls []rig.Call
					for _, way := range []string{"proxy", "inbox"} {
						req := s.request(rig.Message(shape, "ana"))
						req.Host = "Bot.Example.test:8443"
						req.Header.Set("X-Way", way)
						dress(req)
						s.wantStatus(req, http.StatusNoContent)
						calls = s.attempts(shape, len(calls)+1)
					}
					compareCalls(t, calls[1], calls[0])
				})
			}
		})
	}
}

var requestShapes = map[string]func(*http.Request){
	"bare": func(r *http.Request) {
		r.Header.Del("Content-Type")
		r.Header.Set("User-Agent", "")
	},
	"many headers": func(r *http.Request) {
		maps.Copy(r.Header, http.Header{
			"X-Many": {"one", "two, three"}, "X-Empty": {""}, "X-Latin": {"caf\xe9"}, "X-Braces": {"{env.WEBHOOK_SECRET}"},
			"X-Drop-Me": {"x"}, "X-Edit": {"old-value"}, "X-Set": {"theirs"},
			"Accept-Encoding": {"br"}, "Idempotency-Key": {"k1"},
			"Traceparent": {"00-11111111111111111111111111111111-2222222222222222-01"},
		})
	},
	"hop by hop": func(r *http.Request) {
		maps.Copy(r.Header, http.Header{
			"Connection": {"X-Hop, keep-alive"}, "X-Hop": {"x"}, "Keep-Alive": {"timeout=5"},
			"Proxy-Authorization": {"Basic eDp5"}, "Proxy-Connection": {"keep-alive"}, "Te": {"gzip"},
		})
	},
	"already forwarded": func(r *http.Request) {
		maps.Copy(r.Header, http.Header{
			"X-Forwarded-For":   {"192.0.2.1", "192.0.2.2, 192.0.2.3"},
			"X-Forwarded-Proto": {"https"},
			"X-Forwarded-Host":  {"public.example.test"},
		})
	},
}

func compareCalls(t *testing.T, got, want rig.Call) {
	t.Helper()
	line := func(c rig.Call) string {
		return strings.Join([]string{c.Method, c.Host, c.RequestURI, string(c.Body)}, " ")
	}
	if line(got) != line(want) {
		t.Errorf("the inbox sent\n\t%s\nreverse_proxy sent\n\t%s", line(got), line(want))
	}
	rigtest.Check(t, got.Verify(rig.Secret))

	mayDiffer := []string{
		"X-Way", "Via", "Webhook-Timestamp", "Webhook-Signature",
		"Inbox-Id", "Inbox-Attempt", "Inbox-Received-At", "Inbox-Chat",
	}
	names := got.Header.Clone()
	maps.Copy(names, want.Header)
	for name := range names {
		if !slices.Contains(mayDiffer, name) {
			wantHeader(t, got.Header, name, want.Header[name]...)
		}
	}
}

func TestChunkedRequestArrivesWithALength(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{}.site())
	event := rig.Message("chunked", "ana")
	req := s.request(event)
	req.ContentLength = -1
	req.Header.Set("Expect", "100-continue")
	s.wantStatus(req, http.StatusNoContent)

	call := s.call("chunked")
	s.must(call.Verify(rig.Secret))
	if call.ContentLength != int64(len(event.Body)) {
		t.Errorf("Content-Length is %d, want %d", call.ContentLength, len(event.Body))
	}
	wantHeader(t, call.Header, "Expect")
}

func TestInboxHeadersReplaceAnyThatCameIn(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{upstreamOptions: quickRetries}.site())
	s.misbehaveOnce("hello", rig.Status(http.StatusInternalServerError))
	before := time.Now().Truncate(time.Second)
	for _, event := range []rig.Event{rig.Message("hello", "ana"), {ID: "chatless", Body: []byte("{}")}} {
		req := s.request(event)
		for _, name := range []string{"Inbox-Id", "Inbox-Attempt", "Inbox-Received-At", "Inbox-Chat"} {
			req.Header.Set(name, "theirs")
		}
		s.wantStatus(req, http.StatusNoContent)
	}

	calls, chatless := s.attempts("hello", 2), s.call("chatless")
	first, retry := calls[0].Header, calls[1].Header
	wantHeader(t, first, "Inbox-Attempt", "1")
	wantHeader(t, retry, "Inbox-Attempt", "2")
	wantHeader(t, first, "Inbox-Chat", "ana")
	wantHeader(t, chatless.Header, "Inbox-Chat")
	wantHeader(t, retry, "Inbox-Id", first.Get("Inbox-Id"))
	wantHeader(t, retry, "Inbox-Received-At", first.Get("Inbox-Received-At"))
	if id := first.Get("Inbox-Id"); !regexp.MustCompile(`^\w+-\d+$`).MatchString(id) || id == chatless.Header.Get("Inbox-Id") {
		t.Errorf("two events have Inbox-Id %q and %q, want <store>-<number>, each its own", id, chatless.Header.Get("Inbox-Id"))
	}
	received, err := time.Parse(time.RFC3339, first.Get("Inbox-Received-At"))
	if err != nil || received.Before(before) || received.After(calls[0].At) {
		t.Errorf("Inbox-Received-At is %v (%v), want between %v and %v", received, err, before, calls[0].At)
	}
}

func TestLateEventPassesAStockVerifier(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{options: "tolerance 3h"}.site())
	event := rig.Message("late", "ana")
	req := s.signedAgo(event, 2*time.Hour)
	if (rig.Call{Request: req, Body: event.Body}).Verify(rig.Secret) == nil {
		t.Fatal("the verifier takes the original headers, so this test shows nothing")
	}
	s.wantStatus(req, http.StatusNoContent)
	s.must(s.call("late").Verify(rig.Secret))
}

func TestEachAttemptIsSignedAfresh(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{upstreamOptions: quickRetries}.site())
	s.app.Answer(rig.Status(http.StatusInternalServerError))
	s.send("ana", "hello")
	stamp := s.call("hello").Header.Get("Webhook-Timestamp")
	later, err := s.app.WaitCalls(1, func(call rig.Call) bool { return call.Header.Get("Webhook-Timestamp") != stamp })
	s.must(err)
	s.must(later[0].Verify(rig.Secret))
}

func TestSvixHeaderNamesAreSignedAfreshToo(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{options: "tolerance 3h"}.site())
	req := s.signedAgo(rig.Message("hello", "ana"), 2*time.Hour)
	req.Header = renamed(req.Header, "Webhook-", "Svix-")
	s.wantStatus(req, http.StatusNoContent)

	call := rigtest.WaitCalls(t, s.app, 1)[0]
	asStandard := &http.Request{Header: renamed(call.Header, "Svix-", "Webhook-")}
	s.must(rig.Call{Request: asStandard, Body: call.Body}.Verify(rig.Secret))
}

// renamed returns the headers that have one prefix, under another.
func renamed(header http.Header, from, to string) http.Header {
	result := http.Header{}
	for name, values := range header {
		if rest, found := strings.CutPrefix(name, from); found {
			result[to+rest] = values
		}
	}
	return result
}
