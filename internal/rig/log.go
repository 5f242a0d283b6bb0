package rig

import (
	"bytes"
	"encoding/json"
	"strings"
)

// Line is one line of Caddy's output. Only Text is set if it is not JSON.
type Line struct {
	Text    string         `json:"-"`
	Fields  map[string]any `json:"-"`
	Level   string         `json:"level"`
	Logger  string         `json:"logger"`
	Message string         `json:"msg"`
}

// Containing matches the lines that hold all the given texts.
func Containing(texts ...string) func(Line) bool {
	return func(line Line) bool {
		for _, text := range texts {
			if !strings.Contains(line.Text, text) {
				return false
			}
		}
		return true
	}
}

// crashed reports whether the line starts a report from the race detector or of a panic, recovered or not.
func (l Line) crashed() bool {
	return strings.HasPrefix(l.Text, "WARNING: DATA RACE") ||
		strings.HasPrefix(l.Text, "panic: ") ||
		strings.HasPrefix(l.Text, "fatal error: ") ||
		strings.Contains(l.Message, "panic serving")
}

func parseLine(text []byte) Line {
	line := Line{Text: string(text)}
	if json.Unmarshal(text, &line.Fields) == nil {
		_ = json.Unmarshal(text, &line) // a field of another type stays empty
	}
	return line
}

// lineWriter turns a process's output into journal entries.
type lineWriter struct {
	lines   *journal[Line]
	partial []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.partial = append(w.partial, p...)
	for {
		text, rest, complete := bytes.Cut(w.partial, []byte("\n"))
		if !complete {
			return len(p), nil
		}
		w.lines.add(parseLine(text))
		w.partial = rest
	}
}

func joinLines(lines []Line) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line.Text + "\n")
	}
	return text.String()
}
