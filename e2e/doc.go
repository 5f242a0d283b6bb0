// Package e2e tests the inbox as its users meet it: a real Caddy process between a provider and an app.
//
// The tests build ./cmd/caddy. To test another build, name it in INBOX_CADDY.
package e2e
