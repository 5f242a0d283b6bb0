package provider

import "net/http"

// maxSSLCheck keeps the search for an unsigned check from being work that a forger can ask for.
const maxSSLCheck = 256

// greetSlack answers the unsigned form with which Slack checks the certificate of a command's address.
func greetSlack(_ *Provider, r *Request) (Verdict, error) {
	if r.Method == http.MethodPost && len(r.Body) <= maxSSLCheck {
		if m := newMessage(r, r.Body); !m.isObject() && formValue(m.body, "ssl_check") == "1" {
			return Verdict{Answer: &emptyOK}, nil
		}
	}
	return Verdict{}, nil
}

// triageSlack sends commands and interactions to the app live: their answer is due in three seconds.
func triageSlack(m message) (*Answer, bool) {
	if !m.isObject() {
		return nil, firstField(m, "command", "payload") != ""
	}
	if m.first("type") == "url_verification" {
		return plainText(m.first("challenge")), false
	}
	return nil, false
}

// refineSlack describes commands and interactions, and marks bots' messages, among which are the app's own.
func refineSlack(m message, item *Item) {
	if m.isObject() {
		item.Receipt = item.Type == "message" && m.first("event.bot_id") != ""
	} else if payload := formValue(m.body, "payload"); payload != "" {
		item.Type, item.Chat = first(payload, "type"), first(payload, "channel.id")
	} else {
		item.Type, item.Chat = formValue(m.body, "command"), formValue(m.body, "channel_id")
	}
}
