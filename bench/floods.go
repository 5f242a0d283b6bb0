package main

import (
	"net/http"
	"slices"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/bench/load"
)

func repeats(b *bench) ([]row, error) {
	return b.flood("A flood of repeats", func(st *station, batch load.Batch) error {
		_, err := st.deliver(batch.Loop(0))
		return err
	})
}

func forgeries(b *bench) ([]row, error) {
	return b.flood("A flood of forgeries", func(st *station, batch load.Batch) error {
		for _, ev := range slices.Concat(batch...) {
			ev.Body[len(ev.Body)-1]++ // the signature is well formed, so the whole body must be hashed
		}
		if st.setup.handler == inbox {
			st.client.Want, st.client.Untracked = http.StatusUnauthorized, true
		}
		return nil
	})
}

// flood sends one batch over and over, after prepare has made it such that none of it may reach the app.
func (b *bench) flood(what string, prepare func(*station, load.Batch) error) ([]row, error) {
	work := func(st *station) (result, error) {
		batch, err := st.client.Prepare(64)
		if err != nil {
			return nil, err
		}
		if err := prepare(st, batch); err != nil {
			return nil, err
		}
		return st.measure(func() (load.Sent, error) { return st.deliver(batch.Loop(b.duration)) })
	}
	sides, err := b.compare(b.trial(usual(), work), b.trial(usual().with(respond), work))
	if err != nil {
		return nil, err
	}
	ours, theirs := sides[0], sides[1]
	return []row{
		ratio(what+": answered, against `respond 204`", perSecond, ours[answered], theirs[answered], target{}),
		ratio("Caddy's CPU a request", micros, ours[cpuEach], theirs[cpuEach], target{}),
	}, nil
}
