package jsonscan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func walk(layout *Layout[string], text []byte) (members []string, err error) {
	var s Scanner
	s.Reset(text)
	for n := 0; ; n++ {
		name, ok := layout.Next(&s, n)
		if !ok {
			return members, s.End()
		}
		members = append(members, name, string(s.Value()))
	}
}

func stamp(stencil *Stencil[string], text []byte) (members []string, err error) {
	var s Scanner
	s.Reset(text)
	for _, member := range stencil.Read(&s) {
		members = append(members, member.Meaning, string(member.Token))
	}
	return members, s.End()
}

func reference(text []byte) (members []string, valid bool) {
	if !json.Valid(text) || bytes.TrimSpace(text)[0] != '{' {
		return nil, false
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	_, _ = decoder.Token()
	for decoder.More() {
		var value json.RawMessage
		name, _ := decoder.Token()
		_ = decoder.Decode(&value)
		members = append(members, name.(string), string(value))
	}
	return members, true
}

// One layout sees all the texts, so that each is read with what another one left behind.
func TestAgreesWithEncodingJSON(t *testing.T) {
	samples := []string{
		`{"id":1,"name":"a plain string that is longer than a word","n":-0.50,"ok":true,"no":false,"none":null,"last":10}`,
		`{"id":0,"name":"quote \" backslash \\ slash \/ tab \t é 🔭 \u00e9","n":1e3,"ok":[1,{"a":"}"}],"no":{},"none":""}`,
		`{"data":[{"id":"7","n":-1.5,"t":[true,null,0],"e":[],"o":{}},{"":"\\"}],"deep":[[[[[1]]]]],"keys":["id"]}`,
		" { \"id\" : 12 ,\n\t\"na\\u006de\":  \"x\" , \"\":-1 } ", `{}`, `{"` + strings.Repeat("long", maxLead) + `":1,"id":2}`,
	}
	const alphabet = "{}[]\",:\\ \n\x00\x1f\x7f!#-+.0019eEtfnu/"
	layout := &Layout[string]{Resolve: func(name string) (string, error) { return strings.ToValidUTF8(name, "\uFFFD"), nil }}
	random, valid := rand.New(rand.NewPCG(1, 2)), 0
	const texts = 100_000
	stencils, fitted := make([]Stencil[string], len(samples)), 0
	for i := range texts {
		sample := random.IntN(len(samples))
		text, stencil := []byte(samples[sample]), &stencils[sample]
		if i%500 < 25 { // or all values would soon be holes
			*stencil = Stencil[string]{Layout: Layout[string]{Resolve: layout.Resolve}}
		}
		for range random.IntN(3) {
			at := random.IntN(len(text) + 1)
			text = slices.Replace(text, at, min(len(text), at+random.IntN(2)), []byte(alphabet[random.IntN(len(alphabet)):][:random.IntN(2)])...)
		}
		if random.IntN(20) == 0 {
			text = text[:random.IntN(len(text)+1)]
		}
		want, isValid := reference(text)
		got, err := walk(layout, text)
		if (err == nil) != isValid || isValid && !slices.Equal(got, want) {
			t.Fatalf("%q\ngot  %q, %v\nwant %q, valid %t", text, got, err, want, isValid)
		}
		misses := stencil.misses
		if stamped, stampErr := stamp(stencil, text); fmt.Sprint(stampErr) != fmt.Sprint(err) || isValid && !slices.Equal(stamped, want) {
			t.Fatalf("%q\nthe stencil gave %q, %v\nwant %q, %v", text, stamped, stampErr, want, err)
		} else if stencil.misses == misses && string(text) != samples[sample] {
			fitted++
		}
		if isValid {
			valid++
		}
	}
	if fitted < texts/200 {
		t.Errorf("only %d changed texts fitted a stencil", fitted)
	}
	if valid < texts/4 || valid > texts*9/10 {
		t.Errorf("%d of %d texts were valid, which tests one side only", valid, texts)
	}
}
