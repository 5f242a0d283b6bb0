package provider

import (
	"strings"

	"github.com/tidwall/gjson"
)

// Lookup returns what a gjson path finds in a body: a string's text, and anything else but null as it is written.
func Lookup(body []byte, path string) (string, bool) {
	value := gjson.Get(newMessage(nil, body).body, path)
	if value.Type == gjson.JSON {
		return strings.Clone(value.Raw), true
	}
	return strings.Clone(scalar(value)), value.Exists()
}
