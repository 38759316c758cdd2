package starrocks

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"sidereal/internal/celltext"
	"sidereal/internal/fault"
	"sidereal/internal/fold"
	"sidereal/internal/secret"
)

// keysPerQuery bounds a query's condition, and the stored rows that are in memory at a time.
const keysPerQuery = 128

// awaitVisible waits until every load that is committed to a table, by any process, can be read. A commit
// takes its partitions' next version at once, and is visible when their visible version has caught up.
func (c *catalog) awaitVisible(ctx context.Context, table string) error {
	query := "PARTITION_ID, VISIBLE_VERSION, NEXT_VERSION FROM information_schema.partitions_meta WHERE DB_NAME = " +
		literal(c.Database) + " AND TABLE_NAME = " + literal(table)
	// Later commits, of other writers, are not waited for.
	var committed map[string]int64
	visible, err := c.poll(ctx, func() (bool, error) {
		behind := map[string]int64{}
		err := c.db.scan(ctx, "read the versions of "+c.identityName(table), query, func(row []sql.NullString) error {
			visible, visibleErr := strconv.ParseInt(row[1].String, 10, 64)
			next, nextErr := strconv.ParseInt(row[2].String, 10, 64)
			if visibleErr != nil || nextErr != nil {
				return fault.Setupf("partitions_meta gives no versions for %s; upgrade StarRocks", c.identityName(table))
			}
			awaited := next - 1
			if committed != nil {
				awaited = committed[row[0].String]
			}
			if visible < awaited {
				behind[row[0].String] = awaited
			}
			return nil
		})
		committed = behind
		return len(behind) == 0, err
	})
	if err == nil && !visible {
		return fault.Passing(fmt.Errorf("%s has to be read, but a committed load is not visible yet", c.identityName(table)))
	}
	return err
}

// storedRequest asks for the stored values under the keys of some of a batch's rows.
type storedRequest struct {
	rows, columns []int
	// firstRows has, for each of the columns, the first row that has asked for it.
	firstRows []int
}

func (r *storedRequest) add(row, column int) {
	if len(r.rows) == 0 || r.rows[len(r.rows)-1] != row {
		r.rows = append(r.rows, row)
	}
	if !slices.Contains(r.columns, column) {
		r.columns, r.firstRows = append(r.columns, column), append(r.firstRows, row)
	}
}

// storedRows reads a part's target. Values are as the server prints them, and bytes in hex.
type storedRows struct {
	*part
	catalog *catalog
	// keyParts print the key columns of the batch's rows as the server would.
	keyParts []func(row int) string
}

// storedRow has a value per source column. Those that were not asked for are NULL.
type storedRow []sql.NullString

func newStoredRows(c *catalog, p *part) *storedRows {
	s := &storedRows{part: p, catalog: c}
	for _, i := range p.key {
		source, target, values := p.source.Columns[i].Type, p.columns[i].columnType, p.changes.Record.Column(i)
		var text celltext.Appender
		switch {
		case target.isText():
			text = fold.KeyText(source, values)
		case target.name == "BOOLEAN":
			text = spell(source, columnType{name: "TINYINT"}, values)
		default:
			text = spell(source, target, values)
		}
		s.keyParts = append(s.keyParts, func(row int) string { return string(text(nil, row)) })
	}
	return s
}

// joinKey returns text that is equal exactly for equal keys.
func (s *storedRows) joinKey(part func(i int) string) string {
	var key strings.Builder
	for i, column := range s.key {
		text := part(i)
		if s.columns[column].columnType.name == "DATETIME" {
			text = strings.TrimSuffix(strings.TrimSuffix(text, ".000000"), " 00:00:00")
		}
		key.WriteString(strconv.Itoa(len(text)) + ":" + text)
	}
	return key.String()
}

func (s *storedRows) keyOfRow(row int) string {
	return s.joinKey(func(i int) string { return s.keyParts[i](row) })
}

func (s *storedRows) keyOfStored(row storedRow) string {
	return s.joinKey(func(i int) string { return row[s.key[i]].String })
}

// condition selects the keys of some rows.
func (s *storedRows) condition(rows []int) string {
	var terms []string
	for _, row := range rows {
		var parts []string
		for i, column := range s.key {
			value, target := s.keyParts[i](row), s.columns[column]
			if !target.columnType.isExactNumber() && target.columnType.name != "BOOLEAN" {
				value = literal(value)
			}
			if len(s.key) > 1 {
				value = quote(target.name) + " = " + value
			}
			parts = append(parts, value)
		}
		terms = append(terms, strings.Join(parts, " AND "))
	}
	if len(s.key) == 1 {
		return " WHERE " + quote(s.columns[s.key[0]].name) + " IN (" + strings.Join(terms, ", ") + ")"
	}
	return " WHERE (" + strings.Join(terms, ") OR (") + ")"
}

// scan hands over the key and the given columns of each row that meets a condition, which may be empty.
func (s *storedRows) scan(ctx context.Context, columns []int, condition string, each func(storedRow) error) error {
	columns = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.key, columns))))
	var items []string
	for _, column := range columns {
		item := quote(s.columns[column].name)
		if s.columns[column].columnType.name == "VARBINARY" {
			item = "hex(" + item + ")"
		}
		items = append(items, item)
	}
	query := strings.Join(items, ", ") + " FROM " + s.catalog.sqlName(s.source.Name) + condition
	what := "read " + s.catalog.identityName(s.source.Name)
	err := s.catalog.db.scan(ctx, what, query, func(values []sql.NullString) error {
		row := make(storedRow, len(s.columns))
		for i, column := range columns {
			row[column] = values[i]
		}
		return each(row)
	})
	return withoutValues(what, err)
}

// withoutValues redacts the refusal of a query of rows, in which the server may quote the condition, or a stored value.
func withoutValues(what string, err error) error {
	if refused := (*mysql.MySQLError)(nil); errors.As(err, &refused) && !strings.HasPrefix(strings.ToLower(refused.Message), "access denied") {
		return secret.Cause(err, fmt.Sprintf("%s: error %d: %s; the FE's audit log has the query", what, refused.Number, secret.Redacted))
	}
	return err
}

// lookUp hands over the rows that a request finds, with their keys.
func (s *storedRows) lookUp(ctx context.Context, request storedRequest, each func(key string, row storedRow)) error {
	byKey := map[string]int{}
	for _, row := range request.rows {
		byKey[s.keyOfRow(row)] = row
	}
	for rows := range slices.Chunk(slices.Sorted(maps.Values(byKey)), keysPerQuery) {
		if err := s.scan(ctx, request.columns, s.condition(rows), func(row storedRow) error {
			key := s.keyOfStored(row)
			if _, asked := byKey[key]; !asked {
				return fmt.Errorf("StarRocks table %s has answered with the key %q, which was not asked for in that form", s.name, secret.Value(key))
			}
			each(key, row)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// presence answers what a fold has asked.
func (s *storedRows) presence(ctx context.Context, asked storedRequest) (fold.Stored, error) {
	hasValues := map[string][]bool{}
	err := s.lookUp(ctx, asked, func(key string, row storedRow) {
		hasValues[key] = make([]bool, len(row))
		for column, value := range row {
			hasValues[key][column] = value.Valid
		}
	})
	return func(row, column int) (bool, bool) {
		hasValue, hasRow := hasValues[s.keyOfRow(row)]
		return hasRow, hasRow && hasValue[column]
	}, err
}
