// Package dashboard tests the dashboard through a real Caddy, and its pages in headless Chromium.
package dashboard
