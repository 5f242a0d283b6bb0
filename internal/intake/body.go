package intake

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

const (
	// MaxBody is the memory that large bodies share, and so the most that one may have.
	MaxBody = 256 << 20
	// smallBody is the size up to which a body never waits for that memory.
	smallBody = 128 << 10

	// patience is how long a body may make no progress, and how long a large one waits for memory.
	patience = 10 * time.Second
	// minBytesPerSecond keeps a trickle from holding memory for ever.
	minBytesPerSecond = 64 << 10
)

// readBody returns the request's body, and how much of the budget the caller must release, also after a refusal.
func (in *Inbox) readBody(w http.ResponseWriter, r *http.Request) (body []byte, reserved int64, _ *refusal) {
	size := r.ContentLength
	if size > in.MaxBody {
		return nil, 0, in.tooLarge()
	}
	source := &pacedReader{body: r.Body, conn: *http.NewResponseController(w), start: time.Now()}

	// A sender must really send this much before it can tie up any of the budget.
	body, err := readUpTo(source, size, min(smallBody, in.MaxBody))
	if err == nil && len(body) > smallBody && int64(len(body)) <= in.MaxBody {
		need := size
		if size < 0 {
			need = in.MaxBody
		}
		source.pause()
		if !in.Memory.reserve(r.Context(), need) {
			return nil, 0, &refusal{
				status: in.retryStatus(), reason: "busy",
				detail: "other large bodies have taken the memory set aside for them; the provider should retry",
			}
		}
		reserved, source.start = need, time.Now()
		body, err = readUpTo(io.MultiReader(bytes.NewReader(body), source), size, in.MaxBody)
	}

	switch _, overCaddysLimit := errors.AsType[*http.MaxBytesError](err); {
	case overCaddysLimit:
		return nil, reserved, &refusal{
			status: http.StatusRequestEntityTooLarge, reason: "too_large",
			detail: "the body is over the max_size of Caddy's request_body directive; raise it to accept such events",
		}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, reserved, &refusal{
			status: http.StatusRequestTimeout, reason: "too_slow",
			detail: fmt.Sprintf("the body stalled for %s or came at under %d KiB a second", patience, minBytesPerSecond>>10),
		}
	case err != nil:
		return nil, reserved, &refusal{status: http.StatusBadRequest, reason: "cut_off", detail: "the body was cut off or garbled"}
	case int64(len(body)) > in.MaxBody:
		return nil, reserved, in.tooLarge()
	}
	source.pause()
	return body, reserved, nil
}

func (in *Inbox) tooLarge() *refusal {
	return &refusal{
		status: http.StatusRequestEntityTooLarge, reason: "too_large",
		detail: fmt.Sprintf("the body is over max_body (%d bytes); raise it to accept such events", in.MaxBody),
	}
}

// readUpTo reads a body of the announced size (negative if there is none), or limit+1 bytes of a longer one.
func readUpTo(source io.Reader, size, limit int64) ([]byte, error) {
	if size < 0 {
		return io.ReadAll(io.LimitReader(source, limit+1))
	}
	body := make([]byte, min(size, limit+1))
	_, err := io.ReadFull(source, body)
	return body, err
}

// pacedReader fails a body that stalls or trickles. Where a connection has no deadlines, Caddy's own limits remain.
type pacedReader struct {
	body  io.Reader
	conn  http.ResponseController
	start time.Time
	read  int64
}

func (p *pacedReader) Read(buf []byte) (int, error) {
	earned := min(time.Since(p.start), time.Duration(p.read)*time.Second/minBytesPerSecond)
	_ = p.conn.SetReadDeadline(p.start.Add(earned + patience))
	n, err := p.body.Read(buf)
	p.read += int64(n)
	return n, err
}

// pause lifts the deadline, which would otherwise fail the request while it waits for us.
func (p *pacedReader) pause() {
	_ = p.conn.SetReadDeadline(time.Time{})
}
