package webhookinbox

import (
	"context"
	"net/http"
	"reflect"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/event"
)

func (u *Upstream) loadMatchers(ctx caddy.Context) error {
	if len(u.MatchRaw) == 0 {
		return nil
	}
	sets, err := ctx.LoadModule(u, "MatchRaw")
	if err != nil {
		return err
	}
	if err := u.matchers.FromInterface(sets); err != nil {
		return err
	}
	silenceExpressions(u.matchers)
	return nil
}

// silenceExpressions keeps Caddy's expression matchers from logging their errors, which can quote the body ("no such
// key: …"). Caddy has no way to give a module another logger, so this sets the private field. If that is ever
// renamed, TestAMatcherThatFailsIsAMatchAndQuotesNothing fails.
func silenceExpressions(sets []caddyhttp.MatcherSet) {
	for _, matcher := range slices.Concat(sets...) {
		switch m := matcher.(type) {
		case *caddyhttp.MatchNot:
			silenceExpressions(m.MatcherSets)
		case *caddyhttp.MatchExpression:
			if log := reflect.ValueOf(m).Elem().FieldByName("log"); log.IsValid() && log.Type() == reflect.TypeFor[*zap.Logger]() {
				*(**zap.Logger)(log.Addr().UnsafePointer()) = zap.NewNop()
			}
		}
	}
}

// router decides which of an inbox's upstreams get an event.
type router struct {
	upstreams []*Upstream
	// all are their names, and the answer for every event unless one is selective.
	all       []string
	selective bool
}

func (rt *router) add(u *Upstream) {
	rt.upstreams, rt.all = append(rt.upstreams, u), append(rt.all, u.name())
	rt.selective = rt.selective || len(u.matchers) > 0
}

// forRequest routes the events that come in r. The last one's type and id stay behind as placeholders, for the
// access log; chat and body are there only while matchers run.
func (rt *router) forRequest(r *http.Request) func(*event.Event) []string {
	values := new(eventValues)
	if repl, ok := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer); ok {
		repl.Map(values.get)
	}
	return func(ev *event.Event) []string {
		values.event = ev
		defer values.forgetPrivate()
		return rt.route(r, ev.Inbox)
	}
}

// routeStored routes an event whose request is long gone.
func (rt *router) routeStored(ev *event.Event) []string {
	if !rt.selective {
		return rt.all
	}
	r, _ := storedRequest(context.Background(), ev)
	return rt.forRequest(r)(ev)
}

func (rt *router) route(r *http.Request, inbox string) []string {
	if !rt.selective {
		return rt.all
	}
	var names []string
	for _, u := range rt.upstreams {
		if wants(u.matchers, r, inbox, u.name()) {
			names = append(names, u.name())
		}
	}
	return names
}

// wants takes an error for a match: when in doubt, deliver.
func wants(matchers caddyhttp.MatcherSets, r *http.Request, inbox, upstream string) bool {
	matched, err := matchers.AnyMatchWithError(r)
	if err != nil {
		// Not the error itself, which may quote the body.
		processLog.Warn("a matcher failed on an event, which therefore goes to its upstream; check what it assumes of the body",
			zap.String("inbox", inbox), zap.String("upstream", upstream))
	}
	return matched || err != nil
}
