package schema

import "testing"

func TestWiden(t *testing.T) {
	for _, c := range []struct{ a, b, want string }{
		{"TINYINT", "INT", "INT"},
		{"FLOAT", "DOUBLE", "DOUBLE"},
		{"DECIMAL(5,2)", "DECIMAL(30,2)", "DECIMAL(30,2)"},
		{"VARCHAR(5)", "VARCHAR(9)", "VARCHAR(9)"},
		{"VARCHAR(5)", "STRING", "STRING"},
		{"JSON", "VARCHAR(5)", "STRING"},
		{"NUMBER", "NUMBER", "NUMBER"},
		{"TIME(0)", "TIME(6)", "TIME(6)"},
		{"TIMESTAMP_LTZ(3)", "TIMESTAMP_LTZ(0)", "TIMESTAMP_LTZ(3)"},
		{"ARRAY<ARRAY<INT>>", "ARRAY<ARRAY<BIGINT>>", "ARRAY<ARRAY<BIGINT>>"},
		{"DECIMAL(5,2)", "DECIMAL(6,3)", ""},
		{"BIGINT", "TIME(6)", ""},
		{"INT", "DOUBLE", ""},
		{"DATE", "TIMESTAMP(6)", ""},
		{"TIMESTAMP(6)", "TIMESTAMP_LTZ(6)", ""},
		{"STRING", "BYTES", ""},
		{"ARRAY<INT>", "INT", ""},
		{"ARRAY<INT>", "ARRAY<BOOLEAN>", ""},
	} {
		for _, pair := range [][2]string{{c.a, c.b}, {c.b, c.a}} {
			a, aParsed := parseType(pair[0])
			b, bParsed := parseType(pair[1])
			if !aParsed || !bParsed {
				t.Fatalf("cannot parse %v", pair)
			}
			got := ""
			if wide, ok := widen(a, b); ok {
				got = wide.String()
			}
			if got != c.want {
				t.Errorf("widen(%s, %s) = %q, want %q", a, b, got, c.want)
			}
		}
	}
}
