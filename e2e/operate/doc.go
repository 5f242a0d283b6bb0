// Package operate tests `caddy inbox` and the admin API as an operator meets them: through the real binary, against
// a Caddy that the test has started.
package operate
