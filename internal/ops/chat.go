package ops

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/store"
)

// numberedChats are the providers whose chats have numbers that are not phone numbers.
var numberedChats = []string{"telegram", "discord", "chatwoot"}

// aliasPattern matches the keys that WhatsApp gives a person in place of their number: Meta's business-scoped user
// ids, and linked ids.
var aliasPattern = regexp.MustCompile(`^[A-Z]{2}\.[0-9A-Za-z.]+$|@lid$`)

// ownNumberPaths are where an event that is keyed by an alias has the number of the same person.
var ownNumberPaths = []string{
	"entry.0.changes.0.value.messages.0.from",
	"entry.0.changes.0.value.statuses.0.recipient_id",
	"entry.0.changes.0.value.message_echoes.0.to",
	"entry.0.changes.0.value.contacts.0.wa_id",
	"data.key.remoteJidAlt",
}

const (
	// aliasSample is how many of an inbox's newest events are looked at to tell whether it uses aliases.
	aliasSample  = 50
	aliasMaxBody = 1 << 20
)

// chatQuery is what was typed for a chat.
type chatQuery struct {
	text string
	// digits is empty unless the text can be a phone number.
	digits string
}

func parseChat(typed string) chatQuery {
	return chatQuery{text: typed, digits: phoneDigits(typed)}
}

// exact returns the keys that the text names without being read as a phone number.
func (c chatQuery) exact() []string {
	return slices.Compact([]string{c.text, strings.TrimSpace(c.text)})
}

func (s *Service) phoneChats(inbox string) bool {
	return !slices.Contains(numberedChats, s.Inboxes[inbox].Provider)
}

// searchKeys returns the keys of a chat in some inboxes. The scan for an alias starts after the given event.
func (s *Service) searchKeys(ctx context.Context, chat chatQuery, inboxes []string, after uint64) ([]string, error) {
	keys := chat.exact()
	if chat.digits == "" {
		return keys, nil
	}
	numbers := []string{chat.digits}
	if twin := phoneTwin(chat.digits); twin != "" {
		numbers = append(numbers, twin)
	}
	for _, number := range numbers {
		keys = append(keys, phoneKeys(number)...)
	}
	for _, inbox := range inboxes {
		uses, err := s.usesAliases(ctx, inbox)
		if err != nil {
			return nil, err
		}
		if !uses {
			continue
		}
		query := store.Query{Filter: store.Filter{Inbox: inbox}, After: after, NewestFirst: after == 0}
		err = s.scanAliases(ctx, query, numbers, func(alias string) bool {
			keys = append(keys, alias)
			return false
		})
		if err != nil {
			return nil, err
		}
	}
	return distinct(keys), nil
}

// usesAliases spares most inboxes the scan of their bodies.
func (s *Service) usesAliases(ctx context.Context, inbox string) (found bool, err error) {
	seen := 0
	err = s.Store.Search(ctx, store.Query{Filter: store.Filter{Inbox: inbox}, NewestFirst: true}, func(entry store.Entry) bool {
		seen++
		found = aliasPattern.MatchString(entry.Event.Chat)
		return !found && seen < aliasSample
	})
	return found, err
}

// scanAliases yields the key of each event that is keyed by an alias of one of the numbers. A message that merely
// mentions the number, or shares it as a contact, doesn't count.
func (s *Service) scanAliases(ctx context.Context, query store.Query, numbers []string, yield func(string) bool) error {
	query.Contains, query.MaxBody = numbers, aliasMaxBody
	return s.Store.Search(ctx, query, func(entry store.Entry) bool {
		if !aliasPattern.MatchString(entry.Event.Chat) {
			return true
		}
		for _, path := range ownNumberPaths {
			if number := gjson.GetBytes(entry.Event.Request.Body, path).String(); number != "" {
				return !slices.Contains(numbers, phoneDigits(number)) || yield(entry.Event.Chat)
			}
		}
		return true
	})
}

// narrowToChat turns a change's filter into one for each inbox that has the chat. Where the text could name two
// people it refuses. With thorough set, every inbox is scanned for aliases.
func (s *Service) narrowToChat(ctx context.Context, filter store.Filter, chat chatQuery, inboxes []string, thorough bool) ([]store.Filter, error) {
	filter.Chats = chat.exact()
	if chat.digits == "" {
		return []store.Filter{filter}, nil
	}
	var filters []store.Filter
	var holders []string
	for _, inbox := range inboxes {
		one := filter
		one.Inbox = inbox
		if s.phoneChats(inbox) {
			alias, err := s.onlyAlias(ctx, inbox, chat, thorough)
			if err != nil {
				return nil, err
			}
			one.Chats = distinct(slices.Concat(one.Chats, phoneKeys(chat.digits), alias))
		}
		found := false
		err := s.Store.Search(ctx, store.Query{Filter: one}, func(store.Entry) bool {
			found = true
			return false
		})
		if err != nil {
			return nil, err
		}
		if found {
			filters, holders = append(filters, one), append(holders, inbox)
		}
	}
	if len(holders) > 1 && slices.ContainsFunc(holders, func(inbox string) bool { return !s.phoneChats(inbox) }) {
		return nil, invalid("%q is a chat in the inboxes %s, and need not be the same person in each: name the inbox",
			chat.text, strings.Join(holders, " and "))
	}
	return filters, nil
}

// onlyAlias returns a number's alias in an inbox, if it has one. Two may mean that the number has changed hands.
func (s *Service) onlyAlias(ctx context.Context, inbox string, chat chatQuery, thorough bool) ([]string, error) {
	if !thorough {
		if uses, err := s.usesAliases(ctx, inbox); !uses {
			return nil, err
		}
	}
	var aliases []string
	err := s.scanAliases(ctx, store.Query{Filter: store.Filter{Inbox: inbox}}, []string{chat.digits}, func(alias string) bool {
		aliases = distinct(append(aliases, alias))
		return len(aliases) < 2
	})
	if len(aliases) > 1 {
		return nil, invalid("in the inbox %s, %q has belonged to the chats %s, which may be two people: give one of these as the chat",
			inbox, chat.text, strings.Join(aliases, " and "))
	}
	return aliases, err
}

func distinct(texts []string) []string {
	slices.Sort(texts)
	return slices.Compact(texts)
}
