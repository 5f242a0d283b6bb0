// Package cluster tests several real Caddies on one real PostgreSQL, with faults done to both.
package cluster
