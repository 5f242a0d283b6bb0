package webhookinbox

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/tidwall/gjson"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/ops"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store/bolt"
)

func init() {
	caddy.RegisterModule(Admin{})
}

const adminPrefix = "/webhook_inbox"

// Admin serves the inbox's operations under /webhook_inbox/ on Caddy's admin endpoint.
type Admin struct{}

// CaddyModule returns the Caddy module information.
func (Admin) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "admin.api.webhook_inbox", New: func() caddy.Module { return new(Admin) }}
}

// Provision registers the metrics, since after a failed reload /metrics serves the failed config's registry.
func (Admin) Provision(ctx caddy.Context) error { return registerMetrics(ctx) }

// Routes writes failures instead of returning them: Caddy would log them, and they may quote a chat.
func (Admin) Routes() []caddy.AdminRoute {
	operations := http.StripPrefix(adminPrefix, ops.Handler(activeOperations))
	return []caddy.AdminRoute{{
		Pattern: adminPrefix + "/",
		Handler: caddy.AdminHandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
			operations.ServeHTTP(w, r)
			return nil
		}),
	}}
}

// activeOperations returns the operations of the config that Caddy has accepted. Call it for each request: the admin
// endpoint is made before the apps, and stays even if its config is then rejected.
func activeOperations() (*ops.Service, error) {
	app := activeApp()
	if app == nil || app.shared.Load() == nil {
		return nil, ops.ErrNotRunning
	}
	shared := app.shared.Load()
	operable, ok := shared.engine.Store.(ops.Store)
	if !ok {
		return nil, fmt.Errorf("%T can't be operated on", shared.engine.Store)
	}

	inboxes := make(map[string]ops.Inbox, len(app.inboxes))
	for name, inbox := range app.inboxes {
		inboxes[name] = ops.Inbox{Provider: strings.ToLower(gjson.Get(app.definitions[name], "provider.name").Str), Route: inbox.Route}
	}
	for queue := range app.config.Queues {
		inbox := inboxes[queue.Inbox]
		inbox.Upstreams = append(inbox.Upstreams, queue.Upstream)
		slices.Sort(inbox.Upstreams)
		inboxes[queue.Inbox] = inbox
	}
	service := &ops.Service{Store: operable, Location: shared.location, Inboxes: inboxes, Dispatchers: shared.engine, Monitor: processMonitor}
	if _, isFile := operable.(*bolt.Store); isFile {
		service.Copies = func() []string { return bolt.Replaced(shared.location) }
	}
	return service, nil
}

var (
	_ caddy.AdminRouter = Admin{}
	_ caddy.Provisioner = Admin{}
)
