package debezium

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-faster/jx"

	"sidereal/cdc"
	"sidereal/cdc/internal/jsonvalue"
)

// envelope is what one pass over an event found. Its slices point into the message.
type envelope struct {
	before, after image
	op            []byte
	source        source
	// schema and payload are set by the wrapper that embeds a schema.
	schema, payload []byte
}

// image is the state of the old or the new row.
type image struct {
	// given: the field is there. present: it is not null. read: the row is in the plan's table.
	given, present, read bool
}

// source holds the parts of the source block that name the table and the place in the log.
type source struct {
	database, schema, table []byte
	millis                  int64
	// lsn is Postgres' position; file, offset and row are MySQL's.
	lsn, file, offset, row []byte
}

func (src *source) names(table cdc.SourceTable) bool {
	return string(src.table) == table.Name && string(src.database) == table.Database && string(src.schema) == table.Schema
}

func (src *source) appendPosition(dst []byte) []byte {
	if len(src.file) == 0 {
		return append(dst, src.lsn...)
	}
	dst = append(append(append(dst, src.file...), ':'), src.offset...)
	return append(append(dst, ':'), src.row...)
}

var (
	insertKinds      = []cdc.Kind{cdc.Insert}
	updateKinds      = []cdc.Kind{cdc.UpdateBefore, cdc.UpdateAfter}
	updateAfterKinds = []cdc.Kind{cdc.UpdateAfter}
	deleteKinds      = []cdc.Kind{cdc.Delete}
)

// kinds returns the changes that the event stands for.
func (e *envelope) kinds() ([]cdc.Kind, error) {
	switch string(e.op) {
	case "d", "D":
		return deleteKinds, nil
	case "c", "r", "C", "R":
		return insertKinds, e.needAfter()
	case "u", "U":
		if e.before.present {
			return updateKinds, e.needAfter()
		}
		return updateAfterKinds, e.needAfter()
	case "":
		return nil, errors.New("the message has no `op`, so it is not a Debezium change event; " +
			"leave heartbeat, transaction and schema topics out of the source")
	case "t":
		return nil, errors.New("`op` is \"t\", a truncation, which cannot be applied; empty the target yourself, " +
			"and add t to the connector's skipped.operations")
	}
	return nil, fmt.Errorf("`op` is %q; only c, r, u and d can be applied", jsonvalue.Excerpt(e.op))
}

func (e *envelope) needAfter() error {
	if !e.after.present {
		return fmt.Errorf("`op` is %q, but the event has no `after` row", e.op)
	}
	return nil
}

// readEnvelope makes one pass over an event. With a plan it also reads the rows, as far as they come
// in the usual order: the old one first.
func (d *decoder) readEnvelope(event []byte, p *plan) error {
	e, s := &d.envelope, &d.scanner
	*e = envelope{}
	s.ResetBytes(event)
	err := s.ObjBytes(func(s *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "before":
			return e.before.scan(s, p, true)
		case "after":
			if !e.before.given {
				return e.after.scan(s, nil, false)
			}
			return e.after.scan(s, p, false)
		case "source":
			return e.source.scan(s)
		case "op":
			e.op, err = scalar(s)
		case "schema":
			e.schema, err = s.Raw()
		case "payload":
			e.payload, err = s.Raw()
		default:
			err = s.Skip()
		}
		return err
	})
	if err == nil && !errors.Is(s.Skip(), io.EOF) {
		err = errors.New("more follows the object")
	}
	if err != nil {
		return errSyntax(event, err)
	}
	return nil
}

func (i *image) scan(s *jx.Decoder, p *plan, retracts bool) error {
	if i.given {
		return errors.New("a row is given twice")
	}
	next := s.Next()
	i.given, i.present = true, next != jx.Null
	switch {
	case i.present && next != jx.Object:
		return errors.New("`before` and `after` must be objects")
	case i.present && p != nil:
		i.read = true
		return p.readRow(s, retracts)
	}
	return s.Skip()
}

func (src *source) scan(s *jx.Decoder) error {
	if s.Next() != jx.Object {
		return s.Skip()
	}
	return s.ObjBytes(func(s *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "db":
			src.database, err = scalar(s)
		case "schema":
			src.schema, err = scalar(s)
		case "table":
			src.table, err = scalar(s)
		case "lsn":
			src.lsn, err = scalar(s)
		case "file":
			src.file, err = scalar(s)
		case "pos":
			src.offset, err = scalar(s)
		case "row":
			src.row, err = scalar(s)
		case "ts_ms":
			if s.Next() != jx.Number {
				return s.Skip()
			}
			src.millis, err = s.Int64()
		default:
			err = s.Skip()
		}
		return err
	})
}

// scalar returns a string's content or a number's text, and nil for anything else.
func scalar(s *jx.Decoder) ([]byte, error) {
	switch s.Next() {
	case jx.String:
		return s.StrBytes()
	case jx.Number:
		return s.Raw()
	}
	return nil, s.Skip()
}

// rowTokens returns the text of a well-formed event's rows.
func (d *decoder) rowTokens(event []byte) (before, after []byte, err error) {
	d.scanner.ResetBytes(event)
	err = d.scanner.ObjBytes(func(s *jx.Decoder, key []byte) error {
		token, err := s.Raw()
		switch string(key) {
		case "before":
			before = token
		case "after":
			after = token
		}
		return err
	})
	return before, after, err
}
