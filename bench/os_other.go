//go:build !linux

package main

import "math"

func cpuSeconds(int) float64 { return math.NaN() }

func inMemory(string) bool { return false }
