package assemble

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sidereal/cdc"
	"sidereal/cdc/internal/jsonscan"
	"sidereal/cdc/internal/rows"
)

// Plan reads the rows of one source table, in one schema, into their target table.
type Plan struct {
	planKey
	assembler *Assembler
	table     *rows.Table
	// generation is the table's, as the plan knows it.
	generation int
	// fields are the columns that are read, by their lower-case names in the target.
	fields   map[string]*field
	layout   jsonscan.Layout[*field]
	metadata []*field
	// keyLayout is that of the KeyColumns. required has the fields that a new row may not lack.
	keyLayout jsonscan.Layout[*field]
	required  []*field

	// key is the target's, and sourceKey what the messages name.
	key, sourceKey []string
	// keyedByMessages is set when only the message keys name the key, so that each must be checked.
	keyedByMessages bool
	// needsOldRow is set when the target key can change without the source key changing.
	needsOldRow bool
	// reading is nil unless the source is watched.
	reading *cdc.Reading
	// guessing is set while a Guess uses the plan.
	guessing bool
	rowState
}

type planKey struct {
	source *Source
	schema *Schema
	// keySchema is that of the KeyColumns, if there are any.
	keySchema *Schema
	traits    Traits
}

func (p *Plan) stale() bool {
	return p.generation != p.table.Generation() || p.reading != nil && p.reading.Obsolete
}

// upsert reports whether an old row matters only if its key is not the new row's.
func (p *Plan) upsert() bool { return p.source.Upsert && len(p.key) > 0 }

func (p *Plan) sparse() bool { return p.traits&Sparse != 0 || p.source.PartialUpdate }

func (a *Assembler) planFor(m *cdc.Message, e *Event, source *Source) (*Plan, error) {
	key := planKey{source, e.Schema, a.keySchema, e.Traits}
	if key.schema == nil {
		key.schema = noSchema
	}
	p := source.latest
	if p == nil || p.planKey != key {
		p = a.plans[key]
	}
	if p == nil || p.stale() {
		p = &Plan{planKey: key, assembler: a, fields: map[string]*field{}}
		if err := p.make(m, e); err != nil {
			return nil, fmt.Errorf("table %s: %w", source.table, err)
		}
		Remember(&a.plans, key, p)
	}
	source.latest, p.guessing = p, false
	p.table.Touch()
	return p, nil
}

func (p *Plan) make(m *cdc.Message, e *Event) (err error) {
	p.layout.Resolve = func(member string) (*field, error) { return p.resolve(member, false) }
	p.keyLayout.Resolve = func(member string) (*field, error) { return p.resolve(member, true) }
	var key []string
	if p.source.Watch != nil {
		key, err = p.chooseReading(m)
	} else {
		err = p.chooseKey(m)
		key = p.key
	}
	if err != nil {
		return err
	}
	policy := p.source.Policy
	// Unlike a value behind a placeholder, one that a row merely lacks may well be NULL.
	policy.NullIfUnavailable = policy.NullIfUnavailable || p.sparse() && p.traits&Placeholders == 0
	if p.table, err = p.assembler.Table(p.source.Name, key, policy); err != nil {
		return err
	}
	if err := p.addFields(); err != nil {
		return err
	}
	if p.source.Columns == nil && !p.source.KeysOnly {
		if p.schema.Open && p.sparse() {
			err = p.addTargetsColumns()
		} else if !p.schema.Open && !p.sparse() {
			err = p.noteDroppedColumns(originOf(m, e, p.source))
		}
	}
	if err == nil && p.reading != nil {
		err = p.addNamedColumns()
	}
	p.generation = p.table.Generation()
	return err
}

const noKeyWarning = "no key is known, so changes are appended; set `primary_key`, to [] if there is none"

