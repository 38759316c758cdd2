package starrocks

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"sidereal/cdc"
	"sidereal/internal/secret"
	"sidereal/starrocks/internal/scanvalue"
)

// sqlRecordBytes ends a record early, as a bitmap may be large.
const sqlRecordBytes = 4 << 20

// readBySQL reads a tablet over MySQL, the only way to a BITMAP. A query cannot ask for a version, so it has read
// the plan's only if the tablet still has that afterwards.
func (s *Scanner) readBySQL(ctx context.Context, plan *ScanPlan, tablet Tablet, begin func() error, take func(arrow.RecordBatch) error) error {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, plan.Table().ArrowSchema())
	items, readers := make([]string, len(plan.columns)), make([]func(string) error, len(plan.columns))
	// presence has, for each column, the item that is NULL where the column is.
	presence := make([]int, len(plan.columns))
	for i, column := range plan.columns {
		if items[i], readers[i] = printedColumn(column, builder.Field(i)); readers[i] == nil {
			return unreadablef("column %s of %s is %s, which cannot be read beside a BITMAP; leave out one of them", column.Name, s.name(), column.Stored)
		}
		if presence[i] = i; column.Stored == bitmapType { // bitmap_to_base64 takes NULL for the empty bitmap
			presence[i], items = len(items), append(items, "bitmap_contains("+quote(column.Name)+", 0)")
		}
	}
	if err := s.checkUnchanged(ctx, plan, tablet); err != nil {
		return err
	} else if err := begin(); err != nil {
		return err
	}
	what, rows, bytes := "read "+s.name(), 0, 0
	query := fmt.Sprintf("%s FROM %s TABLET(%d)%s", strings.Join(items, ", "), s.catalog.sqlName(s.config.Table), tablet.ID, s.where())
	err := s.catalog.db.scan(ctx, what, query, func(values []sql.NullString) error {
		for i, value := range values[:len(readers)] {
			if bytes += len(value.String); !values[presence[i]].Valid {
				builder.Field(i).AppendNull()
			} else if err := readers[i](value.String); err != nil {
				return unreadablef("%s, column %s: %w", s.name(), plan.columns[i].Name, err)
			}
		}
		if rows++; rows < s.config.BatchRows && bytes < sqlRecordBytes {
			return nil
		}
		rows, bytes = 0, 0
		return take(builder.NewRecordBatch())
	})
	if err == nil && rows > 0 {
		err = take(builder.NewRecordBatch())
	}
	if err != nil {
		return withoutValues(what, err)
	}
	return s.checkUnchanged(ctx, plan, tablet)
}

func (s *Scanner) checkUnchanged(ctx context.Context, plan *ScanPlan, tablet Tablet) error {
	switch now, exists, err := s.locate(ctx, plan, tablet.ID); {
	case err != nil:
		return err
	case !exists:
		return s.errGone(tablet, errNoTablet)
	case now.Version != tablet.Version && !s.config.AnySnapshot:
		return s.errGone(tablet, errors.New("it has been written to, and a BITMAP column can only be read as it is now"))
	}
	return nil
}

// printedColumn returns a column's item in a SELECT, and what appends the values that this gives. That is nil for a
// nested type with parts that the server does not print exactly.
func printedColumn(column scanColumn, builder array.Builder) (item string, read func(string) error) {
	item, stored := quote(column.Name), parseColumnType(column.Stored)
	if stored.isNested() {
		if hasPart(column.Type, func(t cdc.Type) bool { return t.ID == cdc.JSON || t.ID == cdc.Bytes }) {
			return item, nil
		}
		return item, func(text string) error {
			p := printed{rest: text}
			if err := p.build(builder, column.Type); err != nil || !p.failed && p.rest == "" {
				return err
			}
			return fmt.Errorf("cannot read the %s %.80q", stored.name, secret.Value(text))
		}
	}
	readText := scanvalue.TextReader(column.Type, builder)
	switch stored.name {
	case bitmapType:
		item = "bitmap_to_base64(" + item + ")"
	case hllType:
		item = "hll_serialize(" + item + ")"
		fallthrough
	case "VARBINARY":
		return "hex(" + item + ")", func(text string) error {
			value, err := hex.DecodeString(text)
			return errors.Join(err, readText(value))
		}
	}
	return item, func(text string) error { return readText([]byte(text)) }
}

// build appends a value. After an error, or once p has failed, the builder is of no more use.
func (p *printed) build(builder array.Builder, t cdc.Type) error {
	if p.accept("null") {
		builder.AppendNull()
		return nil
	} else if !t.Nested() {
		return scanvalue.TextReader(t, builder)([]byte(p.scalar()))
	}
	builder.(interface{ Append(valid bool) }).Append(true)
	opening, closing := "{", "}"
	if t.ID == cdc.Array {
		opening, closing = "[", "]"
	}
	p.expect(opening)
	n := 0
	for ; !p.failed && !p.accept(closing); n++ {
		if n > 0 {
			p.expect(",")
		}
		if err := p.buildPart(builder, t, n); err != nil {
			return err
		}
	}
	p.failed = p.failed || n < len(t.Fields)
	return nil
}

func (p *printed) buildPart(builder array.Builder, t cdc.Type, n int) error {
	switch builder := builder.(type) {
	case *array.ListBuilder:
		return p.build(builder.ValueBuilder(), *t.Element)
	case *array.MapBuilder:
		if strings.HasPrefix(p.rest, "null") {
			return scanvalue.ErrNullKey
		} else if err := p.build(builder.KeyBuilder(), *t.Key); err != nil {
			return err
		}
		p.expect(":")
		return p.build(builder.ItemBuilder(), *t.Element)
	case *array.StructBuilder:
		name := p.scalar()
		p.expect(":")
		if slices.IndexFunc(t.Fields, func(field cdc.Column) bool { return strings.EqualFold(field.Name, name) }) == n {
			return p.build(builder.FieldBuilder(n), t.Fields[n].Type)
		}
	}
	p.failed = true
	return nil
}
