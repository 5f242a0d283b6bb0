package main

import (
	"math"
	"time"

	"golang.org/x/sys/unix"
)

// cpuSeconds reads a process's CPU clock, as clock_getcpuclockid(3) names it. The 10 ms ticks in /proc are too coarse
// for an idle server.
func cpuSeconds(pid int) float64 {
	var used unix.Timespec
	if unix.ClockGettime(int32(^pid<<3|2), &used) != nil {
		return math.NaN()
	}
	return time.Duration(used.Nano()).Seconds()
}

func inMemory(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && fs.Type == unix.TMPFS_MAGIC
}
