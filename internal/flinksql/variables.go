package flinksql

import (
	"errors"
	"regexp"
	"strings"
)

var (
	// bareVariable matches a word that has a variable in it.
	bareVariable = regexp.MustCompile(`^\w*(?:\$\{[^}\n]*\}\w*)+`)
	plainNumber  = regexp.MustCompile(`^(-?)(\d+(?:\.\d+)?)$`)
)

// variableAt returns the word with a variable in it that a text starts with, or "".
func variableAt(text string) string {
	const longest = 1024
	if word := text[:span(text, inWord)]; strings.HasSuffix(word, "$") && strings.HasPrefix(text[len(word):], "{") {
		return bareVariable.FindString(text[:min(len(text), longest)])
	}
	return ""
}

// variableTokens returns what a variable's content means outside quotes.
func variableTokens(at Pos, text string) ([]token, error) {
	switch number := plainNumber.FindStringSubmatch(text); {
	case number != nil && number[1] != "":
		return []token{{at, symbolToken, "-"}, {at, numberToken, number[2]}}, nil
	case number != nil:
		return []token{{at, numberToken, text}}, nil
	case strings.EqualFold(text, "true") || strings.EqualFold(text, "false"):
		return []token{{at, wordToken, text}}, nil
	case text != "" && span(text, inWord) == len(text):
		return []token{{at, quotedToken, text}}, nil
	}
	return nil, errors.New("outside quotes, a variable must hold one name or one number, as its content is never SQL; " +
		"put it in 'quotes' for text, or in `backquotes` for a name")
}

// FillVariables returns SQL with its variables' content written in, so that it means what it would to ParseScript.
func FillVariables(text string, expand func(string) string) (string, error) {
	var filled strings.Builder
	for text != "" {
		kind, size, err := nextToken(text)
		written := text[:size]
		switch bare := variableAt(text); {
		case err != nil: // which is for the parser to tell
			size, written = len(text), text
		case bare != "":
			tokens, err := variableTokens(Pos{}, expand(bare))
			if err != nil {
				return "", err
			}
			size, written = len(bare), spellVariable(tokens)
		case kind == stringToken || kind == quotedToken:
			quote := written[:1]
			content := expand(strings.ReplaceAll(written[1:size-1], quote+quote, quote))
			written = quote + strings.ReplaceAll(content, quote, quote+quote) + quote
		}
		filled.WriteString(written)
		text = text[size:]
	}
	return filled.String(), nil
}

func spellVariable(tokens []token) string {
	switch tokens[0].kind {
	case symbolToken: // after another minus it would start a comment
		return "(-" + tokens[1].text + ")"
	case quotedToken:
		return "`" + tokens[0].text + "`"
	}
	return tokens[0].text
}
