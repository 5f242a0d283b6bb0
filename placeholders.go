package webhookinbox

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/forward"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/provider"
)

// eventValues provides the {inbox.*} placeholders.
type eventValues struct {
	event *event.Event
	// What is left for the access log.
	id, kind string
}

func (v *eventValues) forgetPrivate() {
	v.event, v.id, v.kind = nil, v.event.ID, v.event.Type
}

func (v *eventValues) get(key string) (any, bool) {
	name, ours := strings.CutPrefix(key, "inbox.")
	if !ours {
		return nil, false
	}
	ev := v.event
	if ev == nil {
		ev = &event.Event{ID: v.id, Type: v.kind}
	}
	switch path, inBody := strings.CutPrefix(name, "body."); {
	case inBody:
		text, _ := provider.Lookup(ev.Request.Body, path)
		return text, true
	case name == "id":
		return ev.ID, true
	case name == "type":
		return ev.Type, true
	case name == "chat":
		return ev.Chat, true
	}
	return nil, false
}

// forHeader is get for values that go into a header, which a sender's text must not break.
func (v *eventValues) forHeader(key string) (any, bool) {
	value, ok := v.get(key)
	if !ok {
		return nil, false
	}
	return forward.HeaderText(value.(string)), true
}

// storedRequest rebuilds an event's request, with the replacer and variables that Caddy's modules expect.
func storedRequest(ctx context.Context, ev *event.Event) (*http.Request, *caddy.Replacer) {
	header := ev.Request.Header.Clone()
	r := &http.Request{Method: http.MethodPost, URL: new(url.URL), Host: ev.Request.Host, RequestURI: ev.Request.URI, Header: header}
	if target, err := url.ParseRequestURI(ev.Request.URI); err == nil {
		r.URL = target
	}
	// Of the connection, only what went into the X-Forwarded headers is left.
	if header.Get("X-Forwarded-Proto") == "https" {
		r.TLS = &tls.ConnectionState{HandshakeComplete: true}
	}
	hops := strings.Split(header.Get("X-Forwarded-For"), ",")
	r.RemoteAddr = net.JoinHostPort(strings.TrimSpace(hops[len(hops)-1]), "0")

	repl := caddy.NewReplacer()
	r = caddyhttp.PrepareRequest(r.WithContext(ctx), repl, nil, nil)
	caddyhttp.SetVar(r.Context(), caddyhttp.ClientIPVarKey, strings.TrimSpace(hops[0]))
	return r, repl
}

// applyPlaceholders gives an outgoing request a replacer that describes the stored one, and applies header_up.
func (u *Upstream) applyPlaceholders(req *http.Request, ev *event.Event, verified bool) *http.Request {
	stored, repl := storedRequest(req.Context(), ev)
	repl.Map((&eventValues{event: ev}).forHeader)
	repl.Set("http.reverse_proxy.upstream.hostport", req.URL.Host)
	repl.Set("http.reverse_proxy.upstream.host", req.URL.Hostname())
	repl.Set("http.reverse_proxy.upstream.port", req.URL.Port())

	req = req.WithContext(stored.Context())
	if verified && u.HeaderUp != nil {
		u.HeaderUp.ApplyToRequest(req)
	}
	return req
}