// chooseKey takes the config's key, else the messages', else the target's.
func (p *Plan) chooseKey(m *cdc.Message) (err error) {
	source := p.source
	if p.sourceKey = p.schema.Key; p.sourceKey == nil && p.traits&KeyInMessage != 0 {
		if p.sourceKey, err = p.assembler.Keys.columns(m.Key); err != nil && source.Key == nil {
			return err
		}
		p.keyedByMessages = source.Key == nil
	}
	sourceKey := source.renamedAll(p.sourceKey)
	if p.key = source.Key; p.key == nil {
		p.key = sourceKey
	}
	if p.key == nil {
		existing, err := source.existing()
		if err != nil {
			return err
		}
		if p.key = source.keyOf(existing); p.key == nil {
			p.assembler.warnOnce(source, "", noKeyWarning)
		}
	}
	for _, name := range p.key {
		if source.isMetadata(name) {
			continue
		}
		if source.Columns == nil && !source.reads(name) {
			return Halt{&rows.ColumnError{Column: name, Err: errors.New("`exclude_columns` or `include_columns` leaves out this key column")}}
		}
		p.needsOldRow = p.needsOldRow || len(sourceKey) > 0 && !hasName(sourceKey, name)
	}
	return nil
}

func (s *Source) renamedAll(names []string) (renamed []string) {
	for _, name := range names {
		renamed = append(renamed, s.Renamed(name))
	}
	return renamed
}

// checkMessageKey fails if the source's key is no longer the plan's: rows that differ only in a new key
// column would overwrite each other.
func (p *Plan) checkMessageKey(m *cdc.Message) error {
	if !p.keyedByMessages {
		return nil
	}
	keys := &p.assembler.Keys
	if _, err := keys.Object(m.Key); err != nil || keys.has(p.sourceKey) {
		return err
	}
	names, _ := keys.columns(m.Key)
	return p.table.CheckSameKey(p.source.renamedAll(names))
}

// addFields sets up the columns that the config or the schema lists.
func (p *Plan) addFields() error {
	described := map[string]*field{}
	var listed []*field
	for _, column := range p.schema.Fields {
		f := p.newField(column.Name)
		if f == nil || f.inKey {
			continue
		}
		if err := p.schema.Unreadable[column.Name]; err != nil && f.declared == nil {
			return Halt{&rows.ColumnError{Column: f.name, Err: err}}
		}
		lower := strings.ToLower(f.name)
		if described[lower] != nil && p.flinkFor(f) != nil { // the member in the column's own letter case counts
			if p.source.Renamed(column.Name) == f.name {
				described[lower].wire = column.Wire
			}
			continue
		} else if described[lower] != nil {
			return &rows.ColumnError{Column: f.name, Err: errTwice}
		}
		f.wire, described[lower], listed = column.Wire, f, append(listed, f)
	}
	if p.source.Columns != nil {
		listed = nil
		for _, column := range p.source.Columns {
			if f := described[strings.ToLower(column.Name)]; f != nil {
				listed = append(listed, f)
			} else if f := p.newField(column.Name); f != nil {
				listed = append(listed, f)
			}
		}
	}
	if len(listed) == 0 && !p.schema.Open && !p.source.KeysOnly && p.reading == nil {
		return Halt{errors.New("`exclude_columns` or `include_columns` leaves no column; change it, or set `skip: true`")}
	}
	for _, f := range listed {
		if err := p.register(f); err != nil {
			return err
		}
	}
	for _, column := range p.source.Metadata {
		f := &field{name: column.Name, metadata: column.Field, keyMark: p.keyMark(column.Name)}
		f.declared = &cdc.Column{Name: column.Name, Type: cdc.MetadataFields[column.Field]}
		p.metadata = append(p.metadata, f)
	}
	return nil
}

// newField returns nil for a member of the rows that is passed over.
func (p *Plan) newField(member string) *field {
	name := p.source.Renamed(member)
	switch {
	case !p.source.reads(name), p.source.KeysOnly && p.reading == nil && !hasName(p.key, name):
		return nil
	case p.traits&Flattened != 0 && (member == "__op" || member == "__deleted"):
		return nil
	}
	f := &field{name: name, declared: p.source.Declared(name), keyMark: p.keyMark(name)}
	if f.declared != nil {
		f.name = f.declared.Name
	}
	if f.inKey = p.keySchema != nil && hasName(p.assembler.Key.Names, name); f.inKey {
		if described := p.keySchema.field(member); described != nil {
			f.wire = described.Wire
		}
	}
	return f
}

