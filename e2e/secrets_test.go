package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

func (s *stack) writeFile(name, content string) {
	s.t.Helper()
	s.must(os.WriteFile(filepath.Join(s.caddy.Dir, name), []byte(content), 0o600))
}

func TestSecretsWorkAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"bare": rig.Secret, "lf": rig.Secret + "\n", "crlf": rig.Secret + "\r\n",
		"blank-lines": "\n " + rig.Secret + "\t\n\n", "notepad": "\ufeff" + rig.Secret + "\r\n",
	}
	sources := map[string]string{"literal": rig.Secret, "env": "{env.WEBHOOK_SECRET}", "padded-env": "{env.PADDED}"}
	s := prepare(t, "", "PADDED= "+rig.Secret+"\r\n")
	for name, content := range files {
		s.writeFile(name+".txt", content)
		sources[name] = "{file." + name + ".txt}"
	}
	var directives strings.Builder
	for name, source := range sources {
		directives.WriteString(inbox{path: "/" + name, secret: source, options: "name " + name}.String())
	}
	s.caddy.Config = rig.Site(directives.String())
	s.must(s.app.Start())
	s.must(s.caddy.Start())
	for name := range sources {
		t.Run(name, func(t *testing.T) { s.in(t).at("/" + name).deliver(rig.Message(name, "ana")) })
	}
}

func TestUnusableSecretFailsTheLoad(t *testing.T) {
	t.Parallel()
	const malformed = "whsec_not*base*64"
	s := start(t, inbox{}.site(), "BLANK= ", "MALFORMED="+malformed, "PREFIX=whsec_")
	s.writeFile("empty.txt", "\n")
	for _, source := range []string{"{env.UNSET_SECRET}", "{env.BLANK}", "{env.MALFORMED}", "{env.PREFIX}", "{file.empty.txt}", "{file.missing.txt}"} {
		for _, config := range []inbox{{secret: source}, {secret: rig.Secret + " " + source}, {upstreamOptions: "secret " + source}} {
			err := s.caddy.Reload(config.site())
			if err == nil || !strings.Contains(err.Error(), "secret") || strings.Contains(err.Error(), malformed) {
				t.Errorf("%s: got %v, want an error that names the option and not its value", source, err)
			}
		}
	}
	s.deliver(rig.Message("still serving", "ana"))
}

func TestAnyOfSeveralSecretsMatchesAndAllSign(t *testing.T) {
	t.Parallel()
	next := rig.NewSecret()
	s := start(t, inbox{secret: "{env.WEBHOOK_SECRET} {env.NEXT}"}.site(), "NEXT="+next)
	for i, secret := range []string{rig.Secret, next} {
		call := s.signingWith(secret).deliver(rig.Message(fmt.Sprint("event", i), "ana"))
		s.must(call.Verify(next))
	}
}

func TestUpstreamSecretReplacesTheProviders(t *testing.T) {
	t.Parallel()
	own := rig.NewSecret()
	s := start(t, inbox{upstreamOptions: "secret {env.OWN}"}.site(), "OWN="+own)
	s.send("ana", "hello")
	call := s.call("hello")
	s.must(call.Verify(own))
	if call.Verify(rig.Secret) == nil {
		t.Error("the call is also signed with the provider's secret")
	}
	s.wantStatus(s.signingWith(own).request(rig.Message("inward", "ana")), http.StatusUnauthorized)
}

func TestRotatedSecretFileAppliesToWaitingEvents(t *testing.T) {
	t.Parallel()
	next := rig.NewSecret()
	s := prepare(t, inbox{secret: "{file.secret.txt}", upstreamOptions: quickRetries}.site())
	s.writeFile("secret.txt", rig.Secret)
	s.app.Answer(rig.Verifying(next, rig.Status(http.StatusOK)))
	s.must(s.app.Start())
	s.must(s.caddy.Start())
	s.send("ana", "waiting")
	s.call("waiting")

	s.writeFile("secret.txt", next)
	s.reload(s.caddy.Config)
	_, err := s.app.WaitCalls(1, func(call rig.Call) bool { return call.Verify(next) == nil })
	s.must(err)
	s.wantStatus(s.request(rig.Message("stale", "ana")), http.StatusUnauthorized)
}

func TestResolvedSecretIsNeverSavedOrServed(t *testing.T) {
	t.Parallel()
	s := start(t, inbox{}.site())
	s.deliver(rig.Message("hello", "ana"))
	resp, err := http.Get("http://" + s.caddy.Admin + "/config/")
	s.must(err)
	defer resp.Body.Close()
	served, err := io.ReadAll(resp.Body)
	s.must(err)
	if !strings.Contains(string(served), "{env.WEBHOOK_SECRET}") {
		t.Errorf("the served config has lost the placeholder: %s", served)
	}
	s.must(s.caddy.Stop())
	for _, path := range filesUnder(t, s.caddy.Dir) {
		content, err := os.ReadFile(path)
		rigtest.Check(t, err)
		if strings.Contains(string(content), strings.TrimPrefix(rig.Secret, "whsec_")) {
			t.Errorf("%s holds the secret", path)
		}
	}
}
