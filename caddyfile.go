package webhookinbox

import (
	"errors"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/provider"
)

func init() {
	httpcaddyfile.RegisterGlobalOption(appID, parseGlobalOption)
	httpcaddyfile.RegisterDirective(appID, parseDirective)
	// Any later, and a catch-all `handle` would take webhooks unverified.
	httpcaddyfile.RegisterDirectiveOrder(appID, httpcaddyfile.Before, "invoke")
}

// parseGlobalOption reads:
//
//	webhook_inbox {
//		store bolt [<path>] {
//			max_size <bytes>
//		}
//		alert <url>
//	}
func parseGlobalOption(d *caddyfile.Dispenser, earlier any) (any, error) {
	d.Next()
	if earlier != nil {
		return nil, d.Err("the global option webhook_inbox is given twice: merge the two blocks")
	}
	if d.NextArg() {
		return nil, d.Err("the global option webhook_inbox takes only a block; an inbox itself goes in a site block")
	}
	app := new(App)
	err := readBlock(d, options{
		"alert": word(&app.Alert, "<url>").checked(app.checkAlert),
		"store": {usage: "bolt [<path>]` or `store postgres <dsn>", read: func(d *caddyfile.Dispenser) error {
			if !d.NextArg() {
				return errUsage
			}
			name := strings.ToLower(d.Val())
			id := "webhook_inbox.stores." + name
			if _, err := caddy.GetModule(id); err != nil {
				return errUsage
			}
			module, err := caddyfile.UnmarshalModule(d, id)
			if err != nil {
				return located{err}
			}
			app.StoreRaw = caddyconfig.JSONModuleObject(module, "module", name, nil)
			return nil
		}},
	})
	if err != nil {
		return nil, err
	}
	return httpcaddyfile.App{Name: appID, Value: caddyconfig.JSON(app, nil)}, nil
}

// UnmarshalCaddyfile reads the tokens from `bolt` on.
func (b *BoltStore) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	d.Args(&b.Path)
	if d.NextArg() {
		return d.Err("store bolt takes one path: put it in quotes if it has spaces")
	}
	return readBlock(d, options{"max_size": size(&b.MaxSize)})
}

func parseDirective(h httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
	handler := new(Handler)
	return parseRoutes(h, handler, func(inline string) (patterns []string) {
		patterns, handler.Path = widen(inline)
		return patterns
	})
}

// widen makes an inline path cover the spellings that an app would route to it, which must not slip past unverified.
// A plain path becomes a prefix, and the handler checks the boundary.
func widen(inline string) (patterns []string, boundary string) {
	path := strings.TrimRight(inline, "/")
	switch {
	case path == "" || strings.HasSuffix(inline, "*"):
		return []string{inline}, ""
	case strings.ContainsAny(path, "*?[%{") || strings.Contains(path, "//"):
		return []string{path, path + "/*", path + ".*", path + ";*"}, ""
	default:
		return []string{path + "*"}, path
	}
}

// UnmarshalCaddyfile reads:
//
//	webhook_inbox [<matcher>] {
//		name <name>
//		provider <name> [{ … }]
//		secret <secret>...
//		tolerance <duration>
//		max_body <bytes>
//		id   <selector>... | off
//		type <selector>...
//		chat <selector>... | off
//		time <selector>...
//		receipts <type>...
//		ack <status>
//		wait_for_reply <duration>
//		remember <duration>
//		retain <duration>
//		upstream <address> [{ … }]
//	}
func (h *Handler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	start := d.Token()
	if d.NextArg() {
		return d.Err("webhook_inbox takes a path that starts with / or a named matcher, and then a block")
	}
	err := readBlock(d, options{
		"name":           word(&h.Name, "<name>").checked(func() error { return checkName(h.Name) }),
		"provider":       {usage: "<name>", read: h.readProvider},
		"secret":         words(&h.Secrets, secretUsage+"...").repeatable(),
		"tolerance":      duration(&h.Tolerance),
		"max_body":       size(&h.MaxBody).checked(func() error { return checkMaxBody(h.MaxBody) }),
		"id":             selectors(&h.ID),
		"type":           selectors(&h.Type),
		"chat":           selectors(&h.Chat),
		"time":           selectors(&h.Time),
		"receipts":       words(&h.Receipts, "<type>..."),
		"ack":            number(&h.Ack).checked(func() error { return checkAck(h.Ack) }),
		"wait_for_reply": durationOrZero(&h.WaitForReply),
		"remember":       duration(&h.Remember),
		"retain":         duration(&h.Retain),
		"upstream":       option{usage: "<address>", read: h.readUpstream}.repeatable(),
	})
	if err != nil {
		return err
	}
	return errorAt(start, h.check())
}

// An unset {$NAME} leaves no token at all, which is the usual way to end up without a value.
const secretUsage = "<secret, such as {env.NAME} or {file./path}>"

