package jsonvalue

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"sidereal/cdc"
	"sidereal/cdc/internal/rows"
)

// mutate replaces, adds or drops a few bytes. The result has digits after its end, as a token in a message may.
func mutate(random *rand.Rand, sample string) []byte {
	const alphabet = "001234567899.-:/;,e \x00\xb0\xff"
	text := []byte(sample)
	for range random.IntN(4) {
		at := random.IntN(len(text) + 1)
		text = slices.Replace(text, at, min(len(text), at+random.IntN(2)), []byte(alphabet[random.IntN(len(alphabet)):][:random.IntN(2)])...)
	}
	return slices.Clip(append(text, "1.11111111"[:random.IntN(11)]...))[:len(text)]
}

func TestSmallIntegersAgreeWithStrconv(t *testing.T) {
	random, small := rand.New(rand.NewPCG(1, 2)), regexp.MustCompile(`^-?\d{1,18}$`)
	for range 50_000 {
		token := mutate(random, strconv.FormatInt(int64(random.Uint64())>>random.IntN(64), 10))
		want, _ := strconv.ParseInt(string(token), 10, 64)
		if got, ok := SmallInteger(token); ok != small.Match(token) || ok && got != want {
			t.Fatalf("%q gave %d, %t", token, got, ok)
		}
	}
}

// A token without room after it is never read by words.
func TestShortFractionsReadLikeAnyNumber(t *testing.T) {
	random, short := rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		token := mutate(random, []string{"0.0", "1.5", "99.99", "0.00120", "12345.678"}[random.IntN(5)])
		if _, _, ok := shortFraction(token); ok {
			short++
		}
		if len(token) == 0 || random.IntN(2) == 0 {
			token = append(append(append(make([]byte, 0, 32), '"'), token...), '"')
		}
		precision := 1 + random.IntN(1+random.IntN(cdc.MaxDecimalPrecision))
		target := []cdc.Type{{ID: cdc.Double}, {ID: cdc.Float}, {ID: cdc.Decimal, Precision: precision, Scale: random.IntN(precision + 1)}}[random.IntN(3)]
		wire := []Wire{{}, {Type: cdc.Type{ID: cdc.Float}}, {Type: target, Encoding: cdc.Base64}}[random.IntN(3)]
		read := floatReader(wire, target)
		if target.ID == cdc.Decimal {
			read = decimalReader(wire, target)
		}
		got, want := rows.NewVector(target), rows.NewVector(target)
		// Leading zeros keep the longest tokens, which need no room, from being read by words too.
		plain := slices.Clip(token)
		if _, _, ok := shortFraction(plain); ok {
			plain = append([]byte("00"), plain...)
		} else if _, _, ok := shortFraction(plain[1:max(1, len(plain)-1)]); ok && plain[0] == '"' && wire.Encoding == "" {
			plain = append([]byte(`"00`), plain[1:]...)
		}
		if err, wantErr := read(token, got), read(plain, want); (err == nil) != (wantErr == nil) || !array.Equal(got.Finish(), want.Finish()) {
			t.Fatalf("%q as %s from %v: the value differs, or %v is not %v", token, target, wire, err, wantErr)
		}
	}
	if short < 1000 {
		t.Errorf("only %d tokens were short fractions", short)
	}
}

func TestTimestampsAgreeWithPackageTime(t *testing.T) {
	random, usual := rand.New(rand.NewPCG(1, 2)), regexp.MustCompile(`^[^+-]{4}-..-..T..:..:..Z$`)
	for range 100_000 {
		text := mutate(random, time.Unix(firstSecond+random.Int64N(lastSecond-firstSecond), 0).UTC().Format(time.RFC3339))
		if !usual.Match(text) {
			continue
		}
		want, err := time.Parse(time.RFC3339, string(text))
		c := clockText{rest: text}
		got := c.timestamp()
		if isTime := c.ended() && got.kind == finite; isTime != (err == nil) || isTime && got.seconds != want.Unix() {
			t.Fatalf("%q gave %+v, %t; want %v, %v", text, got, isTime, want, err)
		}
	}
}
