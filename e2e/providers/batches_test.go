package providers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/rig/rigtest"
)

// whatsApp returns Meta's body for messages written as "id:user". The users have no phone numbers.
func whatsApp(messages ...string) string {
	var contacts, items []string
	for _, message := range messages {
		id, user, _ := strings.Cut(message, ":")
		contacts = append(contacts, `{"profile":{"username":"name of `+user+`"},"user_id":"`+user+`"}`)
		items = append(items, `{"from_user_id":"`+user+`","id":"`+id+`","text":{"body":"Ol\u00e1 a\/b"}}`)
	}
	return `{"object":"whatsapp_business_account","entry":[{"id":"1","changes":[{"value":{"metadata":{"phone_number_id":"2"},` +
		`"contacts":[` + strings.Join(contacts, ",") + `],"messages":[` + strings.Join(items, ",") + `]},"field":"messages"}]}]}`
}

func TestABatchThatOverlapsAnEarlierOne(t *testing.T) {
	for _, name := range []string{"meta", "evohub", "crprohub"} {
		t.Run(name, func(t *testing.T) {
			s := start(t, name)
			s.send(whatsApp("m1:US.1", "m2:US.2"), "X-Hub-Delivery-Id", "d1")
			s.send(whatsApp("m1:US.1", "m3:US.3"), "X-Hub-Delivery-Id", "d2")
			s.send(whatsApp("m4:US.1"), "X-Hub-Delivery-Id", "d3") // A repeat of m1 would come before this.

			awaited := map[string]string{
				whatsApp("m1:US.1"): "US.1", whatsApp("m2:US.2"): "US.2", whatsApp("m3:US.3"): "US.3", whatsApp("m4:US.1"): "US.1",
			}
			deliveryIDs := map[string]bool{}
			for _, call := range s.calls(4) {
				rigtest.Check(t, verify(s.provider, call))
				equal(t, "chat of "+string(call.Body), call.Chat(), awaited[string(call.Body)])
				delete(awaited, string(call.Body))
				deliveryIDs[call.Header.Get("X-Hub-Delivery-Id")] = true
			}
			equal(t, "messages missing", len(awaited), 0)
			if name != "meta" {
				equal(t, "delivery ids", len(deliveryIDs), 4)
			}
		})
	}
}

func TestAThousandItemsKeepTheirChatsOrder(t *testing.T) {
	s := start(t, "meta")
	var messages []string
	for i := range 1000 {
		messages = append(messages, fmt.Sprintf("%d:US.%d", i, i%50))
	}
	s.send(whatsApp(messages...))
	next := map[string]int64{}
	for _, call := range s.calls(1000) {
		equal(t, "place in "+call.Chat(), gjson.GetBytes(call.Body, "entry.0.changes.0.value.messages.0.id").Int()/50, next[call.Chat()])
		next[call.Chat()]++
	}
}

func TestLINERedeliversWithOtherBytes(t *testing.T) {
	s := start(t, "line")
	event := func(id string, again bool) string {
		return fmt.Sprintf(`{"webhookEventId":%q,"deliveryContext":{"isRedelivery":%t},"source":{"userId":"U1"}}`, id, again)
	}
	s.send(`{"events":[` + event("e1", false) + `]}`)
	s.send(`{"events":[` + event("e1", true) + "," + event("e2", true) + `]}`)
	equal(t, "second call", string(s.calls(2)[1].Body), `{"events":[`+event("e2", true)+`]}`)
}
