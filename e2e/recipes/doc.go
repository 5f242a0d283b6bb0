// Package recipes runs the Caddyfiles of docs/recipes.md, with loopback stand-ins for every address in them.
package recipes
