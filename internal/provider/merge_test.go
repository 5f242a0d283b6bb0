package provider_test

import (
	"strings"
	"testing"
)

func TestMerge(t *testing.T) {
	for name, c := range map[string]struct {
		provider string
		bodies   []string
		want     string
	}{
		"an array of the same bytes": {"whasp", []string{`{"a": "\u00e3\/"}`, "\ufeff1.50"}, `[{"a": "\u00e3\/"},1.50]`},
		"what is not JSON":           {"whasp", []string{`{"a":`, "", "\xff"}, `["{\"a\":","",{"base64":"/w=="}]`},
		"Meta's form":                {"meta", []string{`{"object":"o","entry":[1]}`, `{"entry":[ 2,3 ],"object":"o"}`}, `{"object":"o","entry":[1,2,3]}`},
		"LINE's form":                {"line", []string{`{"events":[1],"to":"U"}`, `{"events":[2],"to":"U"}`}, `{"events":[1,2],"to":"U"}`},
		"envelopes that differ":      {"line", []string{`{"events":[1],"a":1}`, `{"events":[2],"b":1}`}, `[{"events":[1],"a":1},{"events":[2],"b":1}]`},
		"one of another shape":       {"evohub", []string{`{"entry":[1]}`, `{"event":"e"}`}, `[{"entry":[1]},{"event":"e"}]`},
	} {
		signer, _ := open(t, c.provider).Signer("")
		var bodies [][]byte
		for _, body := range c.bodies {
			bodies = append(bodies, []byte(body))
		}
		equal(t, name, string(signer.Merge(bodies)), c.want)
	}
}

func TestABatchIsSignedUnderItsOwnID(t *testing.T) {
	for _, name := range []string{"standard", "crprohub", "evohub", "chatwoot", "github", "shopify"} {
		p, r := open(t, name), loadVectors(t, name)[0].request()
		signer, _ := p.Signer("")
		signer.SetID(r.Header, "batch-1")
		r.Body = signer.Merge([][]byte{r.Body})
		equal(t, name, receiveOne(t, p, sign(t, p, "", r, now), now).ID, "batch-1")
		equal(t, name, p.CanBatch(), nil)
	}
	wantError(t, open(t, "twilio").CanBatch(), "forms")
	wantError(t, open(t, "evolution", "auth apikey").CanBatch(), "auth jwt")
	wantError(t, withSecrets(t, "discord", strings.Repeat("1", 64)).CanBatch(), "public-key")
}
