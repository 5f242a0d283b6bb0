package forward

import (
	"strings"
	"testing"
)

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]Address{
		"localhost:3000":                {HostPort: "localhost:3000"},
		":3000":                         {HostPort: "localhost:3000"},
		"app":                           {HostPort: "app:80"},
		"[::1]:3000":                    {HostPort: "[::1]:3000"},
		" app:3000\r\n":                 {HostPort: "app:3000"},
		"app:3000/in":                   {HostPort: "app:3000", Path: "/in"},
		"HTTPS://app.test":              {HostPort: "app.test:443", TLS: true},
		"http://app:5678/a%2Fb?token=1": {HostPort: "app:5678", Path: "/a%2Fb", Query: "token=1"},
		"http://app/.":                  {HostPort: "app:80", Path: "/"},
		"h2c://app:9000":                {HostPort: "app:9000", H2C: true},
		"unix//run/app.sock":            {HostPort: "localhost:80", Socket: "/run/app.sock"},
		"unix+h2c//run/app.sock":        {HostPort: "localhost:80", Socket: "/run/app.sock", H2C: true},
	} {
		if got, err := ParseAddress(text); err != nil || got != want {
			t.Errorf("ParseAddress(%q) = %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func TestParseAddressNamesTheMistake(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "no host",
		"3000":                    "localhost:3000",
		"/run/app.sock":           "unix//path",
		"unix/":                   "no socket",
		"unix:/run/app.sock":      "unix//path",
		"app:70000":               "out of range",
		"app:3000-3010":           "malformed",
		"ftp://app":               "not supported",
		"http://app:3000/":        "ambiguous",
		"https://me:hunter2@app":  "header_up",
		"https://me:hunter2@app%": "malformed",
	} {
		_, err := ParseAddress(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("ParseAddress(%q) fails with %v; want a mention of %q, and no password", text, err, want)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	for _, seed := range []string{"app:3000", "https://app/a%2Fb?x=1", "unix//run/app.sock", "[::1]:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := ParseAddress(text)
		if err != nil {
			return
		}
		if _, err := (&Upstream{Address: address}).target("/hook", ""); err != nil || address.HostPort == "" {
			t.Errorf("ParseAddress(%q) = %+v, which no request can be built for: %v", text, address, err)
		}
	})
}
