package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

func TestRepeatsNeverReachTheApp(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{}.site())
	release := s.hold("once")

	var senders sync.WaitGroup
	for range 10 {
		senders.Go(func() {
			if status, err := s.sender.Send(rig.Message("once", "ana")); status != http.StatusNoContent {
				t.Errorf("got %d and error %v, want 204", status, err)
			}
		})
	}
	senders.Wait()

	s.call("once")
	s.send("ana", "once") // during its delivery
	release()
	s.wantCalls("ana", "once")

	s.send("ana", "once") // after it
	s.restart()
	s.send("ana", "once")
	s.wantCalls("ana", "once")
}

func TestOnlyAnEqualIDIsARepeat(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{options: "id update header:X-Update query:update"}.site())
	post := func(s *stack, label, fields string) {
		rigtest.Send(t, s.sender, rig.Event{ID: label, Body: []byte(`{"chat":"ana"` + fields + `}`)})
	}
	post(s, "502", `,"update":502`)
	post(s, "501", `,"update":501`)
	post(s, "502 again", `,"update":502,"more":true`)
	post(s, "no id", ``)
	post(s, "no id either", ``)
	post(s, "empty id", `,"update":""`)
	post(s, "null id", `,"update":null`)
	post(s, "null id too", `,"update":null`)
	post(s, "2^53", `,"update":9007199254740992`)
	post(s, "2^53+1", `,"update":9007199254740993`)
	post(s.at("/hook?update=501"), "501 in the query", ``)
	post(s.at("/hook?update=501"), "first selector wins", `,"update":7`)
	s.wantCalls("ana", "502", "501", "no id", "no id either", "empty id", "null id", "null id too",
		"2^53", "2^53+1", "first selector wins")
}

func TestIDOffDeliversEveryCopy(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{options: "id off"}.site())
	s.send("ana", "hello", "hello")
	s.wantCalls("ana", "hello", "hello")
}

func TestOddBodiesArriveByteForByte(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{}.site())
	for name, tt := range map[string]struct{ body, chat string }{
		"escapes":         {`{"text":"n\u00e3o \/ 🙂","chat":"a\/b"}`, "a/b"},
		"spacing":         {"\r\n {\t\"chat\" :\n\"spaced\" }\r\n\r\n", "spaced"},
		"byte order mark": {"\ufeff" + `{"chat":"marked"}`, "marked"},
		"not UTF-8":       {"{\"text\":\"\xff\xfe\x00\",\"chat\":\"latin\"}", "latin"},
		"negative number": {`{"chat":-1009876543210}`, "-1009876543210"},
		"above 2^53":      {`{"chat":18446744073709551617}`, "18446744073709551617"},
		"cut-off JSON":    {`{"chat":"cut","text":"hel`, "cut"},
		"placeholder":     {`{"chat":"{env.WEBHOOK_SECRET}"}`, "{env.WEBHOOK_SECRET}"},
		"no JSON":         {"plain words", ""},
		"empty":           {"", ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got := s.in(t).deliver(rig.Event{ID: name, Body: []byte(tt.body)}).Chat(); got != tt.chat {
				t.Errorf("Inbox-Chat is %q, want %q", got, tt.chat)
			}
		})
	}
}

func TestOddChatKeysBecomeSafeDistinctHeaders(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{}.site())
	huge := strings.Repeat("x", 100_000)
	keyOf := map[string]string{}
	for i, chat := range []string{huge + "a", huge + "b", "a\r\nX-Injected: 1", "nul\x00", "\x1b[2J", "joão", "ana", " ana", "ana "} {
		first := s.deliver(rig.Message(fmt.Sprint("first", i), chat))
		second := s.deliver(rig.Message(fmt.Sprint("second", i), chat))
		header := first.Chat()
		unsafe := strings.ContainsFunc(header, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsPrint(r) })
		if header == "" || len(header) > 256 || unsafe || second.Chat() != header {
			t.Errorf("chat %.20q: Inbox-Chat is %.80q, then %.80q", chat, header, second.Chat())
		}
		if other, taken := keyOf[header]; taken {
			t.Errorf("chats %.20q and %.20q share Inbox-Chat %q", chat, other, header)
		}
		keyOf[header] = chat
		wantHeader(t, first.Header, "X-Injected")
	}
}

func TestInboxesShareNeitherIDsNorChatsNorSecrets(t *testing.T) {
	t.Parallel()
	otherSecret := rig.NewSecret()
	otherApp := rigtest.StartApp(t)
	other := inbox{path: "/other", secret: otherSecret, options: "name other", address: otherApp.Addr}
	otherApp.Answer(rig.Verifying(otherSecret, rig.Status(http.StatusOK)))
	s := start(t, inbox{}.site(other.String()))
	defer s.hold("same")()
	s.send("ana", "same")
	s.call("same")

	o := s.at("/other")
	o.app = otherApp
	o.wantStatus(o.request(rig.Message("crossed", "ana")), http.StatusUnauthorized)
	o = o.signingWith(otherSecret)
	o.send("ana", "same")
	o.wantCalls("ana", "same")
}
