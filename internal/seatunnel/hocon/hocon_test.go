package hocon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"sidereal/internal/translate"
)

var variables = Variables{
	Lookup: func(name string) (string, bool) {
		value, set := map[string]string{"db": "shop", "empty": "", "syntax": `" } ${db}`, "table_name": "never"}[name]
		return value, set
	},
	IsPlaceholder: func(_, name string) bool { return name == "table_name" },
}

// spell writes JSON with the fields in their order. A plugin's name comes last, as SeaTunnel's own list has it.
func spell(v *Value) string {
	quote := func(text string) string {
		var quoted bytes.Buffer
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(text)
		return strings.TrimSpace(quoted.String())
	}
	var parts []string
	for _, item := range v.Items {
		parts = append(parts, spell(item))
	}
	for _, f := range v.Fields {
		parts = append(parts, quote(f.Key)+":"+spell(f.Value))
	}
	return [...]string{"null", quote(v.Text), "[" + strings.Join(parts, ",") + "]", "{" + strings.Join(parts, ",") + "}"}[v.Kind]
}

func read(t *testing.T, path, separator string) []string {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(string(content), "\n"), separator)
}

func TestFilesAreReadAsSeaTunnelReadsThem(t *testing.T) {
	files, answers := read(t, "testdata/syntax.cases", "-----\n"), read(t, "testdata/syntax.seatunnel", "\n")
	if len(files) != len(answers) {
		t.Fatal("the answers are not recorded; run go test -tags interop ./internal/interop/seatunnel -record")
	}
	for i, text := range files {
		got := `"refused"`
		document, err := Parse(text, variables)
		if err == nil {
			got = spell(document.Root)
		}
		if got != answers[i] {
			t.Errorf("%s\n got %s (%v)\nwant %s", text, got, err, answers[i])
		}
	}
}

func TestVariablesInQuotes(t *testing.T) {
	for text, want := range map[string]string{
		`"${db}_${db:other}"`: "shop_shop", `"${unset: a\tb }!"`: "a\tb!", `"${unset:}"`: "", `"${empty:x}${empty}"`: "x",
		`"""${db}\n"""`: `shop\n`, `"${syntax}"`: `" } ${db}`, `${syntax}`: `" } ${db}`, `"$${db} $ ${ {}"`: "${db} $ ${ {}",
		`"${table_name:x}"${table_name}`: "${table_name:x}${table_name}",
	} {
		if document, err := Parse("a = "+text, variables); err != nil || document.Root.Get("a").Text != want {
			t.Errorf("%s: got %+v, %v; want %q", text, document, err, want)
		}
	}
}

// This would not end if each ${ were followed to the brace.
func TestATextOfManyVariablesThatNeverClose(t *testing.T) {
	for _, text := range []string{strings.Repeat("${", 500_000) + "}", "}" + strings.Repeat("${a:", 250_000)} {
		if document, err := Parse(`a = "`+text+`"`, variables); err != nil || document.Root.Get("a").Text != text {
			t.Errorf("%.20s: got another text, or %v", text, err)
		}
	}
}

func TestFaultsHaveTheirPlaceAndShowNoValue(t *testing.T) {
	doubling := "a0 = [hunter2]\n"
	for i := range 40 {
		doubling += fmt.Sprintf("a%d = ${a%d} ${a%[2]d}\n", i+1, i)
	}
	for text, want := range map[string]string{
		"a {\n  password = hunter2@x\n}":       "line 2, column 21: expected a comma or a new line; put a value in \"double quotes\"",
		"password = a,hunter2\n":               "line 1, column 14: this key has no =",
		"password = \"a${hunter2}\"":           "line 1, column 14: this ${…} names an environment variable that is not set",
		"é = \"${unset}\"":                     "line 1, column 6: the environment variable unset is not set",
		"a {\n b = [1\n}":                      "line 3, column 1: expected a value",
		"a {\n b { c = 1 }\n":                  "line 1, column 3: what opens here has no closing }",
		"a = 1\n include \"other.conf\"":       "line 2, column 2: sidereal reads no other file",
		"a { include required(file(\"x\")) }":  "line 1, column 5: sidereal reads no other file",
		"a += 1":                               "line 1, column 3: += is not supported",
		"a = ${db}\ndb = 1":                    "line 1, column 5: this variable is defined later, at line 2",
		"sink { table = a }":                   "line 1, column 8: expected a plugin's block",
		"a = " + strings.Repeat("[", 10_000):   "nests more than 64 deep",
		strings.Repeat("a->", 10_000) + "a= 1": "nests more than 64 deep",
		doubling:                               "add more than 4 MiB",
	} {
		if _, err := Parse(text, variables); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80s\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestAPlaceWithinATextIsFoundInTheFile(t *testing.T) {
	document, err := Parse("a = \"é\\n\\\"${db} X\" \"\"\"\n  Y\"\"\"", variables)
	if err != nil {
		t.Fatal(err)
	}
	locate := document.Root.Get("a").Locator()
	for within, want := range map[[2]int][2]int{{1, 1}: {1, 6}, {2, 4}: {1, 11}, {2, 7}: {1, 17}, {3, 3}: {2, 3}, {9, 9}: {1, 5}} {
		if got := locate(translate.Place{Line: within[0], Column: within[1]}); got != (translate.Place{Line: want[0], Column: want[1]}) {
			t.Errorf("%v is at %s, want %v", within, got, want)
		}
	}
}

func TestAnyTextIsReadOrRefusedAtAPlace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "sink", " ", "\n", "=", ",", "{", "}", "[", "]", `"`, `"""`, `\`, `\u00e4`, "$", "${", "${a}", "${?x}", "${x: ", "->", "#", "é", "null", "a=", "a{"}
	for range 20_000 {
		var text string
		for range random.IntN(12) {
			text += pieces[random.IntN(len(pieces))]
		}
		_, err := Parse(text, variables)
		if placed, is := errors.AsType[*Error](err); err != nil && (!is || placed.Line < 1 || placed.Column < 1) {
			t.Fatalf("%q: %v", text, err)
		}
	}
}
