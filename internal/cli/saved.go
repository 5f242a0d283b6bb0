package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/intake"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/provider"
)

const maxSavedHeaders = 1000

var (
	requestLine = regexp.MustCompile(`(?i)^([a-z]+)\s+((?:/|https?://)\S*)(?:\s+HTTP/[\d.]+)?$`)
	headerLine  = regexp.MustCompile(`^(:?[\w.!#$%&'*+^|~-]+)\s*:\s*(.*)$`)
)

func (s *session) readFile(path string) ([]byte, error) {
	in := s.in
	if path != standardStream {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	data, err := io.ReadAll(io.LimitReader(in, intake.MaxBody+1))
	if len(data) > intake.MaxBody {
		return nil, fmt.Errorf("%s is larger than any inbox accepts (%s)", path, size(intake.MaxBody))
	}
	return data, err
}

// parseSaved reads a request as people save one. net/http won't do: it needs a request line of HTTP/1, and takes no
// body without its exact length. Given headers, it takes the file for the body alone, byte for byte.
func parseSaved(file []byte, headers []string, address string) (*provider.Request, error) {
	request := &provider.Request{Method: http.MethodPost, Header: http.Header{}, Body: file}
	target := ""
	if len(headers) == 0 {
		text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
		if err != nil {
			return nil, fmt.Errorf("reading the request: %w", err)
		}
		headers, request.Body = splitHead(text)
		if len(headers) == 0 {
			return nil, errors.New("the file is empty")
		}
		if match := requestLine.FindStringSubmatch(headers[0]); match != nil {
			request.Method, target, headers = strings.ToUpper(match[1]), match[2], headers[1:]
		}
	}
	for _, line := range headers {
		match := headerLine.FindStringSubmatch(strings.TrimSpace(line))
		if match == nil || len(headers) > maxSavedHeaders {
			return nil, fmt.Errorf("%q is not a header: put the headers first, then an empty line, then the body; "+
				"or give the headers with --header", clip(line, 40))
		}
		request.Header.Add(match[1], match[2])
	}
	request.Body = unframe(request.Body, request.Header)
	return request, locate(request, cmp.Or(target, request.Header.Get(":path")), address)
}

// splitHead returns the lines before the first empty one, and all that follows it.
func splitHead(text []byte) (head []string, body []byte) {
	body = bytes.TrimLeft(text, " \t\r\n")
	for len(body) > 0 && len(head) <= maxSavedHeaders+1 {
		var line []byte
		line, body, _ = bytes.Cut(body, []byte("\n"))
		if line = bytes.TrimSpace(line); len(line) == 0 {
			break
		}
		head = append(head, string(line))
	}
	return head, body
}

// unframe takes off what the wire or an editor put around a body, where the headers prove that it is no part of it.
func unframe(body []byte, header http.Header) []byte {
	if strings.EqualFold(header.Get("Transfer-Encoding"), "chunked") {
		if joined, err := io.ReadAll(httputil.NewChunkedReader(bytes.NewReader(body))); err == nil {
			return joined
		}
	}
	length, err := strconv.Atoi(header.Get("Content-Length"))
	if err != nil || length < 0 || length >= len(body) {
		return body
	}
	for _, candidate := range [][]byte{bytes.ReplaceAll(body, []byte("\r\n"), []byte("\n")), body} {
		if length <= len(candidate) && len(bytes.TrimSpace(candidate[length:])) == 0 {
			return candidate[:length]
		}
	}
	return body
}

// locate fills in where the request went, from the address if there is one, and otherwise from the request itself.
func locate(request *provider.Request, target, address string) error {
	if address != "" {
		if _, err := parseURL(address); err != nil {
			return err
		}
		target = strings.TrimSpace(address)
	}
	parsed, err := url.Parse(target)
	if err != nil {
		return errors.New("the request's path is not a valid URL")
	}
	request.Path, request.RawQuery = parsed.Path, parsed.RawQuery
	header := request.Header
	switch host := cmp.Or(header.Get("X-Forwarded-Host"), header.Get("Host"), header.Get(":authority")); {
	case parsed.IsAbs():
		request.PublicURL = target
	case host != "" && target != "":
		request.PublicURL = cmp.Or(header.Get("X-Forwarded-Proto"), "https") + "://" + host + target
	}
	return nil
}
