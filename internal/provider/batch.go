package provider

import (
	"encoding/json"
	"slices"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// Past these limits a batch is delivered whole. Each item repeats the envelope, so without them a body could ask
// for its size squared.
const (
	maxItems = 10_000
	// The items together may take twice the batch's size, and this much more.
	envelopeAllowance = 4 << 20
)

// A splitter adds the items of a body to a batch. It returns false if it doesn't know the body's shape.
type splitter func(b *batch, root object) bool

type batch struct{ parts []part }

// part is an item that is still inside its envelope.
type part struct {
	Item
	raw string
	in  *frame
	// companion is the element of the frame's companion list that belongs to this item.
	companion string
}

// add reports whether there is room for more.
func (b *batch) add(p part) bool {
	b.parts = append(b.parts, p)
	return len(b.parts) <= maxItems
}

// cut returns a body's items, each in an envelope of its own, or nil if the body is not a batch.
func cut(m message, split splitter) []Item {
	var b batch
	known := m.isObject() && split(&b, parseObject(m.body))
	if !known && len(b.parts) <= maxItems || len(b.parts) == 0 {
		return nil
	}
	if len(b.parts) == 1 {
		b.parts[0].Body = m.Body
		return []Item{b.parts[0].Item}
	}
	whole := func() []Item { return []Item{{Body: m.Body, Key: compoundKey(m.body)}} }
	// gjson reads past mistakes, and cutting by its reading could drop bytes.
	if !known || !json.Valid(unsafe.Slice(unsafe.StringData(m.body), len(m.body))) {
		return whole()
	}
	items := make([]Item, len(b.parts))
	room := 2*len(m.body) + envelopeAllowance
	var scratch []byte
	for i, p := range b.parts {
		scratch = p.in.close(append(p.in.open(scratch[:0], p.companion), p.raw...), p.companion)
		if room -= len(scratch); room < 0 {
			return whole()
		}
		items[i] = p.Item
		items[i].Body = slices.Clone(scratch)
	}
	return items
}

// object is a JSON object's members in order, in the sender's own bytes. It is nil for any other value.
type object []member

type member struct {
	name, rawName string
	value         gjson.Result
}

// maxMembers is far more than an envelope has. It keeps a body of tiny members from filling memory.
const maxMembers = 256

// parseObject also returns nil if a name repeats, since parsers disagree on which of its values counts.
func parseObject(raw string) object {
	value := gjson.Parse(raw)
	if !value.IsObject() {
		return nil
	}
	o := make(object, 0, 6)
	value.ForEach(func(name, value gjson.Result) bool {
		if len(o) == maxMembers || o.index(name.Str) >= 0 {
			o = nil
			return false
		}
		o = append(o, member{name.Str, name.Raw, value})
		return true
	})
	return o
}

func (o object) index(name string) int {
	for i := range o {
		if o[i].name == name {
			return i
		}
	}
	return -1
}

func (o object) get(name string) gjson.Result {
	if i := o.index(name); i >= 0 {
		return o[i].value
	}
	return gjson.Result{}
}

// first returns the first of the members' values that is not empty.
func (o object) first(names ...string) string {
	for _, name := range names {
		if value := scalar(o.get(name)); value != "" {
			return value
		}
	}
	return ""
}

// lists returns those of the names whose values are arrays with something in them, in the object's order.
func (o object) lists(names ...string) []string {
	var found []string
	for _, m := range o {
		if slices.Contains(names, m.name) && m.value.IsArray() && !isEmpty(m.value) {
			found = append(found, m.name)
		}
	}
	return found
}

func isEmpty(array gjson.Result) bool {
	return strings.HasPrefix(strings.TrimLeft(array.Raw[1:], " \t\r\n"), "]")
}

// each calls visit with the elements of an array, and reports whether it returned true for all.
func each(array gjson.Result, visit func(raw string) bool) bool {
	ok := true
	array.ForEach(func(_, element gjson.Result) bool {
		ok = visit(element.Raw)
		return ok
	})
	return ok
}

// frame is one level of an item's envelope: an object, and the member through which the item is reached.
type frame struct {
	outer   *frame
	object  object
	through string
	// lists are the members that hold items. All but through are left out.
	lists []string
	// companions names a list of which each item gets only its own element.
	companions string
}

// open writes the envelope up to the item.
func (f *frame) open(dst []byte, companion string) []byte {
	if f == nil {
		return dst
	}
	dst = append(f.outer.open(dst, ""), '{')
	at := f.object.index(f.through)
	for _, m := range f.object[:at] {
		if f.keeps(m, companion) {
			dst = append(f.appendMember(dst, m, companion), ',')
		}
	}
	dst = append(append(dst, f.object[at].rawName...), ':')
	if f.object[at].value.IsArray() {
		dst = append(dst, '[')
	}
	return dst
}

// close writes the envelope after the item.
func (f *frame) close(dst []byte, companion string) []byte {
	if f == nil {
		return dst
	}
	at := f.object.index(f.through)
	if f.object[at].value.IsArray() {
		dst = append(dst, ']')
	}
	for _, m := range f.object[at+1:] {
		if f.keeps(m, companion) {
			dst = f.appendMember(append(dst, ','), m, companion)
		}
	}
	return f.outer.close(append(dst, '}'), "")
}

func (f *frame) isCompanions(m member) bool { return f.companions != "" && m.name == f.companions }

func (f *frame) keeps(m member, companion string) bool {
	return !slices.Contains(f.lists, m.name) && (companion != "" || !f.isCompanions(m))
}

func (f *frame) appendMember(dst []byte, m member, companion string) []byte {
	dst = append(append(dst, m.rawName...), ':')
	if f.isCompanions(m) {
		return append(append(append(dst, '['), companion...), ']')
	}
	return append(dst, m.value.Raw...)
}
