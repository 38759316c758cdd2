package engine

import (
	"slices"
	"testing"
)

func TestStatementsEndAtSemicolonsOutsideQuotesCommentsAndSets(t *testing.T) {
	got := Statements("-- it's; a comment\nSET 'a;' = 'it''s -- ;';;\n/* ; */ SELECT `;` FROM t /*+ OPTIONS('a'=';') */;\n" +
		"BEGIN STATEMENT SET; INSERT 1; INSERT 2; END;\nexecute statement set begin INSERT 3; INSERT CASE END; end")
	want := []string{
		"SET 'a;' = 'it''s -- ;'",
		"SELECT `;` FROM t /*+ OPTIONS('a'=';') */",
		"EXECUTE STATEMENT SET BEGIN\nINSERT 1;\nINSERT 2;\nEND",
		"EXECUTE STATEMENT SET BEGIN\nINSERT 3;\nINSERT CASE END;\nEND",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
