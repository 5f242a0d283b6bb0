package sample

// template is a request with <id>, <chat>, <text>, <seconds>, <millis> and <date> to fill in.
type template struct {
	body    string
	headers map[string]string
	form    bool
	// chatSuffix turns a phone number into the provider's address.
	chatSuffix string
}

var plain = template{body: `{"id":"<id>","type":"message.received","timestamp":"<date>","chat":"<chat>","text":"<text>"}`}

const whatsApp = `{"object":"whatsapp_business_account","entry":[{"id":"100000000000001","changes":[{"value":{` +
	`"messaging_product":"whatsapp","metadata":{"display_phone_number":"15555550100","phone_number_id":"200000000000002"},` +
	`"contacts":[{"profile":{"name":"Sample"},"wa_id":"<chat>"}],` +
	`"messages":[{"from":"<chat>","id":"<id>","timestamp":"<seconds>","type":"text","text":{"body":"<text>"}}]},"field":"messages"}]}]}`

var templates = map[string]template{
	"standard": {body: plain.body, headers: map[string]string{"Webhook-Id": "<id>"}},
	"whasp": {
		body: `{"id":"<id>","type":"message.received","created_at":"<date>",` +
			`"data":{"message":{"id":"msg_<id>","chat":"<chat>","text":"<text>","media":null,"created_at":"<date>"}}}`,
		headers: map[string]string{"Webhook-Id": "<id>"},
	},
	"crprohub": {body: whatsApp, headers: map[string]string{"X-Hub-Delivery-Id": "<id>"}},
	"evohub":   {body: whatsApp, headers: map[string]string{"X-Hub-Delivery-Id": "<id>"}},
	"meta":     {body: whatsApp},
	"twilio": {
		body: "MessageSid=<id>&AccountSid=ACsample&SmsStatus=received&From=<chat>&To=%2B15555550100&Body=<text>&NumMedia=0",
		form: true,
	},
	"evolution": {
		body: `{"event":"messages.upsert","instance":"sample","data":{"key":{"remoteJid":"<chat>","fromMe":false,"id":"<id>"},` +
			`"pushName":"Sample","message":{"conversation":"<text>"},"messageType":"conversation","messageTimestamp":<seconds>},` +
			`"date_time":"<date>","sender":"15555550100@s.whatsapp.net","apikey":null}`,
		chatSuffix: "@s.whatsapp.net",
	},
	"waha": {
		body: `{"id":"<id>","timestamp":<millis>,"event":"message","session":"default","me":{"id":"15555550100@c.us"},` +
			`"payload":{"id":"false_<chat>_<id>","timestamp":<seconds>,"from":"<chat>","fromMe":false,"to":"15555550100@c.us","body":"<text>"}}`,
		headers:    map[string]string{"X-Webhook-Request-Id": "<id>", "X-Webhook-Timestamp": "<millis>"},
		chatSuffix: "@c.us",
	},
	"chatwoot": {
		body: `{"event":"message_created","id":<#id>,"content":"<text>","message_type":"incoming","created_at":"<date>",` +
			`"account":{"id":1},"inbox":{"id":1},"conversation":{"id":<#chat>}}`,
		headers: map[string]string{"X-Chatwoot-Delivery": "<id>"},
	},
	"telegram": {
		body: `{"update_id":<#id>,"message":{"message_id":1,"date":<seconds>,"chat":{"id":<#chat>,"type":"private"},` +
			`"from":{"id":<#chat>,"is_bot":false,"first_name":"Sample"},"text":"<text>"}}`,
	},
	"slack": {
		body: `{"type":"event_callback","team_id":"T0SAMPLE","event_id":"<id>","event_time":<seconds>,` +
			`"event":{"type":"message","channel":"<chat>","user":"U0SAMPLE","text":"<text>","ts":"<seconds>.000100"}}`,
	},
	"line": {
		body: `{"destination":"Usample","events":[{"type":"message","message":{"type":"text","id":"1","text":"<text>"},` +
			`"webhookEventId":"<id>","deliveryContext":{"isRedelivery":false},"timestamp":<millis>,` +
			`"source":{"type":"user","userId":"<chat>"},"replyToken":"sample","mode":"active"}]}`,
	},
	"discord": {
		body: `{"version":1,"application_id":"1","type":1,"event":{"type":"LOBBY_MESSAGE_CREATE","timestamp":"<date>",` +
			`"data":{"id":"<id>","content":"<text>","lobby_id":"<chat>","channel_id":"<chat>"}}}`,
	},
	"stripe": {
		body: `{"id":"<id>","object":"event","type":"invoice.paid","created":<seconds>,"livemode":false,` +
			`"data":{"object":{"id":"in_sample","object":"invoice","customer":"<chat>","description":"<text>"}}}`,
	},
	"paddle": {
		body: `{"event_id":"<id>","event_type":"customer.updated","occurred_at":"<date>","notification_id":"ntf_<id>",` +
			`"data":{"id":"<chat>","name":"<text>"}}`,
	},
	"github": {
		body:    `{"action":"opened","issue":{"number":1,"title":"<text>"},"repository":{"id":<#chat>,"full_name":"example/sample"}}`,
		headers: map[string]string{"X-GitHub-Delivery": "<id>", "X-GitHub-Event": "issues"},
	},
	"shopify": {
		body: `{"id":<#id>,"note":"<text>","phone":"<chat>","updated_at":"<date>"}`,
		headers: map[string]string{
			"X-Shopify-Webhook-Id": "<id>", "X-Shopify-Topic": "orders/create", "X-Shopify-Triggered-At": "<date>",
			"X-Shopify-Shop-Domain": "sample.myshopify.com", "X-Shopify-API-Version": "2026-07",
		},
	},
}
