package e2e

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
)

// answerRaw writes bytes in place of an HTTP answer, and hangs up.
func answerRaw(w http.ResponseWriter, text string) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, text) // the inbox may hang up first
}

func raw(text string) rig.Script {
	return func(w http.ResponseWriter, _ rig.Call) { answerRaw(w, text) }
}

// stream answers 200 with up to n pieces, until the caller hangs up.
func stream(n, size int, pause time.Duration) rig.Script {
	return func(w http.ResponseWriter, _ rig.Call) {
		piece := make([]byte, size)
		for range n {
			if _, err := w.Write(piece); err != nil || http.NewResponseController(w).Flush() != nil {
				return
			}
			time.Sleep(pause)
		}
	}
}

func TestIncompleteAnswerIsAFailure(t *testing.T) {
	t.Parallel()
	const endless = 1 << 30
	for name, script := range map[string]rig.Script{
		"no answer":           raw(""),
		"not HTTP":            raw("\x00\x01 hello\r\n\r\n"),
		"cut off in the head": raw("HTTP/1.1 200 OK\r\nContent-Le"),
		"cut off in the body": raw("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nok"),
		"no last chunk":       raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n"),
		"huge head":           raw("HTTP/1.1 200 OK\r\nX-Pad: " + strings.Repeat("x", 20<<20) + "\r\n\r\n"),
		"switches protocol":   raw("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n"),
		"longer than 64 MiB":  stream(65, 1<<20, 0),
		"endless drip":        stream(endless, 1, 50*time.Millisecond),
		"endless flood":       stream(endless, 1<<20, time.Millisecond),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, inbox{upstreamOptions: "timeout 2s\n" + quickRetries}.site())
			// On a connection that has been used before, Go would resend by itself a request with this header.
			s.callsIn("warm-up")
			s.misbehaveOnce("hello", script)
			req := s.request(rig.Message("hello", "ana"))
			req.Header.Set("Idempotency-Key", "hello")
			s.wantStatus(req, http.StatusNoContent)
			s.send("ana", "next")

			if got := slices.Compact(s.callsIn("ana")); !slices.Equal(got, []string{"hello", "next"}) {
				t.Errorf("the app got %q, want hello before next", got)
			}
			wantHeader(t, s.attempts("hello", 2)[1].Header, "Inbox-Attempt", "2")
			s.wantBoundedMemory()
		})
	}
}

func TestHugeCompleteAnswerIsADelivery(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{upstreamOptions: quickRetries}.site())
	s.misbehaveOnce("hello", stream(60, 1<<20, 0))
	s.send("ana", "hello")
	s.wantCalls("ana", "hello")
}
