package ops

import (
	"fmt"
	"testing"
)

func TestAChatIsFoundUnderEveryProvidersKey(t *testing.T) {
	w := newWorld(t)
	for _, chat := range []string{"+15555550111", "15555550111@c.us", "whatsapp:+15555550111", "+155555501112", "15555550111@g.us"} {
		w.add("main", chat, "{}", "bot")
	}
	w.wantRows(Filter{Chat: "+1 (555) 555-0111"}, "1 bot pending", "2 bot pending", "3 bot pending")
	w.wantRows(Filter{Chat: "555-0111"})
	w.wantCount("erase", `{"chat":"001 555 555 0111"}`, 3)
	w.wantRows(Filter{}, "4 bot pending", "5 bot pending")
}

func TestAPhoneNumberIsNotATelegramID(t *testing.T) {
	w := newWorld(t)
	w.configure("tg", "telegram", "bot")
	w.add("main", "+15555550111", "{}", "bot")
	w.add("tg", "15555550111", "{}", "bot")

	w.wantRows(Filter{Chat: "+15555550111"}, "1 bot pending")
	w.wantRefusal("erase", `{"chat":"15555550111"}`, "name the inbox")
	w.wantCount("erase", `{"chat":"+15555550111"}`, 1)
	w.wantRows(Filter{}, "2 bot pending")
	w.wantCount("erase", `{"chat":"15555550111"}`, 1)
}

func TestOnlySearchesTakeTheNinthDigitForOptional(t *testing.T) {
	w := newWorld(t)
	w.add("main", "551155550111", "{}", "bot")
	w.wantRows(Filter{Chat: "+55 11 95555-0111"}, "1 bot pending")
	w.wantCount("discard", `{"chat":"+55 11 95555-0111"}`, 0)
}

func metaMessage(from, text string) string {
	return fmt.Sprintf(`{"entry":[{"changes":[{"value":{"messages":[{"from":%q,"text":{"body":%q}}]}}]}]}`, from, text)
}

func TestANumberFindsTheChatThatHasAnAliasForItsKey(t *testing.T) {
	w := newWorld(t)
	w.configure("main", "meta", "bot")
	w.add("main", "15555550111", metaMessage("15555550111", "before aliases"), "bot")
	w.add("main", "US.111", metaMessage("15555550111", "hello"), "bot")
	w.add("main", "US.111", metaMessage("", "with the number withheld"), "bot")
	w.add("main", "US.222", metaMessage("15555550122", "15555550111"), "bot")
	w.add("main", "AGROUP", metaMessage("15555550111", "in a group"), "bot")
	w.add("main", "9000@lid", `{"data":{"key":{"remoteJidAlt":"15555550133@s.whatsapp.net"}}}`, "bot")

	w.wantRows(Filter{Chat: "+1 555 555 0111"}, "1 bot pending", "2 bot pending", "3 bot pending")
	w.wantRows(Filter{Chat: "+1 555 555 0133"}, "6 bot pending")
	if result := w.wantCount("erase", `{"chat":"+1 555 555 0111"}`, 3); result.Mentions != 2 {
		t.Errorf("%d mentions are reported, want the other person's message and the group's", result.Mentions)
	}
	w.wantRows(Filter{}, "4 bot pending", "5 bot pending", "6 bot pending")
}

func TestANumberThatChangedHandsIsNotErased(t *testing.T) {
	w := newWorld(t)
	w.add("main", "US.111", metaMessage("15555550111", "the first owner"), "bot")
	w.add("main", "US.222", metaMessage("15555550111", "the second"), "bot")
	w.wantRefusal("erase", `{"chat":"+15555550111"}`, "US.111 and US.222")
	w.wantCount("erase", `{"chat":"US.222"}`, 1)
}

func TestEachBusinessHasItsOwnAliasForANumber(t *testing.T) {
	w := newWorld(t)
	for _, inbox := range []string{"a", "b", "c"} {
		w.configure(inbox, "meta", "bot")
	}
	w.add("a", "US.111", metaMessage("15555550111", "hello"), "bot")
	w.add("b", "US.222", metaMessage("15555550111", "hello"), "bot")
	w.add("c", "US.111", metaMessage("15555550133", "someone else"), "bot")
	w.wantCount("skip", `{"chat":"+15555550111"}`, 2)
	w.wantRows(Filter{Chat: "+15555550111", State: Words{"dead"}}, "1 bot dead", "2 bot dead")
}
