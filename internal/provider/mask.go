package provider

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

const masked = "masked"

// credentialName matches the headers and parameters that may hold a credential. It goes by the name alone, since
// a stored event's inbox may have left the config, and the app may have credentials that the inbox knows nothing of.
var credentialName = regexp.MustCompile(`(?i)auth|cookie|token|secret|passw|credential|signature|hmac|jwt|key$`)

// bodyCredentials are Evolution's instance token, and Slack's verification token.
var bodyCredentials = []string{"apikey", "token"}

// Mask returns a copy of a stored request that is fit to show: its credentials are replaced, in the headers, the
// queries and the body.
func Mask(r Request) Request {
	header := make(http.Header, len(r.Header))
	for name, values := range r.Header {
		if header[name] = values; isCredential(name) {
			header[name] = []string{masked}
		}
	}
	r.Header, r.RawQuery = header, maskForm(r.RawQuery)
	if base, query, ok := strings.Cut(r.PublicURL, "?"); ok {
		r.PublicURL = base + "?" + maskForm(query)
	}
	for _, name := range bodyCredentials {
		if value := gjson.Get(text(r.Body), name); value.Str != "" {
			r.Body = splice(r.Body, value, []byte(`"`+masked+`"`))
		}
	}
	if m := newMessage(&r, r.Body); !m.isObject() && strings.HasPrefix(header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		r.Body = []byte(maskForm(string(r.Body)))
	}
	return r
}

func isCredential(name string) bool {
	lower := strings.ToLower(name)
	return credentialName.MatchString(name) && lower != "author" &&
		!strings.Contains(lower, "idempotency") && !strings.HasSuffix(lower, "timestamp")
}

func maskForm(form string) string {
	return replaceFields(form, isCredential, masked)
}
