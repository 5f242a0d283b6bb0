package provider

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// items returns the events of an authentic request, at least one, and any advice on the config.
func (p *Provider) items(m message) (items []Item, advice string) {
	if p.preset.split != nil {
		items = cut(m, p.preset.split)
	}
	if items == nil {
		items = []Item{{Body: m.Body}}
		if p.custom.chat == nil {
			advice = p.preset.unknownShape
		}
	}
	var seen map[string]bool
	if len(items) > 1 {
		seen = make(map[string]bool, len(items))
	}
	for i := range items {
		item := &items[i]
		m := newMessage(m.Request, item.Body).outlined()
		ownKey := item.Key
		p.describe(m, item)
		p.override(m, item)
		if seen != nil {
			p.separate(m, item, cmp.Or(ownKey, strconv.Itoa(i)), item.Key != ownKey, seen)
		}
		if item.Key != "" && p.scopedByPath {
			item.Key = compoundKey(m.Path, item.Key)
		}
		item.detach()
	}
	return items, advice
}

// describe fills in what the preset knows of an item, beyond what cutting it from a batch found.
func (p *Provider) describe(m message, item *Item) {
	item.ID = cmp.Or(p.usual.id.find(m), item.ID)
	item.Key = cmp.Or(item.Key, item.ID)
	if item.Type == "" {
		item.Type = p.usual.kind.find(m)
	}
	if item.Chat == "" {
		item.Chat = p.usual.chat.find(m)
	}
	if item.Time.IsZero() {
		item.Time = parseTime(p.usual.time.find(m))
	}
	if p.preset.refine != nil {
		p.preset.refine(m, item)
	}
	item.Receipt = item.Receipt || slices.Contains(p.preset.receipts, item.Type)
}

// override applies the config's own selectors and receipts.
func (p *Provider) override(m message, item *Item) {
	if p.custom.id != nil {
		item.ID = p.custom.id.find(m)
		item.Key = item.ID
	}
	if p.custom.kind != nil {
		item.Type = p.custom.kind.find(m)
	}
	if p.custom.chat != nil {
		item.Chat = p.custom.chat.find(m)
	}
	if p.custom.time != nil {
		item.Time = parseTime(p.custom.time.find(m))
	}
	if p.receipts != nil {
		item.Receipt = slices.Contains(p.receipts, item.Type)
	}
}

// separate keeps the items of a batch from passing for repeats of each other, here or in the app, when an id names
// the whole request. The mark tells this item from the others.
func (p *Provider) separate(m message, item *Item, mark string, selected bool, seen map[string]bool) {
	if selected && item.Key != "" {
		if seen[item.Key] {
			item.Key = compoundKey(item.Key, mark)
		}
		seen[item.Key] = true
	}
	if id := m.header(p.preset.deliveryID); id != "" {
		item.Header = http.Header{p.preset.deliveryID: {derivedID(id, mark)}}
	}
}

// detach copies an item's strings out of the body, in one allocation.
func (item *Item) detach() {
	all := strings.Join([]string{item.ID, item.Type, item.Chat, item.Key}, "")
	for _, field := range [...]*string{&item.ID, &item.Type, &item.Chat, &item.Key} {
		*field, all = all[:len(*field)], all[len(*field):]
	}
}
