package provider_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/internal/provider"
)

// sample is a preset's first vector, signed afresh after its message text was lengthened to make a body of 1 KiB.
func sample(b *testing.B, name string) (*provider.Provider, *provider.Request) {
	v := loadVectors(b, name)[0]
	p, r := open(b, name), v.request()
	if name == "evolution" {
		p = open(b, name, "auth jwt")
	}
	if !strings.Contains(v.Body, "Ol") {
		b.Fatalf("%s's first vector has no text to lengthen", name)
	}
	r.Body = []byte(strings.Replace(v.Body, "Ol", "Ol"+strings.Repeat("a", 1024-len(v.Body)), 1))
	return p, sign(b, p, "", r, now)
}

func BenchmarkReceive(b *testing.B) {
	for _, name := range presetNames() {
		b.Run(name, func(b *testing.B) {
			p, r := sample(b, name)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := p.Receive(r, now); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkReceiveMedia(b *testing.B) {
	p := open(b, "whasp")
	r := sign(b, p, "", post(`{"data":{"message":{"media":"`+strings.Repeat("A", 5<<20)+`","chat":"1"}},"type":"message.received"}`), now)
	b.SetBytes(int64(len(r.Body)))
	for b.Loop() {
		receive(b, p, r, now)
	}
}

func BenchmarkSign(b *testing.B) {
	p, r := sample(b, "standard")
	signer, _ := p.Signer("")
	b.ReportAllocs()
	for b.Loop() {
		if err := signer.Sign(r, now); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkBatch(b *testing.B) {
	for _, n := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			p := open(b, "meta")
			r := sign(b, p, "", post(largeBatch(n)), now)
			b.ReportAllocs()
			for b.Loop() {
				receive(b, p, r, now)
			}
		})
	}
}
