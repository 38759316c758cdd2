package types

import "testing"

func TestCharEndsAtItsFirstNUL(t *testing.T) {
	for kind, want := range map[Kind]string{Char: "a", Varchar: "a\x00b"} {
		if got, ok := (Type{Kind: kind, Length: 3}).ReadText("a\x00b"); !ok || got != want {
			t.Errorf("%s holds %q, want %q", kind, got, want)
		}
	}
}

func TestNegativeZeroInJSONNeedsAFraction(t *testing.T) {
	double := Type{Kind: Double}
	for raw, want := range map[string]string{"-0": "0", "-0.0": "-0"} {
		value, err := double.ReadJSON(Node{Raw: raw}, "v")
		if err != nil || *double.Print(value) != want {
			t.Errorf("%s reads as %v, %v; want %s", raw, value, err, want)
		}
	}
}
