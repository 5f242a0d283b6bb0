package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const schemaVersion = 1

//go:embed schema/*.sql
var schemaFiles embed.FS

// ensureSchema creates the schema unless it is there. Of nodes that start together one succeeds, and the others fail
// on its objects once it has committed, and find its version.
func ensureSchema(ctx context.Context, conn *pgx.Conn) error {
	version, err := readVersion(ctx, conn)
	if hasCode(err, undefinedTable) {
		createErr := createSchema(ctx, conn.PgConn())
		if version, err = readVersion(ctx, conn); err != nil {
			return fmt.Errorf("creating the schema webhook_inbox, for which the role needs CREATE on the database: %w", cmp.Or(createErr, err))
		}
	}
	if err != nil {
		return err
	}
	return checkVersion(version)
}

func readVersion(ctx context.Context, conn *pgx.Conn) (version int, err error) {
	err = conn.QueryRow(ctx, "SELECT version FROM webhook_inbox.store").Scan(&version)
	return version, err
}

func checkVersion(version int) error {
	if version != schemaVersion {
		return fmt.Errorf("the database has schema version %d, and this build knows only %d: upgrade this node", version, schemaVersion)
	}
	return nil
}

// createSchema sends one message, which the server runs as one transaction.
func createSchema(ctx context.Context, conn *pgconn.PgConn) error {
	names, err := fs.Glob(schemaFiles, "schema/*.sql")
	var script []byte
	for _, name := range names {
		text, readErr := schemaFiles.ReadFile(name)
		script, err = append(script, text...), errors.Join(err, readErr)
	}
	if err != nil {
		return err
	}
	script = fmt.Appendf(script, "INSERT INTO webhook_inbox.store VALUES (%d, '%s'); SELECT webhook_inbox.be_durable()", schemaVersion, newStoreID())
	return conn.Exec(ctx, string(script)).Close()
}

func newStoreID() string { return strings.ToLower(rand.Text()[:12]) }
