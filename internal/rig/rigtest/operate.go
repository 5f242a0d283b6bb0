package rigtest

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
)

// Operate calls one of the inbox's operations on the admin endpoint, and requires 200. Without a body it is a GET.
func Operate[Result any](t testing.TB, caddy *rig.Caddy, operation, body string) (result Result) {
	t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	req, err := http.NewRequest(method, "http://"+caddy.Admin+"/webhook_inbox/"+operation, strings.NewReader(body))
	Check(t, err)
	req.Close = true // each load replaces the admin server
	req.Header.Set("Content-Type", "application/json")
	answer, err := rig.NewSender("").Do(req)
	Check(t, err)
	if answer.Status != http.StatusOK {
		t.Fatalf("%s: got %d %s", operation, answer.Status, answer.Body)
	}
	Check(t, json.Unmarshal(answer.Body, &result))
	return result
}
