package pgserver

import (
	"errors"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/ledger"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

// Start runs a server until the test ends, or skips the test if the machine has none.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s, err := New(settings...)
	Require(t, err)
	t.Cleanup(s.Remove)
	return s
}

// Require takes the error of New.
func Require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrMissing) {
		rigtest.Skip(t, "%v", err)
	}
	rigtest.Check(t, err)
}

// StartSynchronousStandby returns a replica that every commit on s now waits for.
func StartSynchronousStandby(t testing.TB, s *Server) *Server {
	t.Helper()
	standby, err := s.NewStandby()
	rigtest.Check(t, err)
	t.Cleanup(standby.Remove)
	rigtest.Check(t, s.Exec("postgres", "ALTER SYSTEM SET synchronous_standby_names = 'standby'"))
	rigtest.Check(t, s.Exec("postgres", "SELECT pg_reload_conf()"))
	s.Await(t, "postgres", "SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'")
	return standby
}

// StartLink returns a link that lasts until the test ends.
func StartLink(t testing.TB, s *Server) *Link {
	t.Helper()
	link, err := s.NewLink()
	rigtest.Check(t, err)
	t.Cleanup(link.Close)
	return link
}

// Await repeats a query until it gives true.
func (s *Server) Await(t testing.TB, database, query string) {
	t.Helper()
	ledger.Await(t, query, func() (holds bool) { return s.Exec(database, query, &holds) == nil && holds })
}
