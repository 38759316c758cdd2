package assemble

import (
	"errors"
	"strings"

	"sidereal/cdc"
	"sidereal/cdc/internal/jsonscan"
	"sidereal/cdc/internal/rows"
)

// chooseReading is chooseKey under a cdc.Watch. It returns the key of the table; the plan's own is what it
// compares to leave out a -U.
func (p *Plan) chooseReading(m *cdc.Message) (tableKey []string, err error) {
	source := p.source
	declared := len(source.Key) > 0 && !source.Watch.KeyIsGuess
	if p.sourceKey = p.schema.Key; p.sourceKey == nil && p.traits&KeyInMessage != 0 {
		p.keyedByMessages = source.Watch.Keyed && !declared
		if p.sourceKey, err = p.assembler.Keys.columns(m.Key); err != nil && p.keyedByMessages {
			return nil, err
		}
	}
	key := source.renamedAll(p.sourceKey)
	if declared {
		for _, name := range source.Key {
			p.needsOldRow = p.needsOldRow || len(key) > 0 && !hasName(key, name) && !source.isMetadata(name)
		}
		key = source.Key
	}
	if p.reading, err = source.Watch.Read(key); err != nil {
		return nil, Halt{err}
	}
	if p.key = p.reading.Steady; !source.Watch.Keyed {
		return nil, nil
	} else if len(key) == 0 && len(p.key) == 0 {
		p.assembler.warnOnce(source, "", noKeyWarning)
	}
	return key, nil
}

// addNamedColumns gives the table the columns that a query names, where their types are known without a value.
func (p *Plan) addNamedColumns() error {
	for _, name := range p.source.Watch.Named {
		f := p.newField(name)
		if f == nil || p.source.isMetadata(name) || p.fields[strings.ToLower(name)] != nil {
			continue
		}
		if f.declared == nil {
			known, err := p.typeWithoutSchema(name, nil)
			if err != nil {
				return err
			} else if known.ID == 0 && p.sparse() && hasName(p.source.Watch.Computed, name) {
				// Until it has a column, a row that lacks the value could not be told from one where it is NULL.
				return Halt{&rows.ColumnError{Column: name, Err: errors.New("an expression reads this column, and rows may leave it out; give its type under `types`")}}
			} else if known.ID == 0 {
				continue
			}
		}
		if err := p.register(f); err != nil {
			return err
		}
	}
	return nil
}

// oldRow says what a change of an event knows of the row before it.
func (p *Plan) oldRow(e *Event, kind cdc.Kind) cdc.OldRow {
	switch {
	case kind.Retracts():
		return p.judgeOldRow(e.Old, e.Op)
	case p.traits&RetractsApart != 0:
		return cdc.OldApart
	case e.Old.Text != nil:
		return cdc.OldWhole
	}
	return cdc.OldUnknown
}

var errHasValue = errors.New("the row has a value outside its key")

// judgeOldRow looks for a value that nobody would make up. In a delete from Postgres even that may be a column's default.
func (p *Plan) judgeOldRow(old Row, op Op) cdc.OldRow {
	invents, hasOthers := p.traits&InventsOldRows != 0, false
	for _, object := range [][]byte{old.Text, old.Rest} {
		if object == nil {
			continue
		}
		err := jsonscan.Each(object, func(name string, token []byte) error {
			if hasName(p.reading.Key, p.source.Renamed(name)) || p.traits&Flattened != 0 && strings.HasPrefix(name, "__") {
				return nil
			} else if hasOthers = true; isInvented(token) {
				return nil
			}
			return errHasValue
		})
		if err != nil && invents && op == Delete {
			return cdc.OldUnknown
		} else if err != nil {
			return cdc.OldWhole
		}
	}
	if len(p.reading.Key) > 0 && (invents || !hasOthers) {
		return cdc.OldKeyOnly
	}
	return cdc.OldUnknown
}

// vouchesFor reports whether an update's old row shows what the plan's key columns were.
func (p *Plan) vouchesFor(old Row) bool {
	return p.reading == nil || p.reading.Identifies || p.judgeOldRow(old, Update) == cdc.OldWhole
}
