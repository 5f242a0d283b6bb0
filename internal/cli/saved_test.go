package cli

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	savedBody = "{\n\"text\":\"olá\"}"
	savedHead = "POST /hook?a=1 HTTP/1.1\nHost: bot.example.com\nX-Signature: abc\nContent-Length: 16\n\n"
)

func TestWaysToSaveARequest(t *testing.T) {
	clean := savedHead + savedBody
	crlfHead := strings.ReplaceAll(savedHead, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, file := range map[string]string{
		"clean":             clean,
		"from the wire":     crlfHead + savedBody,
		"CRLF throughout":   strings.ReplaceAll(clean+"\n", "\n", "\r\n"),
		"a final newline":   clean + "\n",
		"byte order mark":   "\uFEFF" + clean,
		"UTF-16":            utf16,
		"leading lines":     "\n\n" + clean,
		"lower case":        strings.ToLower(clean),
		"HTTP/2":            strings.Replace(clean, "HTTP/1.1", "HTTP/2", 1),
		"pseudo-headers":    ":path: /hook?a=1\n:authority: bot.example.com\nx-signature: abc\n\n" + savedBody,
		"a whole URL":       "POST https://bot.example.com/hook?a=1\nX-Signature:abc \n\n" + savedBody,
		"a length too long": strings.Replace(clean, "16", "99", 1),
		"chunked":           strings.Replace(crlfHead, "Content-Length: 16", "Transfer-Encoding: chunked", 1) + "10\r\n" + savedBody + "\r\n0\r\n\r\n",
	} {
		r, err := parseSaved([]byte(file), nil, "")
		if err != nil || r.Method != "POST" || string(r.Body) != savedBody || r.Header.Get("X-Signature") != "abc" ||
			r.PublicURL != "https://bot.example.com/hook?a=1" || r.RawQuery != "a=1" {
			t.Errorf("%s: got %+v, %v", name, r, err)
		}
	}
}

func TestABodyAloneNeedsItsHeaders(t *testing.T) {
	if _, err := parseSaved([]byte(savedBody), nil, ""); err == nil || !strings.Contains(err.Error(), "--header") {
		t.Errorf("got %v", err)
	}
	body := "\uFEFF" + savedBody + "\n"
	if r, err := parseSaved([]byte(body), []string{"x-signature: abc"}, ""); err != nil || string(r.Body) != body {
		t.Errorf("got %+v, %v", r, err)
	}
}

func FuzzParseSaved(f *testing.F) {
	f.Add([]byte(savedHead + savedBody))
	f.Add([]byte("Transfer-Encoding: chunked\n\n1\r\na\r\n0\r\n\r\n"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if r, err := parseSaved(file, nil, ""); err == nil && len(r.Body) > 3*len(file) {
			t.Errorf("%d bytes became a body of %d", len(file), len(r.Body))
		}
	})
}
