//go:build !linux

package bolt

func dropCache(string) {}

func volatileFileSystem(string) string { return "" }
