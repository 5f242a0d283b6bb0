package provider_test

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/provider"
)

var now = time.Unix(1790000000, 0)

// tester is what *testing.T, *testing.B and *rapid.T have in common.
type tester interface {
	Helper()
	Errorf(string, ...any)
	Fatalf(string, ...any)
}

func equal[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func mustNew(t tester, config provider.Config) *provider.Provider {
	t.Helper()
	p, err := provider.New(config)
	if err != nil {
		t.Fatalf("New: %v", err)
	}
	return p
}

// secretFor returns a secret with which a provider can both sign and verify. Different digits give different ones.
func secretFor(name, digit string) string {
	if name == "discord" {
		return strings.Repeat(digit, 128)
	}
	return "whsec_" + strings.Repeat(digit, 32)
}

// options reads a provider's name and the lines of its block.
func options(name string, lines ...string) (provider.Options, error) {
	o := provider.Options{Name: name}
	for _, line := range lines {
		words := strings.Fields(line)
		if err := o.Set(words[0], words[1:]); err != nil {
			return o, err
		}
	}
	return o, o.Validate()
}

func configFor(t tester, name string, lines ...string) provider.Config {
	t.Helper()
	o, err := options(name, lines...)
	if err != nil {
		t.Fatalf("options: %v", err)
	}
	return provider.Config{Options: o, Secrets: []string{secretFor(name, "1")}}
}

func open(t tester, name string, lines ...string) *provider.Provider {
	t.Helper()
	return mustNew(t, configFor(t, name, lines...))
}

// post takes headers as pairs of name and value.
func post(body string, headers ...string) *provider.Request {
	r := &provider.Request{
		Method: http.MethodPost, PublicURL: "https://bot.example.test/hook", Path: "/hook",
		Header: http.Header{}, Body: []byte(body),
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	return r
}

func clone(r *provider.Request) *provider.Request {
	c := *r
	c.Header = r.Header.Clone()
	return &c
}

func sign(t tester, p *provider.Provider, secret string, r *provider.Request, at time.Time) *provider.Request {
	t.Helper()
	signer, err := p.Signer(secret)
	if err == nil {
		err = signer.Sign(r, at)
	}
	if err != nil {
		t.Fatalf("Sign: %v", err)
	}
	return r
}

func receive(t tester, p *provider.Provider, r *provider.Request, at time.Time) provider.Verdict {
	t.Helper()
	verdict, err := p.Receive(r, at)
	if err != nil {
		t.Fatalf("Receive: %v", err)
	}
	return verdict
}

func receiveOne(t tester, p *provider.Provider, r *provider.Request, at time.Time) provider.Item {
	t.Helper()
	verdict := receive(t, p, r, at)
	if len(verdict.Items) != 1 {
		t.Fatalf("got %d items, want 1", len(verdict.Items))
	}
	return verdict.Items[0]
}

// send signs a body as the provider would, and receives it.
func send(t tester, p *provider.Provider, body string, headers ...string) provider.Verdict {
	t.Helper()
	return receive(t, p, sign(t, p, "", post(body, headers...), now), now)
}

func refused(t tester, p *provider.Provider, r *provider.Request, at time.Time, reason string) provider.Refusal {
	t.Helper()
	_, err := p.Receive(r, at)
	refusal, ok := errors.AsType[*provider.Refusal](err)
	if !ok || refusal.Reason != reason {
		t.Fatalf("got %v, want a refusal as %s", err, reason)
	}
	return *refusal
}
