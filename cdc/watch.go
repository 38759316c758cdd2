package cdc

// Watch is what a query over a source table's rows asks of their decoder. The decoder then also tells, in each
// Origin, how far its old rows can be relied on, and lists under Partials the old rows that lack values.
type Watch struct {
	// Reads reports whether the query needs a column.
	Reads func(column string) bool
	// Named are the columns that the query names. One that has a type is NULL while the messages lack it.
	// Computed are those of them that are more than passed on.
	Named, Computed []string
	// Saw is told of the columns that the messages have, even if they have no type yet.
	Saw func(column string)
	// Keyed gives the table the source's key. Otherwise it has none, and a message needs none.
	Keyed bool
	// KeyIsGuess is set if Route.Key only names the column of a message key that does not name its own.
	KeyIsGuess bool
	// Read says how to read the rows of a source whose key is given, or nil if that is not known.
	Read func(key []string) (*Reading, error)
}

// Reading is how a watched decoder reads rows.
type Reading struct {
	// Number goes into their Origins, and is not 0.
	Number uint16
	// Key names the columns that every old row is expected to hold.
	Key []string
	// Steady names the columns that an update has to keep for its -U to be left out, under Target.Upsert.
	// Identifies is set if they are the source's key, whose old values are never made up.
	Steady     []string
	Identifies bool
	// Obsolete has the decoder ask again.
	Obsolete bool
}

// OldRow is what is known of the row that a change takes away or replaces.
type OldRow uint8

// The states of an old row.
const (
	// OldUnknown is a +U that came without one, or a retraction whose values outside the key may be made up.
	OldUnknown OldRow = iota
	// OldWhole is one that the source has sent. If a +U has no -U before it, the Steady columns were the same.
	OldWhole
	// OldKeyOnly is a retraction that holds nothing but the Key of its Reading.
	OldKeyOnly
	// OldApart is a +U whose -U, if there is one, is a message of its own.
	OldApart
)
