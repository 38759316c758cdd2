package starrocks

import (
	"context"
	"errors"
	"strings"

	"sidereal/internal/fault"
)

var (
	errTooManyTransactions = errors.New("the database is at its cap on running transactions")
	errKeyTooLong          = errors.New("the key is longer than the BE's primary_key_limit_size")
)

// refusal is a reply that says no.
type refusal struct {
	text  string
	cause error
}

func (r *refusal) Error() string { return r.text }
func (r *refusal) Unwrap() error { return r.cause }

// refusals says what to do about the server's messages, by lower-case fragment. The wording drifts
// between versions, so any other refusal counts as passing: trying again loses nothing.
var refusals = []struct {
	fragment string
	// mark is nil for bad data, which stops the table.
	mark  func(error) error
	cause error
}{
	{"too many versions", fault.Overload, nil},
	{"commit rate exceeds", fault.Overload, nil},
	{"current running txns on db", fault.Overload, errTooManyTransactions},
	{"too many filtered rows", nil, nil},
	{"primary key size exceed", nil, errKeyTooLong},
	{"exceed the max size", fault.Setup, nil},
	{"body size", fault.Setup, nil},
	{"access denied", fault.Setup, nil},
	{"column has no default value", fault.Setup, nil},
	{"duplicate column", fault.Setup, nil},
	{"data size exceeds quota", fault.Setup, nil},
	{"label format error", fault.Setup, nil},
}

// refused turns a reply that is no success into an error of the right kind.
func (c *client) refused(ctx context.Context, step string, r *reply) error {
	message := r.Message + r.Msg
	err := &refusal{text: "StarRocks answered " + step + " with " + r.Status + ": " + message}
	if r.ErrorURL != "" {
		err.text += "; the first rejected row: " + c.errorLog(ctx, r.ErrorURL)
	}
	for _, known := range refusals {
		if strings.Contains(strings.ToLower(message), known.fragment) {
			if err.cause = known.cause; known.mark == nil {
				return err
			}
			return known.mark(err)
		}
	}
	return fault.Passing(err)
}
