// Package simulation holds only tests. They run intake, the engine, delivery and a store on a fake clock, through a
// seeded story of traffic, app faults, store faults, crashes, restarts and reloads, and check the five promises.
//
//	go test ./internal/simulation -seeds 1000
//	go test ./internal/simulation -seed 17 -v
package simulation
