package ops

import (
	"context"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

func (s *Service) addDelivery(context.Context, event.Queue, *UpstreamStatus) {}

func (v *view) whyPending(event.Queue, store.Entry) Why {
	return Why{Code: "unknown", Text: "waiting to be sent"}
}
