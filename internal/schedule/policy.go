package schedule

import "time"

// Policy is what an operator sets for one upstream.
type Policy struct {
	Concurrency int
	// Attempts is how many failures an event is allowed before it may die.
	Attempts int
	// The wait after a failure triples from BackoffFirst up to BackoffLongest.
	BackoffFirst   time.Duration
	BackoffLongest time.Duration
	// MaxAge, if set, is the age past which an event is set aside unsent.
	MaxAge time.Duration
	// Strict keeps a failing event, and its chat, waiting for as long as it fails.
	Strict bool
}

// The fixed numbers of the failure policy, under the names of the rules in docs/failures.md.
const (
	// Retry.
	mostJitter   = 0.2
	mostPassOver = 8 // untried events that may go ahead of a retry that is due

	// Hold.
	holdTime = 2 * time.Second

	// Busy.
	shortestBusyWait = time.Second
	longestBusyWait  = time.Hour
	busyChats        = 3

	// Evidence.
	vouchesPerSuccess = 3
	evidenceToDie     = 2

	// Outage.
	outageChats     = 3
	outageSilence   = time.Second
	sureOutageChats = 10
	outagePace      = time.Second
	longestProbeGap = time.Minute

	// Trial.
	trialWindow     = 3
	trialAfterCrash = 5 * time.Second
	trialLapse      = time.Minute

	// Backstop.
	backstop = 6 * time.Hour
)

// backoff is the wait of an event that has used so many attempts, before jitter.
func (p Policy) backoff(used int) time.Duration {
	wait := p.BackoffFirst
	for ; used > 1 && wait > 0; used-- {
		if wait > p.BackoffLongest/3 {
			return p.BackoffLongest
		}
		wait *= 3
	}
	return min(wait, p.BackoffLongest)
}
