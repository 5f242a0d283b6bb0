package webhookinbox

import (
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
)

// applyPlaceholders gives an outgoing request a replacer that describes the stored one, and applies header_up.
func (u *Upstream) applyPlaceholders(req *http.Request, ev *event.Event, verified bool) *http.Request {
	received := req.Clone(req.Context())
	received.Host, received.RequestURI = ev.Request.Host, ev.Request.URI
	if target, err := url.ParseRequestURI(ev.Request.URI); err == nil {
		received.URL = target
	}
	// Of the connection, only what went into X-Forwarded-For is left.
	hops := strings.Split(req.Header.Get("X-Forwarded-For"), ",")
	received.RemoteAddr = net.JoinHostPort(strings.TrimSpace(hops[len(hops)-1]), "0")

	repl := caddy.NewReplacer()
	ctx := caddyhttp.PrepareRequest(received, repl, nil, nil).Context()
	caddyhttp.SetVar(ctx, caddyhttp.ClientIPVarKey, strings.TrimSpace(hops[0]))
	repl.Set("http.request.scheme", req.Header.Get("X-Forwarded-Proto"))
	repl.Set("http.reverse_proxy.upstream.hostport", req.URL.Host)
	repl.Set("http.reverse_proxy.upstream.host", req.URL.Hostname())
	repl.Set("http.reverse_proxy.upstream.port", req.URL.Port())

	req = req.WithContext(ctx)
	if verified && u.HeaderUp != nil {
		u.HeaderUp.ApplyToRequest(req)
	}
	return req
}
