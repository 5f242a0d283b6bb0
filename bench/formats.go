package main

import (
	"crypto/ed25519"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/bench/load"
)

type headers = map[string]string

var whasp = preset{name: "whasp", Format: load.Format{
	Header: headers{"Webhook-Id": "<id>"},
	Body:   `{"id":"<id>","type":"message.received","created_at":"<time>","data":{"message":{"text":"<text>","chat":"<chat>"}}}`,
}}

var standard = preset{name: "standard", options: "chat data.chat", Format: load.Format{
	Header: headers{"Webhook-Id": "<id>"},
	Body:   `{"type":"message.received","timestamp":"<time>","data":{"id":"<id>","text":"<text>","chat":"<chat>"}}`,
}}

const metaBody = `{"object":"whatsapp_business_account","entry":[{"id":"100000000000001","changes":[{"value":{` +
	`"messaging_product":"whatsapp","metadata":{"display_phone_number":"15555550100","phone_number_id":"200000000000002"},` +
	`"contacts":[{"profile":{"name":"Ana"},"wa_id":"<chat>"}],` +
	`"messages":[{"from":"<chat>","id":"wamid.<id>","timestamp":"<unix>","text":{"body":"<text>"},"type":"text"}]},"field":"messages"}]}]}`

// noWait keeps a provider that waits for the app's reply from timing the app.
const noWait = "wait_for_reply 0"

var otherPresets = []preset{
	whasp,
	{name: "crprohub", Format: load.Format{Header: headers{"X-Hub-Delivery-Id": "<id>"}, Body: metaBody}},
	{name: "evohub", Format: load.Format{Header: headers{"X-Hub-Delivery-Id": "<id>"}, Body: metaBody}},
	{name: "meta", Format: load.Format{Body: metaBody}},
	{name: "twilio", options: noWait, Format: load.Format{
		Form:   true,
		Header: headers{"I-Twilio-Idempotency-Token": "<id>"},
		Body: "SmsMessageSid=SM<id>&NumMedia=0&ProfileName=Ana&MessageType=text&SmsSid=SM<id>&WaId=<chat>&SmsStatus=received" +
			"&Body=<text>&To=whatsapp%3A%2B15555550100&NumSegments=1&MessageSid=SM<id>" +
			"&AccountSid=AC00000000000000000000000000000001&From=whatsapp%3A%2B<chat>&ApiVersion=2010-04-01",
	}},
	{name: "evolution", Format: load.Format{
		Body: `{"event":"messages.upsert","instance":"shop","data":{"key":{"remoteJid":"<chat>@s.whatsapp.net","fromMe":false,"id":"<id>"},` +
			`"pushName":"Ana","message":{"conversation":"<text>"},"messageType":"conversation","messageTimestamp":<unix>},` +
			`"destination":"https://example.com/hook","date_time":"<time>","sender":"15555550100@s.whatsapp.net","apikey":null}`,
	}},
	{name: "waha", Format: load.Format{
		Header: headers{"X-Webhook-Request-Id": "<id>"},
		Body: `{"id":"evt_<id>","timestamp":<unix>000,"event":"message","session":"default","me":{"id":"15555550100@c.us","pushName":"Shop"},` +
			`"payload":{"id":"false_<chat>@c.us_<id>","timestamp":<unix>,"from":"<chat>@c.us","fromMe":false,"to":"15555550100@c.us","body":"<text>"},"engine":"WEBJS"}`,
	}},
	{name: "chatwoot", Format: load.Format{
		Header: headers{"X-Chatwoot-Delivery": "<id>"},
		Body: `{"account":{"id":1},"content":"<text>","conversation":{"id":<chat>},"created_at":"<time>","id":<number>,` +
			`"inbox":{"id":2},"message_type":"incoming","event":"message_created"}`,
	}},
	{name: "telegram", options: noWait, Format: load.Format{
		Body: `{"update_id":<number>,"message":{"message_id":7,"from":{"id":<chat>,"is_bot":false,"first_name":"Ana"},` +
			`"chat":{"id":<chat>,"type":"private"},"date":<unix>,"text":"<text>"}}`,
	}},
	{name: "slack", Format: load.Format{
		Body: `{"team_id":"T0000001","api_app_id":"A0000001","event":{"type":"message","user":"U<chat>","text":"<text>",` +
			`"ts":"<unix>.000100","channel":"C<chat>"},"type":"event_callback","event_id":"Ev<id>","event_time":<unix>}`,
	}},
	{name: "line", Format: load.Format{
		Body: `{"destination":"U00000000000000000000000000000000","events":[{"type":"message","message":{"type":"text","id":"<number>","text":"<text>"},` +
			`"webhookEventId":"<id>","deliveryContext":{"isRedelivery":false},"timestamp":<unix>000,` +
			`"source":{"type":"user","userId":"U<chat>"},"replyToken":"<id>","mode":"active"}]}`,
	}},
	{name: "discord", key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), Format: load.Format{
		Body: `{"version":1,"application_id":"1000000000000000001","type":1,"event":{"type":"LOBBY_MESSAGE_CREATE","timestamp":"<time>",` +
			`"data":{"id":"<number>","content":"<text>","lobby_id":"<chat>","channel_id":"<chat>"}}}`,
	}},
	{name: "stripe", Format: load.Format{
		Unordered: true,
		Body: `{"id":"evt_<id>","object":"event","created":<unix>,"data":{"object":{"id":"in_<id>","object":"invoice",` +
			`"customer":"cus_<chat>","description":"<text>"}},"livemode":false,"type":"invoice.paid"}`,
	}},
	{name: "paddle", Format: load.Format{
		Unordered: true,
		Body: `{"event_id":"evt_<id>","event_type":"customer.updated","occurred_at":"<time>","notification_id":"ntf_<id>",` +
			`"data":{"id":"ctm_<chat>","name":"<text>"}}`,
	}},
	{name: "github", Format: load.Format{
		Unordered: true,
		Header:    headers{"X-GitHub-Delivery": "<id>", "X-GitHub-Event": "issues"},
		Body:      `{"action":"opened","issue":{"number":7,"body":"<text>"},"repository":{"id":<chat>,"full_name":"example/demo"},"sender":{"login":"example"}}`,
	}},
	{name: "shopify", Format: load.Format{
		Unordered: true,
		Header: headers{
			"X-Shopify-Webhook-Id": "<id>", "X-Shopify-Triggered-At": "<time>", "X-Shopify-Topic": "orders/updated",
			"X-Shopify-Shop-Domain": "example.myshopify.com", "X-Shopify-API-Version": "2026-07",
		},
		Body: `{"id":<chat>,"note":"<text>","updated_at":"<time>"}`,
	}},
}
