// Package sdk_test shows that apps made of the providers' own libraries can't tell the inbox from reverse_proxy.
package sdk_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

// host is what both Caddies are called, so that one signed request serves for both.
const host = "bot.example.test"

var privateKey, publicKey = func() (string, string) {
	public, private, _ := ed25519.GenerateKey(nil)
	return "whsk_" + base64.StdEncoding.EncodeToString(private.Seed()), "whpk_" + base64.StdEncoding.EncodeToString(public)
}()

// startInbox has an inbox for each app. Its tolerance lets in an event as old as one that has waited for hours.
func startInbox(t *testing.T, upstream string) *rig.Caddy {
	var site strings.Builder
	add := func(name, provider, secret string) {
		fmt.Fprintf(&site, "webhook_inbox /%s {\nname %[1]s\nprovider %s\nsecret %s\ntolerance 3h\nupstream %s\n}\n", name, provider, secret, upstream)
	}
	for _, name := range []string{"standard", "stripe", "paddle", "twilio", "slack", "github", "line", "meta", "telegram"} {
		add(name, name, "{env.WEBHOOK_SECRET}")
	}
	add("v2a", "standard {\nendpoint_id ep_1\n}", publicKey)
	return rigtest.StartCaddy(t, rig.Site(site.String()))
}

func (s sample) sendTo(t *testing.T, caddy *rig.Caddy) rig.Answer {
	t.Helper()
	method := http.MethodPost
	if s.Body == "" {
		method = http.MethodGet
	}
	req, err := http.NewRequest(method, caddy.URL(s.Path), strings.NewReader(s.Body))
	rigtest.Check(t, err)
	req.Host = host
	for name, value := range s.Headers {
		req.Header.Set(name, value)
	}
	answer, err := rigtest.NewSender(t, "").Do(req)
	rigtest.Check(t, err)
	return answer
}

func (s sample) mustPass(t *testing.T, caddy *rig.Caddy) rig.Answer {
	t.Helper()
	answer := s.sendTo(t, caddy)
	if answer.Status/100 != 2 {
		t.Fatalf("got %d %s, want success", answer.Status, answer.Body)
	}
	return answer
}

func (s sample) mustFail(t *testing.T, caddy *rig.Caddy) {
	t.Helper()
	if answer := s.sendTo(t, caddy); answer.Status/100 != 4 {
		t.Fatalf("got %d %s, want a refusal", answer.Status, answer.Body)
	}
}

// forged returns the sample with its text changed or, where nothing is signed, its token.
func (s sample) forged() sample {
	if _, ok := s.Headers["x-telegram-bot-api-secret-token"]; ok {
		s.Headers = map[string]string{"content-type": "application/json", "x-telegram-bot-api-secret-token": "guess"}
	}
	s.Body = strings.Replace(s.Body, "Ol", "El", 1)
	return s
}

func TestSDKs(t *testing.T) {
	apps := startApps(t)
	proxy := rigtest.StartCaddy(t, rig.Site("reverse_proxy "+apps.addr))
	inbox := startInbox(t, apps.addr)

	for _, c := range []struct {
		sample  string
		events  int
		replies bool
	}{
		{"standard", 1, false},
		{"v2a", 1, false},
		{"stripe", 1, false},
		{"paddle", 1, false},
		{"twilio", 1, true},
		{"slack", 1, false},
		{"slack command", 1, true},
		{"github", 1, false},
		{"line", 2, false},
		{"meta", 1, false},
		{"telegram", 1, true},
	} {
		t.Run("sees the same/"+c.sample, func(t *testing.T) {
			// Signed a little ahead, so that a slow machine can't use up Paddle's five seconds.
			s := newSample(t, c.sample, -time.Minute)
			s.forged().mustFail(t, proxy) // The SDK does check.
			s.forged().mustFail(t, inbox)

			direct, want := s.mustPass(t, proxy), apps.saw(t, c.events)
			relayed, got := s.mustPass(t, inbox), apps.saw(t, c.events)
			if !slices.Equal(got, want) || !strings.Contains(got[0], "你好") {
				t.Errorf("behind the inbox the SDK saw\n%s\nand behind reverse_proxy\n%s", got, want)
			}
			reply := func(a rig.Answer) string {
				return fmt.Sprintf("%d %s %s", a.Status, a.Header.Get("Content-Type"), a.Body)
			}
			if c.replies && (reply(relayed) != reply(direct) || !strings.Contains(reply(relayed), "You ")) {
				t.Errorf("the provider got %q, want the app's reply %q", reply(relayed), reply(direct))
			}
		})
	}

	t.Run("sees all of a batch", func(t *testing.T) {
		s := newSample(t, "meta batch", 0)
		s.mustPass(t, proxy)
		first := apps.saw(t, 1)[0] // whatsapp-api-js reads no further.
		s.mustPass(t, inbox)
		if got := apps.saw(t, 2); got[0] != first || got[1] != strings.ReplaceAll(first, "22", "33") {
			t.Errorf("got %s, want two like %s", got, first)
		}
	})

	t.Run("answers Meta's check", func(t *testing.T) {
		check := sample{Path: "/meta?hub.mode=subscribe&hub.verify_token=chosen&hub.challenge=42"}
		if answer := check.mustPass(t, inbox); string(answer.Body) != "42" {
			t.Errorf("got %q, want the challenge", answer.Body)
		}
	})

	// A second inbox, to which these are not repeats.
	inbox = startInbox(t, apps.addr)
	for _, name := range []string{"standard", "stripe", "paddle", "slack"} {
		t.Run("takes an event two hours old/"+name, func(t *testing.T) {
			s := newSample(t, name, 2*time.Hour)
			s.mustFail(t, proxy)
			s.mustPass(t, inbox)
			if got := apps.saw(t, 1)[0]; !strings.HasPrefix(got, `{"app":"`+name+`"`) {
				t.Errorf("got %s", got)
			}
		})
	}
}