func (p *Plan) keyMark(column string) uint16 {
	return uint16(1 + slices.IndexFunc(p.key, func(name string) bool { return strings.EqualFold(name, column) }))
}

func (p *Plan) register(f *field) error {
	if p.source.isMetadata(f.name) {
		return Halt{&rows.ColumnError{Column: f.name, Err: errors.New("the rows have a column of this name; choose another under `metadata_columns`")}}
	}
	if len(p.fields) >= 4*rows.MaxColumns {
		p.generation = -1 // or the names of a refused message would crowd out those of later ones
		return fmt.Errorf("the rows have more than %d columns; list the ones to load under `columns`", rows.MaxColumns)
	}
	if err := p.bind(f, nil); err != nil {
		return err
	}
	if p.fields[strings.ToLower(f.name)] = f; p.reading != nil {
		p.source.Watch.Saw(f.name)
	}
	if flink := p.flinkFor(f); flink != nil && flink.RequireFields {
		p.required = append(p.required, f)
	}
	return nil
}

// resolve returns the field of a member of the row, or of the KeyColumns. It is nil if the member is passed over.
func (p *Plan) resolve(member string, inKey bool) (*field, error) {
	f := p.newField(member)
	if f == nil || f.inKey != inKey {
		return nil, nil
	}
	if known := p.fields[strings.ToLower(f.name)]; known != nil {
		return p.inLetterCase(known, member), nil
	}
	if !p.schema.Open && !inKey {
		return nil, &rows.ColumnError{Column: member, Err: errors.New("the row has this column, but the message's schema does not")}
	}
	err := p.register(f)
	return p.inLetterCase(f, member), err
}

// addTargetsColumns lets a row that tells only what has changed leave the target's other columns alone.
func (p *Plan) addTargetsColumns() error {
	existing, err := p.source.existing()
	if err != nil {
		return err
	}
	for _, column := range existing.Columns {
		if p.source.supplies(p.source.Renamed(column.Name)) {
			if _, err := p.resolve(column.Name, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteDroppedColumns follows the policy for the target's columns that the schema lacks.
func (p *Plan) noteDroppedColumns(origin cdc.Origin) error {
	source, columns := p.source, p.table.Shape().Columns
	if source.OnDroppedColumn == cdc.Stop || source.OnDroppedColumn == cdc.Apply {
		existing, err := source.existing()
		if err != nil {
			return err
		}
		columns = slices.Concat(columns, existing.Columns)
	}
	for _, column := range columns {
		name := source.Renamed(column.Name)
		if p.fields[strings.ToLower(name)] != nil || !source.supplies(name) || p.reading == nil && hasName(p.key, name) {
			continue
		}
		switch source.OnDroppedColumn {
		case cdc.Stop:
			return Halt{fmt.Errorf("the source no longer has column %q; if it was renamed, say so under `rename_columns`; "+
				"else set `on_dropped_column` to keep or drop", name)}
		case cdc.Apply:
			if err := source.checkSole(origin.Partition); err != nil {
				return Halt{fmt.Errorf("cannot drop column %q, as %w; set `on_dropped_column: keep`, and drop it yourself later", name, err)}
			}
			// The rows so far would lose their values, and the message may yet turn out to be a repeat.
			if err := source.startBatch(); err != nil {
				return err
			}
			p.table.Drop(cdc.Drop{Column: name, Origin: origin})
		default:
			p.assembler.warnOnce(source, name, "a message's schema lacks a column, which is NULL in its rows; "+
				"see `rename_columns` and `on_dropped_column`")
		}
	}
	return nil
}

var errTwice = errors.New("the row has this column twice, or two whose names differ only in letter case")
