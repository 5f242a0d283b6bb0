package e2e

import (
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

func TestUpstreamForms(t *testing.T) {
	t.Parallel()
	s := prepare(t, "")
	secure := httptest.NewTLSServer(s.app)
	t.Cleanup(secure.Close)
	s.writeFile("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	const trust = "transport http {\ntls_trust_pool file ca.pem\n}"
	socket := serveOnSocket(t, s.app)

	const publicHost = "bot.example.test"
	tests := map[string]struct{ address, options, host, target, proto string }{
		"host-port":    {"{$APP}", "", publicHost, "/host-port/x?q=1", "HTTP/1.1"},
		"url":          {"http://{$APP}", "", publicHost, "/url/x?q=1", "HTTP/1.1"},
		"url-path":     {"http://{$APP}/in/a%2Fb", "", publicHost, "/in/a%2Fb?q=1", "HTTP/1.1"},
		"env":          {"{env.APP}", "", publicHost, "/env/x?q=1", "HTTP/1.1"},
		"unix":         {"unix/" + socket, "", publicHost, "/unix/x?q=1", "HTTP/1.1"},
		"h2c":          {"{$APP}", "transport http {\nversions h2c\n}", publicHost, "/h2c/x?q=1", "HTTP/2.0"},
		"https":        {secure.URL, trust, secure.Listener.Addr().String(), "/https/x?q=1", "HTTP/1.1"},
		"https-host":   {secure.URL, trust + "\nheader_up Host {host}", publicHost, "/https-host/x?q=1", "HTTP/1.1"},
		"tls-by-block": {secure.Listener.Addr().String(), trust, secure.Listener.Addr().String(), "/tls-by-block/x?q=1", "HTTP/1.1"},
	}
	directives := ""
	for name, tt := range tests {
		directives += inbox{path: "/" + name, options: "name " + name, address: tt.address, upstreamOptions: tt.options}.String()
	}
	s.caddy.Config = rig.Site(directives)
	s.must(s.app.Start())
	s.must(s.caddy.Start())

	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			s := s.in(t).at("/" + name + "/x?q=1")
			req := s.request(rig.Message(name, "ana"))
			req.Host = publicHost
			s.wantStatus(req, http.StatusNoContent)
			call := s.call(name)
			s.must(call.Verify(rig.Secret))
			got, want := []string{call.Host, call.RequestURI, call.Proto}, []string{tt.host, tt.target, tt.proto}
			if !slices.Equal(got, want) {
				t.Errorf("the app got %q, want %q", got, want)
			}
			wantHeader(t, call.Header, "X-Forwarded-Host", publicHost)
		})
	}
}

// serveOnSocket returns the path of a unix socket that leads to the handler.
func serveOnSocket(t *testing.T, handler http.Handler) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "app") // t.TempDir can be too long for a socket's path
	rigtest.Check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	listener, err := net.Listen("unix", filepath.Join(dir, "app.sock"))
	rigtest.Check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(server.Close)
	return listener.Addr().String()
}

func TestUntrustedCertificateGetsNoEvent(t *testing.T) {
	t.Parallel()
	impostor := rigtest.NewApp(t)
	secure := httptest.NewTLSServer(impostor)
	t.Cleanup(secure.Close)
	s := start(t, inbox{address: secure.URL, upstreamOptions: quickRetries}.site())
	s.send("ana", "hello")
	rigtest.WaitLog(t, s.caddy, "webhook_inbox", "certificate")

	s.reload(inbox{}.site())
	s.wantCalls("ana", "hello")
	if len(impostor.Calls()) > 0 {
		t.Error("the event went to a server with an untrusted certificate")
	}
}

func TestRedirectIsNeitherFollowedNorADelivery(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusMovedPermanently, http.StatusTemporaryRedirect} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			t.Parallel()
			s := start(t, inbox{upstreamOptions: quickRetries}.site())
			s.app.Answer(func(w http.ResponseWriter, call rig.Call) {
				if call.URL.Path == "/hook" {
					http.Redirect(w, call.Request, "/hook/", status)
				}
			})
			s.send("ana", "hello")
			for _, call := range rigtest.WaitCalls(t, s.app, 2) {
				if call.URL.Path != "/hook" {
					t.Fatalf("the redirect was followed to %s %s", call.Method, call.URL)
				}
			}

			s.reload(inbox{address: "http://{$APP}/hook/"}.site())
			_, err := s.app.WaitCalls(1, func(call rig.Call) bool { return call.URL.Path == "/hook/" && call.ID() == "hello" })
			s.must(err)
		})
	}
}

func TestEmpty200FromACaddyThatMatchedNothingIsAFailure(t *testing.T) {
	t.Parallel()
	private, address := privateSite(t, "reverse_proxy /mistyped {$APP}")
	s := start(t, inbox{address: address, upstreamOptions: quickRetries}.site()+private)
	s.send("ana", "hello")
	rigtest.WaitLog(t, s.caddy, "http.log.access", `"Inbox-Attempt":["2"]`)

	s.reload(inbox{}.site())
	s.wantCalls("ana", "hello")
}

func TestEmpty200FromTheAppIsADelivery(t *testing.T) {
	t.Parallel()
	private, address := privateSite(t, "reverse_proxy {$APP}")
	for name, config := range map[string]string{
		"directly":               inbox{}.site(),
		"through a private site": inbox{address: address}.site() + private,
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, config)
			s.app.Answer(rig.Status(http.StatusOK))
			s.send("ana", "hello")
			s.wantCalls("ana", "hello")
		})
	}
}

func TestEvery2xxIsADeliveryAndNothingElse(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{upstreamOptions: quickRetries}.site())
	for status, calls := range map[int]int{200: 1, 201: 1, 202: 1, 299: 1, 304: 2, 400: 2, 404: 2, 410: 2, 500: 2} {
		id := http.StatusText(status) + "."
		s.misbehaveOnce(id, rig.Status(status))
		s.send(id, id)
		s.wantCalls(id, slices.Repeat([]string{id}, calls)...)
	}
}
