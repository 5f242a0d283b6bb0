package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"runtime"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig"
)

// dashboardSite returns a site block for the dashboard, and an address that signs in to it.
func dashboardSite() (site, url string, err error) {
	port, err := rig.ReservePort()
	if err != nil {
		return "", "", err
	}
	password := rand.Text()
	hash, err := rig.HashPassword(password)
	if err != nil {
		return "", "", fmt.Errorf("hashing the password: %w", err)
	}
	site = fmt.Sprintf("\nhttp://%s {\nbasic_auth {\ndemo %s\n}\nwebhook_inbox_dashboard\n}\n", rig.Loopback(port), hash)
	return site, fmt.Sprintf("http://demo:%s@%s/", password, rig.Loopback(port)), nil
}

// openInBrowser may last as long as the browser does. Without a desktop it fails, and the printed address remains.
func openInBrowser(ctx context.Context, url string) {
	command := []string{"xdg-open"}
	switch runtime.GOOS {
	case "darwin":
		command = []string{"open"}
	case "windows":
		command = []string{"rundll32", "url.dll,FileProtocolHandler"}
	}
	_ = exec.CommandContext(ctx, command[0], append(command[1:], url)...).Run()
}
