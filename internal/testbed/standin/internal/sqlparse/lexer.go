package sqlparse

import (
	"regexp"
	"strings"

	"sidereal/internal/testbed/standin/internal/status"
)

type tokenKind int

const (
	endToken tokenKind = iota
	wordToken
	backquotedToken
	stringToken
	numberToken
	symbolToken
)

type token struct {
	kind tokenKind
	text string
	// start and end are offsets into the source.
	start, end int
}

var (
	blankSyntax  = regexp.MustCompile(`^(?:\s+|--[^\n]*|(?s:/\*.*?\*/))*`)
	numberSyntax = regexp.MustCompile(`^\d+(?:\.\d*)?(?:[eE][-+]?\d+)?`)
	wordSyntax   = regexp.MustCompile(`^[\w$\x{80}-\x{FFFF}]+`)
	symbolSyntax = regexp.MustCompile(`^(?:@@|<=|>=|!=|<>|[-(),.;*=<>])`)
)

func tokenize(source string) ([]token, error) {
	var tokens []token
	for at := 0; ; {
		at += len(blankSyntax.FindString(source[at:]))
		if at == len(source) {
			return append(tokens, token{kind: endToken, text: "<EOF>", start: at, end: at}), nil
		}
		kind, text, length := nextToken(source[at:])
		if length == 0 {
			return nil, syntaxError(source[at : at+1])
		}
		tokens = append(tokens, token{kind, text, at, at + length})
		at += length
	}
}

func syntaxError(input string) error {
	return status.Refuse("Getting syntax error. Detail message: Unexpected input '%s'.", input)
}

// nextToken returns a length of zero if no token starts the text.
func nextToken(rest string) (kind tokenKind, text string, length int) {
	switch rest[0] {
	case '`':
		text, length = quotedText(rest)
		// The grammar allows a doubled backquote, but the FE then strips every backquote from the name.
		return backquotedToken, strings.ReplaceAll(text, "`", ""), length
	case '\'', '"':
		text, length = quotedText(rest)
		return stringToken, text, length
	}
	number, word := numberSyntax.FindString(rest), wordSyntax.FindString(rest)
	switch {
	case len(word) > len(number):
		return wordToken, word, len(word)
	case number != "":
		return numberToken, number, len(number)
	}
	symbol := symbolSyntax.FindString(rest)
	return symbolToken, symbol, len(symbol)
}

var stringEscapes = map[byte]string{
	'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '_': `\_`, '%': `\%`,
}

func quotedText(rest string) (text string, length int) {
	var out strings.Builder
	mark := rest[0]
	for i := 1; i < len(rest); i++ {
		c, more := rest[i], i+1 < len(rest)
		switch {
		case c == '\\' && mark != '`' && more:
			i++
			if escape, ok := stringEscapes[rest[i]]; ok {
				out.WriteString(escape)
			} else {
				out.WriteByte(rest[i])
			}
		case c == mark && more && rest[i+1] == mark:
			i++
			out.WriteByte(c)
		case c == mark:
			return out.String(), i + 1
		default:
			out.WriteByte(c)
		}
	}
	return "", 0
}

// reservedWords need backquotes to be names.
var reservedWords = strings.Fields(`
	ADD ALL ALTER ANALYZE AND ARRAY AS ASC BETWEEN BIGINT BITMAP BOTH BY CASE CHAR CHARACTER CHECK COLLATE COLUMN
	COMPACTION CONVERT CREATE CROSS CUBE CURRENT_DATE CURRENT_ROLE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER
	DATABASE DATABASES DECIMAL DEFAULT DELETE DENSE_RANK DESC DESCRIBE DISTINCT DOUBLE DROP DUAL ELSE EXCEPT EXISTS
	EXPLAIN FALSE FIRST_VALUE FLOAT FOR FORCE FROM FULL FUNCTION GRANT GROUP GROUPING GROUPS HAVING HLL IF IGNORE IN
	INDEX INFILE INNER INSERT INT INTEGER INTERSECT INTO IS JOIN JSON KEY KEYS KILL LAG LARGEINT LAST_VALUE LATERAL
	LEAD LEFT LIKE LIMIT LOAD LOCALTIME LOCALTIMESTAMP MAXVALUE MINUS MOD NOT NTILE NULL ON OR ORDER OUTER OUTFILE
	OVER PARTITION PERCENTILE PRIMARY PROCEDURE QUALIFY RANGE RANK READ REGEXP RELEASE RENAME REPLACE REVOKE RIGHT
	RLIKE ROW ROWS ROW_NUMBER SCHEMA SCHEMAS SELECT SET SHOW SMALLINT SYSTEM TABLE TERMINATED THEN TINYINT TO TRUE
	UNION UNIQUE UNSIGNED UPDATE USE USING VALUES VARCHAR WHEN WHERE WITH`)
