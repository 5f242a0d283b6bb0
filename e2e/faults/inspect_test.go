package faults

import (
	"regexp"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

var bodyStart = regexp.MustCompile(`\{"id":"([\w-]+)","type"`)

// storedEvents has bbolt check a file that nobody has open, and returns the ids of the events whose bodies it holds.
// It knows nothing of the store's format, so it can't share a mistake with it.
func storedEvents(t *testing.T, path string) map[string]bool {
	t.Helper()
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true, Timeout: time.Second})
	rigtest.Check(t, err)
	defer db.Close()

	ids := map[string]bool{}
	rigtest.Check(t, db.View(func(tx *bbolt.Tx) error {
		for err := range tx.Check() {
			t.Errorf("the store's structure is unsound: %v", err)
		}
		collectIDs(tx.Cursor().Bucket(), ids)
		return nil
	}))
	return ids
}

func collectIDs(bucket *bbolt.Bucket, ids map[string]bool) {
	cursor := bucket.Cursor()
	for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
		if value == nil && bucket.Bucket(key) != nil {
			collectIDs(bucket.Bucket(key), ids)
		} else if match := bodyStart.FindSubmatch(value); match != nil {
			ids[string(match[1])] = true
		}
	}
}
