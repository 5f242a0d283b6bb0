package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/cpuid/v2"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/bench/load"
)

// series is one figure from each round.
type series []float64

func (s series) median() float64 { return load.Quantile(s, 0.5) }

// with combines two series round by round, so that what disturbed a whole round cancels out.
func (s series) with(other series, combine func(a, b float64) float64) series {
	combined := make(series, len(s))
	for i := range s {
		combined[i] = combine(s[i], other[i])
	}
	return combined
}

func (s series) over(other series) series {
	return s.with(other, func(a, b float64) float64 { return a / b })
}

// target is what a figure must reach, and its goal. The zero value sets none.
type target struct {
	must, goal float64
	ceiling    bool
}

func atLeast(must, goal float64) target { return target{must: must, goal: goal} }
func atMost(must, goal float64) target  { return target{must: must, goal: goal, ceiling: true} }

func (t target) verdict(measured float64) string {
	meets := func(limit float64) bool {
		return t.ceiling && measured <= limit || !t.ceiling && measured >= limit
	}
	switch {
	case t == target{}:
		return ""
	case t.goal != 0 && meets(t.goal):
		return "goal"
	case meets(t.must):
		return "must"
	}
	return "**missed**"
}

func (t target) limit(value float64, unit string) string {
	switch {
	case value == 0:
		return ""
	case t.ceiling:
		return fmt.Sprintf("≤ %g%s", value, unit)
	}
	return fmt.Sprintf("≥ %g%s", value, unit)
}

// Units, as they follow a number.
const (
	perSecond = "/s"
	seconds   = " s"
	millis    = " ms"
	micros    = " µs"
	mebibytes = " MiB"
	percent   = "%"
	times     = " ×"
)

// row is one line of the table.
type row struct {
	work             string
	inbox, yardstick string
	measured         series
	unit             string
	target           target
}

// ratio is a row that measures the inbox against a yardstick.
func ratio(work, unit string, inbox, yardstick series, t target) row {
	return row{
		work: work, inbox: figure(inbox.median()) + unit, yardstick: figure(yardstick.median()) + unit,
		measured: inbox.over(yardstick), unit: times, target: t,
	}
}

// absolute is a row that needs no yardstick.
func absolute(work, unit string, measured series, t target) row {
	return row{work: work, measured: measured, unit: unit, target: t}
}

func printHeading(w io.Writer, opts options) {
	fmt.Fprintf(w, "%s, %d cores, %s/%s, %s. Medians of %d rounds of %v.\n\n",
		cpuid.CPU.BrandName, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), opts.rounds, opts.duration)
	fmt.Fprintln(w, "| Scenario | Work | Inbox | Yardstick | Measured | Range | Must | Goal | Meets |")
	fmt.Fprintln(w, "|---|---|--:|--:|--:|--:|--:|--:|---|")
}

func printRows(w io.Writer, scenario string, rows []row) {
	for _, r := range rows {
		measured, spread := r.measured.median(), ""
		if math.IsNaN(measured) {
			continue // this system does not give the figure
		}
		if len(r.measured) > 1 {
			spread = figure(slices.Min(r.measured)) + "–" + figure(slices.Max(r.measured))
		}
		fmt.Fprintf(w, "| %s |\n", strings.Join([]string{
			"`" + scenario + "`", r.work, r.inbox, r.yardstick, figure(measured) + r.unit, spread,
			r.target.limit(r.target.must, r.unit), r.target.limit(r.target.goal, r.unit), r.target.verdict(measured),
		}, " | "))
	}
}

// figure writes a number to about three digits.
func figure(v float64) string {
	switch {
	case v < 10:
		return strconv.FormatFloat(v, 'f', 2, 64)
	case v < 100:
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return thousands(int(math.Round(v)))
}

func thousands(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}
