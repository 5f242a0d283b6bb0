package e2e

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

const eventHeaders = `
	header_up X-Id {inbox.id}
	header_up X-Kind "is {inbox.type}"
	header_up X-Chat {inbox.chat}
	header_up +X-Text {inbox.body.data.text}
	header_up X-Missing <{inbox.body.no.such.path}>
`

const logEventValues = `
	log
	log_append event_id {inbox.id}
	log_append event_type {inbox.type}
	log_append event_chat {inbox.chat}
	log_append event_text {inbox.body.data.text}
	log_append event_body {inbox.body.@this}
`

func TestHeadersCarryAnEventsValues(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{upstreamOptions: eventHeaders}.site())
	header := s.deliver(saying("e1", "message", "a", `say "hi"; $1 \ %0A`)).Header
	wantHeader(t, header, "X-Id", "e1")
	wantHeader(t, header, "X-Kind", "is message")
	wantHeader(t, header, "X-Chat", "a")
	wantHeader(t, header, "X-Text", `say "hi"; $1 \ %0A`)
	wantHeader(t, header, "X-Missing", "<>")

	for name, text := range map[string]string{
		"new-header": "hi\r\nX-Injected: 1", "nul": "a\x00b", "escape": "\x1b[2J", "accent": "Olá",
		"padded": " hi ", "long": strings.Repeat("x", 257), "huge": strings.Repeat("x", 1<<20),
	} {
		t.Run(name, func(t *testing.T) {
			header := s.in(t).deliver(saying(name, "message", "a", text)).Header
			wantHeader(t, header, "X-Text", fmt.Sprintf("%x", sha256.Sum256([]byte(text))))
			wantHeader(t, header, "X-Injected")
			wantHeader(t, header, "Inbox-Attempt", "1")
		})
	}
	header = s.deliver(saying("e2", "a\nb", "c\nd", "")).Header
	wantHeader(t, header, "X-Kind", fmt.Sprintf("is %x", sha256.Sum256([]byte("a\nb"))))
	wantHeader(t, header, "X-Chat", header.Get("Inbox-Chat"))
}

func TestTextThatLooksLikeAPlaceholderStaysText(t *testing.T) {
	t.Parallel()
	const text, value = "{env.CANARY}", "canary-value"
	var upstreams string
	expanding := map[string]string{
		"vars":       "vars {inbox.body.data.text} " + value,
		"compared":   "vars {env.CANARY} {inbox.type}",
		"regexp":     "vars_regexp {inbox.chat} canary-v",
		"expression": "expression `{inbox.id}.startsWith('canary-v')`",
	}
	for name, matcher := range expanding {
		upstreams += namedUpstream(name, "{$APP}", matchBlock(matcher))
	}
	s := start(t, inbox{
		options:         upstreams,
		upstreamOptions: eventHeaders + matchBlock(`vars_regexp {inbox.body.data.text} ^.env\.CANARY.$`),
	}.site(logEventValues), "CANARY="+value)

	header := s.deliver(saying(text, text, text, text)).Header
	for _, name := range []string{"X-Id", "X-Chat", "X-Text", "Inbox-Chat"} {
		wantHeader(t, header, name, text)
	}
	wantHeader(t, header, "X-Kind", "is "+text)
	line := rigtest.WaitLog(t, s.caddy, "handled request")
	if line.Fields["event_id"] != text || line.Fields["event_type"] != text {
		t.Errorf("the access log has %s", line.Text)
	}
	if strings.Contains(s.caddy.Output(), value) {
		t.Error("the variable's value is in the log")
	}

	// Each of those matchers does take the value itself.
	rigtest.Send(t, s.sender, saying(value, value, value, value))
	for name := range expanding {
		s.wantRouted(name, value)
	}
}

func TestAccessLogsHaveIDAndTypeButNeverChatOrBody(t *testing.T) {
	t.Parallel()
	const chat, text = "15555550111", "my-card-is-4242"
	for name, options := range map[string]string{
		"without match": "",
		"with match":    matchBlock("expression `{inbox.chat} != '' && {inbox.body.data.text} != ''`"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, inbox{upstreamOptions: options}.site(logEventValues))
			s.deliver(saying("e1", "message\n{\"level\":\"forged\"}", chat, text))
			line := rigtest.WaitLog(t, s.caddy, "handled request")
			if line.Fields["event_id"] != "e1" || line.Fields["event_type"] != "message\n{\"level\":\"forged\"}" {
				t.Errorf("the access log has %s", line.Text)
			}

			forger := s.signingWith(rig.NewSecret())
			forger.wantStatus(forger.request(saying("e2", "forged", chat, text)), 401)
			line = rigtest.WaitLog(t, s.caddy, "handled request", `"status":401`)
			if line.Fields["event_id"] != "" || line.Fields["event_type"] != "" {
				t.Errorf("the access log describes a forgery as an event: %s", line.Text)
			}
			s.must(s.caddy.Stop())
			if output := s.caddy.Output(); strings.Contains(output, chat) || strings.Contains(output, text) {
				t.Errorf("the log has the chat or the text:\n%s", output)
			}
		})
	}
}
