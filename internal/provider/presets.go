package provider

var bodyOnly = signs("{body}")

var presets = map[string]*preset{
	"standard": {
		configure: newStandardScheme,
		options:   []string{"endpoint_id"},
		id:        []string{"header:Webhook-Id", "header:Svix-Id"},
		kind:      []string{"type"},
		time:      []string{"timestamp"},
		greet:     greetStandard,
	},

	"whasp": {
		scheme:   standardV1,
		id:       []string{"header:Webhook-Id", "header:Svix-Id"},
		kind:     []string{"type"},
		chat:     []string{"data.message.chat", "data.chat"},
		time:     []string{"data.message.created_at", "created_at"},
		receipts: []string{"message.sent", "message.failed"},
	},

	"crprohub": {
		scheme: &hmacScheme{
			families: []family{{signature: "X-Hub-Signature-256", timestamp: "X-Hub-Timestamp", id: "X-Hub-Delivery-Id"}},
			content:  signs("{timestamp}.{id}.{body}"),
			prefix:   "sha256=",
			labels:   map[string]string{"X-Hub-Signature-Version": "v2"},
		},
		id:         []string{"header:X-Hub-Delivery-Id"},
		kind:       []string{"event", "event_type", "type"},
		receipts:   append([]string{"message.status"}, metaReceipts...),
		split:      splitMeta,
		deliveryID: "X-Hub-Delivery-Id",
		unknownShape: "CRPRO Hub's normalized body is not documented, so its events have no chat and are not ordered; " +
			"set `chat` to the path of the contact in the body, or switch the endpoint's payload_mode to meta_raw",
	},

	"evohub": {
		scheme: &hmacScheme{
			families:          []family{{signature: "X-Hub-Signature-256"}},
			content:           bodyOnly,
			prefix:            "sha256=",
			sha1Header:        "X-Hub-Signature",
			unsignedTimestamp: "X-Hub-Timestamp",
		},
		id:         []string{"header:X-Hub-Delivery-Id"},
		kind:       []string{"event_type", "event"},
		time:       []string{"occurred_at"},
		receipts:   append([]string{"message.status"}, metaReceipts...),
		split:      splitMeta,
		deliveryID: "X-Hub-Delivery-Id",
		ack:        emptyOK,
	},

	"meta": {
		scheme:   hubScheme,
		options:  []string{"verify_token"},
		receipts: metaReceipts,
		split:    splitMeta,
		greet:    greetMeta,
		ack:      emptyOK,
	},
}

// hubScheme is the signature of WebSub, which Meta and GitHub both use.
var hubScheme = &hmacScheme{
	families:   []family{{signature: "X-Hub-Signature-256"}},
	content:    bodyOnly,
	prefix:     "sha256=",
	sha1Header: "X-Hub-Signature",
}
