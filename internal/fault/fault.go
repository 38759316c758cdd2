// Package fault marks errors with what the caller should do about them. An unmarked error stops the
// work that met it; cdc.MessageError is the kind that blames one message.
package fault

import (
	"errors"
	"fmt"
)

type kind uint8

const (
	passing kind = iota + 1
	overload
	setup
	final
)

type marked struct {
	error
	kind kind
}

func (m marked) Unwrap() error { return m.error }

func mark(err error, k kind) error {
	if err == nil {
		return nil
	}
	return marked{err, k}
}

// kindOf returns the outermost mark.
func kindOf(err error) kind {
	var m marked
	errors.As(err, &m)
	return m.kind
}

// Passing marks an error that may go away by itself, so that the call should be made again.
func Passing(err error) error { return mark(err, passing) }

// Overload marks a passing error that asks for fewer, larger writes.
func Overload(err error) error { return mark(err, overload) }

// Setup marks an error that lasts until an operator changes the config or a target. Its text names the fix.
func Setup(err error) error { return mark(err, setup) }

// Setupf formats a Setup error.
func Setupf(format string, args ...any) error { return Setup(fmt.Errorf(format, args...)) }

// Final overrides a passing mark once retries are used up.
func Final(err error) error { return mark(err, final) }

// IsPassing reports whether the call should be made again.
func IsPassing(err error) bool { k := kindOf(err); return k == passing || k == overload }

// IsOverload reports whether the target asks for fewer, larger writes.
func IsOverload(err error) bool { return kindOf(err) == overload }

// IsSetup reports whether the config or a target needs changing.
func IsSetup(err error) bool { return kindOf(err) == setup }
