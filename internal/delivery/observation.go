package delivery

import (
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/schedule"
)

// Observation is what metrics and alerts are told of a job that has ended.
type Observation struct {
	Queue event.Queue
	// Result is a fixed word for how the call went, such as "delivered". It is empty if there was no call.
	Result string
	// Took is the call's duration, and Waited the time from the event's arrival to its delivery.
	Took, Waited time.Duration
	Died         int
	LateReply    bool
	Outage       schedule.OutageNews
}
