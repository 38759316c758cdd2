// Package javatime writes and reads times by Java's patterns, in American English.
package javatime

import (
	"errors"
	"fmt"
	"strings"
)

// Dialect names one of Java's two classes, which differ in their letters, their calendars and their strictness.
type Dialect uint8

// The dialects.
const (
	// Modern is DateTimeFormatter.
	Modern Dialect = iota
	// Legacy is SimpleDateFormat, whose calendar is the Julian one before 15 October 1582.
	Legacy
)

// MaxLength bounds the bytes of a pattern.
const MaxLength = 1024

// Pattern is a compiled pattern. It is safe for concurrent use.
type Pattern struct {
	dialect Dialect
	items   []item
}

// item is a run of one letter, a bracket of an optional section, or else a literal text.
type item struct {
	letter byte
	count  int
	text   string
}

// The letters that each dialect writes and reads here.
var (
	written = [...]string{Modern: "GyuYMLdDEeQaHkKhmsSnAwW", Legacy: "GyYMLdDEuFaHkKhmsSwWZX"}
	read    = [...]string{Modern: "yuMdEaHkKhmsSXxZ", Legacy: "yMdEaHkKhmsSXZ"}
)

// mostLetters are the longest runs of the modern dialect that are supported.
var mostLetters = map[byte]int{'G': 3, 'y': 9, 'u': 9, 'Y': 9, 'M': 5, 'L': 5, 'D': 3, 'E': 5, 'Q': 3, 'a': 1, 'S': 9, 'n': 9, 'A': 9, 'W': 1, 'X': 3, 'x': 3, 'Z': 3}

// ForWriting compiles a pattern for Format.
func ForWriting(pattern string, dialect Dialect) (*Pattern, error) {
	return compile(pattern, dialect, written[dialect])
}

// ForReading compiles a pattern for Parse.
func ForReading(pattern string, dialect Dialect) (*Pattern, error) {
	p, err := compile(pattern, dialect, read[dialect])
	if err == nil && dialect == Modern && (p.has('h') || p.has('K')) && !p.has('a') {
		return nil, errors.New("the pattern has hours of a half day, but no `a` for AM or PM, and Flink then reads each hour as 0; write HH")
	}
	return p, err
}

func (p *Pattern) has(letter byte) bool {
	for _, item := range p.items {
		if item.letter == letter {
			return true
		}
	}
	return false
}

func compile(pattern string, dialect Dialect, letters string) (*Pattern, error) {
	if len(pattern) > MaxLength {
		return nil, fmt.Errorf("a pattern has at most %d bytes", MaxLength)
	}
	p, open := &Pattern{dialect: dialect}, 0
	for pattern != "" {
		first := pattern[0]
		next, size := item{text: pattern[:1]}, 1
		switch {
		case first == '\'':
			if next.text, size = quoted(pattern); size == 0 {
				return nil, errors.New("a quote in the pattern is not closed")
			}
		case first|0x20 >= 'a' && first|0x20 <= 'z':
			size = len(pattern) - len(strings.TrimLeft(pattern, pattern[:1]))
			tooLong := size > max(mostLetters[first], 2) || size == 2 && mostLetters[first] == 1
			if next = (item{letter: first, count: size}); !strings.Contains(letters, pattern[:1]) || tooLong && (dialect == Modern || first == 'X') {
				return nil, fmt.Errorf("the pattern cannot have %.10s here; it takes the letters %s, and others in quotes, as in yyyy-MM-dd''T''HH:mm:ss", pattern[:size], letters)
			}
		case dialect == Legacy:
		case first == '[':
			next, open = item{letter: first}, open+1
		case first == ']' && open > 0:
			next, open = item{letter: first}, open-1
		case strings.IndexByte("]{}#", first) >= 0:
			return nil, fmt.Errorf("the pattern has a %c, which must stand in quotes", first)
		}
		p.items, pattern = append(p.items, next), pattern[size:]
	}
	return p, nil
}

// quoted reads text in quotes, within which a quote is doubled. Two quotes alone are one. The size is 0 if the last is missing.
func quoted(pattern string) (text string, size int) {
	if strings.HasPrefix(pattern, "''") {
		return "'", 2
	}
	for size = 1; size < len(pattern); size++ {
		if strings.HasPrefix(pattern[size:], "''") {
			size++
		} else if pattern[size] == '\'' {
			return strings.ReplaceAll(pattern[1:size], "''", "'"), size + 1
		}
	}
	return "", 0
}
