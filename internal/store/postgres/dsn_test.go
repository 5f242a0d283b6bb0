package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store/postgres"
)

func TestADSNIsNeverQuoted(t *testing.T) {
	for _, text := range []string{
		"postgres://u:hunter2@db/inbox", "postgres://u:hunter2@db:port/inbox", "postgres://u:x@hunter2@db/inbox",
		"postgres://u:12/hunter2@db/inbox", "postgres://u:hunter2%zz@db/inbox", "host=db password='hunter2",
		"host=db password=hunter2 sslmode=hunter2", "hunter2", "mysql://u:hunter2@db/inbox", "",
	} {
		dsn, err := postgres.ParseDSN(text)
		shown := fmt.Sprint(err)
		if err == nil {
			shown = fmt.Sprintf("%v %+v", dsn, &dsn)
		}
		if strings.Contains(shown, "hunter2") {
			t.Errorf("%q is shown as %q", text, shown)
		}
	}
	if _, err := postgres.ParseDSN("postgres://u:12/hunter2@db/inbox"); err == nil {
		t.Error("a password was taken for the database's name")
	}
}

func TestADSNIsNamedForItsDatabase(t *testing.T) {
	name := func(text string) string {
		dsn, err := postgres.ParseDSN(text)
		if err != nil {
			t.Fatal(err)
		}
		return dsn.String()
	}
	for text, same := range map[string]bool{
		"postgresql://other:secret@db:5432/inbox?sslmode=require": true,
		"host=db port=5432 dbname=inbox sslmode=disable":          true,
		"postgres://u:p@db:5433/inbox":                            false,
		"postgres://u:p@db:5432/other":                            false,
		"postgres://u:p@other:5432/inbox":                         false,
	} {
		if got := name(text) == name("postgres://u:p@db:5432/inbox"); got != same {
			t.Errorf("%s names the same store: %t", text, got)
		}
	}
}
