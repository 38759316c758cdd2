package flinksql

import (
	"errors"
	"regexp"
	"strings"
)

// Expander fills in the variables of a string, a name or a number. If the text is an option's value, key is the option's.
type Expander func(text, key string) (string, error)

// The most statements of a file, options of a list, and columns of a table, a query or a ROW.
const (
	maxStatements = 20_000
	MaxOptions    = 1000
	MaxColumns    = 10_000
)

// ParseScript reads the statements of a job file. One that is at fault is a *Faulty, and hides none of the others.
// The INSERTs of a statement set come like any others.
//
// Variables are filled in after the text is cut into tokens, so their content is never SQL and moves no place.
func ParseScript(text string, expand Expander) []Statement {
	s := &scanner{text: text, at: Pos{1, 1}, expand: expand}
	var script script
	for s.text != "" && !script.ended {
		c := s.statement()
		if c.atEnd() && c.err == nil {
			continue
		} else if len(script.statements) == maxStatements {
			return []Statement{faulty(c.pos().Errorf("the file has more than %d statements, which is the limit; split it", maxStatements), nil)}
		}
		script.read(c)
	}
	if script.set != nil {
		script.add(faulty(script.set.Errorf("this statement set has no END; add END; after its last INSERT"), nil))
	}
	return append(script.statements, s.hints...)
}

// scanner cuts a file into the tokens of its statements.
type scanner struct {
	text   string
	at     Pos
	expand Expander
	// hints are those other than OPTIONS.
	hints []Statement
	// tokens and err are those of the statement so far.
	tokens []token
	err    error
}

var (
	// unquotedSetting matches what follows SET in its old form, whose value is no token, as in a=hdfs://b/c.
	unquotedSetting = regexp.MustCompile(`^([ \t]+)([^\s'=;]+)([ \t]*=[ \t]*)([^\s';][^;\r\n]*)?`)
	unquotedKey     = regexp.MustCompile(`^([ \t]+)(\w[^\s'=;]*)`)
	lineComment     = regexp.MustCompile(`\s+--.*$|\s+$`)
	optionsHint     = regexp.MustCompile(`(?i)\bOPTIONS\b`)
)

// statement takes all up to the next semicolon.
func (s *scanner) statement() *cursor {
	s.tokens, s.err = nil, nil
	end := s.scan()
	// After a fault, the tokens still tell what the statement declares.
	return &cursor{tokens: append(s.tokens, token{Pos: end}), err: s.err}
}

// scan returns where the statement ends.
func (s *scanner) scan() (end Pos) {
	for end = s.at; s.text != ""; {
		at := s.at
		if bare := variableAt(s.text); bare != "" {
			s.addVariable(at, s.skip(len(bare)))
			end = s.at
			continue
		}
		kind, size, err := nextToken(s.text)
		if err != nil {
			s.fail(at, err)
			s.text = ""
			break
		}
		switch written := s.skip(size); {
		case kind == endToken:
			continue
		case written == ";":
			return at
		case kind == hintToken:
			s.addHint(at, written)
		default:
			s.add(at, written)
		}
		end = s.at
	}
	return end
}

func (s *scanner) skip(size int) (written string) {
	written = s.text[:size]
	s.at, s.text = s.at.after(written), s.text[size:]
	return written
}

func (s *scanner) fail(at Pos, err error) {
	if s.err == nil {
		s.err = &Error{at, withoutPlace(err)}
	}
}

func (s *scanner) add(at Pos, written string) {
	tokens, err := lex(written)
	if err != nil {
		s.fail(at, err)
		return
	}
	t := tokens[0]
	if t.Pos = at; t.kind == stringToken || t.kind == quotedToken {
		t.text = s.expanded(at, t.text)
	}
	if s.tokens = append(s.tokens, t); len(s.tokens) == 1 && t.kind == wordToken {
		s.addUnquoted(strings.ToUpper(t.text))
	}
}

func (s *scanner) expanded(at Pos, text string) string {
	key := ""
	if n := len(s.tokens); n >= 2 && s.tokens[n-1].text == "=" {
		key = s.tokens[n-2].text
	}
	text, err := s.expand(text, key)
	if err != nil {
		s.fail(at, err)
	}
	return text
}

// addUnquoted gives the old forms of SET and RESET the tokens of the new ones.
func (s *scanner) addUnquoted(verb string) {
	addString := func(written, text string) {
		at := s.at
		s.skip(len(written))
		s.tokens = append(s.tokens, token{at, stringToken, s.expanded(at, text)})
	}
	switch verb {
	case "RESET":
		if parts := unquotedKey.FindStringSubmatch(s.text); parts != nil {
			s.skip(len(parts[1]))
			addString(parts[2], parts[2])
		}
	case "SET":
		if parts := unquotedSetting.FindStringSubmatch(s.text); parts != nil {
			s.skip(len(parts[1]))
			addString(parts[2], parts[2])
			s.tokens = append(s.tokens, token{s.at, symbolToken, "="})
			if s.skip(len(parts[3])); parts[4] != "" {
				addString(parts[4], lineComment.ReplaceAllString(parts[4], ""))
			}
		}
	}
}

// addVariable adds a word that a variable outside quotes makes. It is never a keyword.
func (s *scanner) addVariable(at Pos, written string) {
	tokens, err := variableTokens(at, s.expanded(at, written))
	if s.tokens = append(s.tokens, tokens...); err != nil {
		s.fail(at, err)
	}
}

// The symbols around the tokens of an OPTIONS hint.
const (
	hintStart = "/*+"
	hintEnd   = "*/"
)

func (s *scanner) addHint(at Pos, written string) {
	body := written[len(hintStart) : len(written)-len(hintEnd)]
	if !optionsHint.MatchString(body) {
		s.hints = append(s.hints, &Idle{at, "the hint", "it tunes Flink's planner"})
		return
	}
	inner := &scanner{text: body, at: at.after(hintStart), expand: s.expand, tokens: append(s.tokens, token{at, symbolToken, hintStart}), err: s.err}
	end := inner.scan()
	if inner.text != "" {
		inner.fail(end, errors.New("a hint has no semicolon; separate its options with commas"))
	}
	s.tokens, s.err = append(inner.tokens, token{end, symbolToken, hintEnd}), inner.err
}
