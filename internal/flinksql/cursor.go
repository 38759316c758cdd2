package flinksql

import (
	"fmt"
	"strings"
)

// MaxNesting is how deep expressions and queries may nest.
const MaxNesting = 200

// cursor walks over tokens. It keeps the first fault, and is at the end from then on, so that every loop
// ends and a parser need only look at err when it has finished.
type cursor struct {
	// plainCalls is set for ParsePlainSelect.
	plainCalls bool

	tokens []token
	depth  int
	// copied counts the tokens that the tree holds once more than the text does.
	copied int
	err    error
}

func newCursor(text string) *cursor {
	tokens, err := lex(text)
	if err != nil {
		tokens = []token{{}}
	}
	return &cursor{tokens: tokens, err: err}
}

// ahead returns a token without taking it. The next one is number 0.
func (c *cursor) ahead(n int) token { return c.tokens[min(n, len(c.tokens)-1)] }

func (c *cursor) pos() Pos    { return c.ahead(0).Pos }
func (c *cursor) atEnd() bool { return c.ahead(0).kind == endToken }

func (c *cursor) take() token {
	token := c.ahead(0)
	if !c.atEnd() {
		c.tokens = c.tokens[1:]
	}
	return token
}

// sees reports whether keywords or symbols come next, in any letter case.
func (c *cursor) sees(words ...string) bool {
	for i, word := range words {
		if token := c.ahead(i); token.kind != wordToken && token.kind != symbolToken || !strings.EqualFold(token.text, word) {
			return false
		}
	}
	return true
}

// accept takes keywords or symbols if they come next.
func (c *cursor) accept(words ...string) bool {
	if !c.sees(words...) {
		return false
	}
	c.tokens = c.tokens[len(words):]
	return true
}

// acceptAny takes the first of some phrases that comes next, and returns it. It is empty if none does.
func (c *cursor) acceptAny(phrases ...string) string {
	for _, phrase := range phrases {
		if c.accept(strings.Fields(phrase)...) {
			return phrase
		}
	}
	return ""
}

func (c *cursor) expect(words ...string) {
	if !c.accept(words...) {
		c.unexpected(strings.Join(words, " "))
	}
}

func (c *cursor) fail(at Pos, format string, args ...any) {
	if c.err == nil {
		c.err = at.Errorf(format, args...)
	}
	c.tokens = c.tokens[len(c.tokens)-1:]
}

func (c *cursor) unexpected(wanted string) {
	token := c.ahead(0)
	found := fmt.Sprintf(", found %.40q", token.text)
	switch {
	case token.kind == endToken:
		found = " at the end"
	case token.kind == stringToken:
		found = ", found a string" // which may be a password
	case token.kind == symbolToken && token.text == `"`:
		found += "; write a name in `backquotes`, and text in 'single quotes'"
	}
	c.fail(token.Pos, "expected %s%s", wanted, found)
}

// name takes a word, or a name in backquotes.
func (c *cursor) name(what string) string {
	if token := c.ahead(0); token.kind != wordToken && token.kind != quotedToken || token.text == "" {
		c.unexpected(what)
	}
	return c.take().text
}

// nest counts a level of nesting until its result is called.
func (c *cursor) nest() (leave func()) {
	if c.depth++; c.depth > MaxNesting {
		c.fail(c.pos(), "this nests more than %d deep, which is the limit", MaxNesting)
	}
	return func() { c.depth-- }
}

// finish returns the first fault. Whatever is left over is one.
func (c *cursor) finish() error {
	if !c.atEnd() {
		c.unexpected("nothing more")
	}
	return c.err
}
