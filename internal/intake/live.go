package intake

import (
	"net/http"

	"go.uber.org/zap"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/delivery"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/provider"
)

// live passes on a request that would be useless late, as a proxy would. Nothing is stored, so a failure is the
// provider's to know.
func (in *Inbox) live(r *http.Request, whole event.Event, verdict provider.Verdict) reply {
	ev := &whole
	if len(verdict.Items) == 1 {
		ev = eventOf(whole, verdict.Items[0])
	}
	return func() provider.Answer {
		answer := in.First.Live(r.Context(), in.storeID(), r.Method, ev, !verdict.Unverified)
		if answer.Reply != nil {
			return passBack(answer.Reply)
		}
		in.Log.Warn("a live request got no answer from the app", zap.String("detail", answer.Attempt.Detail))
		if answer.Ending == delivery.TimedOut {
			return provider.Answer{Status: http.StatusGatewayTimeout}
		}
		return provider.Answer{Status: http.StatusBadGateway}
	}
}

func passBack(reply *delivery.Reply) provider.Answer {
	if reply.Header["Content-Type"] == nil {
		// Or net/http would guess one, which the app did not choose.
		reply.Header["Content-Type"] = nil
	}
	return provider.Answer{Status: reply.Status, Header: reply.Header, Body: reply.Body}
}