func (h *Handler) readProvider(d *caddyfile.Dispenser) error {
	start := d.Token()
	if !d.AllArgs(&h.Provider.Name) {
		return errors.New("write `provider <name>`, with one of " + strings.Join(provider.Names(), ", "))
	}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		if err := h.Provider.Set(strings.ToLower(d.Val()), d.RemainingArgs()); err != nil {
			return errorAt(d.Token(), err)
		}
	}
	return errorAt(start, h.Provider.Validate())
}

// readUpstream reads:
//
//	upstream <address> {
//		name <name>
//		secret <secret>
//		timeout <duration>
//		concurrency <calls>
//		attempts <count>
//		backoff <first> [<longest>]
//		strict
//		max_age <duration>
//		settle <duration>
//		batch [<most>]
//		rate <calls> <duration>
//		gap <duration>
//		ready <path>
//		match { <matchers> }
//		header_up [+|-]<field> [<value|regexp> [<replacement>]]
//		transport http { … }
//	}
func (h *Handler) readUpstream(d *caddyfile.Dispenser) error {
	start := d.Token()
	u := new(Upstream)
	if !d.AllArgs(&u.Address) {
		return errUsage
	}
	err := readBlock(d, options{
		"name":        word(&u.Name, "<name>"),
		"secret":      word(&u.Secret, secretUsage),
		"timeout":     duration(&u.Timeout),
		"concurrency": number(&u.Concurrency),
		"attempts":    number(&u.Attempts),
		"backoff":     {usage: "<first wait> [<longest wait>]", read: u.readBackoff},
		"strict":      flag(&u.Strict),
		"max_age":     duration(&u.MaxAge),
		"settle":      duration(&u.Settle),
		"batch":       {usage: "[<most events>]", read: u.readBatch},
		"rate":        {usage: "<calls> <duration, such as 1m>", read: u.readRate},
		"gap":         duration(&u.Gap),
		"ready":       word(&u.Ready, "<path, such as /healthz>"),
		"match":       option{usage: "{ <matchers> }", read: u.readMatch}.repeatable(),
		"header_up":   option{usage: "[+|-]<field> [<value|regexp> [<replacement>]]", read: u.readHeaderUp}.repeatable(),
		"transport":   {usage: "http { … }", read: u.readTransport},
	})
	if err != nil {
		return err
	}
	h.Upstreams = append(h.Upstreams, u)
	return errorAt(start, u.check())
}

func (u *Upstream) readBackoff(d *caddyfile.Dispenser) (err error) {
	args := d.RemainingArgs()
	if len(args) == 0 || len(args) > 2 {
		return errUsage
	}
	if u.Backoff.First, err = parseDuration(args[0]); err == nil && len(args) == 2 {
		u.Backoff.Longest, err = parseDuration(args[1])
	}
	return err
}

func (u *Upstream) readBatch(d *caddyfile.Dispenser) error {
	if d.CountRemainingArgs() == 0 {
		u.Batch = defaultBatch
		return nil
	}
	return number(&u.Batch).read(d)
}

func (u *Upstream) readRate(d *caddyfile.Dispenser) (err error) {
	var calls, per string
	if !d.AllArgs(&calls, &per) {
		return errUsage
	}
	if u.Rate.Calls, err = strconv.Atoi(calls); err != nil || u.Rate.Calls <= 0 {
		return errUsage
	}
	u.Rate.Per, err = parseDuration(per)
	return err
}

func (u *Upstream) readMatch(d *caddyfile.Dispenser) error {
	segment := d.NewFromNextSegment()
	segment.Next()
	set, err := caddyhttp.ParseCaddyfileNestedMatcherSet(segment)
	if err != nil {
		return err
	}
	if len(set) == 0 {
		return errUsage
	}
	u.MatchRaw = append(u.MatchRaw, set)
	return nil
}

func (u *Upstream) readHeaderUp(d *caddyfile.Dispenser) error {
	if u.HeaderUp == nil {
		u.HeaderUp = new(headers.HeaderOps)
	}
	switch args := d.RemainingArgs(); len(args) {
	case 1:
		return headers.CaddyfileHeaderOp(u.HeaderUp, args[0], "", nil)
	case 2:
		return headers.CaddyfileHeaderOp(u.HeaderUp, args[0], args[1], nil)
	case 3:
		return headers.CaddyfileHeaderOp(u.HeaderUp, args[0], args[1], &args[2])
	default:
		return errUsage
	}
}

func (u *Upstream) readTransport(d *caddyfile.Dispenser) error {
	start := d.Token()
	if !d.NextArg() {
		return errUsage
	}
	u.Transport = &Transport{Protocol: strings.ToLower(d.Val())}
	if err := u.Transport.check(); err != nil {
		return err
	}
	if err := u.Transport.UnmarshalCaddyfile(d.NewFromNextSegment()); err != nil {
		return located{err}
	}
	return errorAt(start, u.Transport.check())
}

var (
	_ caddyfile.Unmarshaler = (*Handler)(nil)
	_ caddyfile.Unmarshaler = (*BoltStore)(nil)
)
