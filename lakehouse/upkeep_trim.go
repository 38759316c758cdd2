package lakehouse

import (
	"context"
	"encoding/json"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sidereal/internal/fault"
	"sidereal/lakehouse/internal/upkeep"
)

// TrimmedProperty is set on a table that retention has taken rows from, and is never removed.
const TrimmedProperty = "sidereal.trimmed"

// trimmed is the value of TrimmedProperty.
type trimmed struct {
	Format int `json:"format"`
	// Time is that of the last trim. Rows from Before on are all there.
	Time   time.Time `json:"time"`
	Before time.Time `json:"before"`
	// Rows and Files are sums over all trims.
	Rows  int64 `json:"rows"`
	Files int   `json:"files"`
}

// ages returns nil for a table without retention.
func (u *upkeeper) ages(ctx context.Context) (*upkeep.Ages, error) {
	if u.Retention == 0 || !u.Ordered {
		return nil, nil
	}
	manifests, err := u.table.currentManifests(ctx)
	if err != nil {
		return nil, err
	}
	fieldID := -1
	if i := u.table.fields.Index(u.AgeColumn); i >= 0 {
		fieldID = u.table.fields[i].ID
	}
	return upkeep.ReadAges(ctx, u.table.folder, manifests, fieldID, u.Retention)
}

// trim drops the oldest files, once all their rows have had their retention.
func (u *upkeeper) trim(ctx context.Context) error {
	ages, err := u.ages(ctx)
	if err != nil || ages == nil {
		return err
	} else if err := u.readRows(ctx); err != nil {
		return err
	}
	files := ages.Expired(u.rows.Data)
	var rows int64
	for _, file := range files {
		rows += u.rows.Count(file)
	}
	if len(files) > 0 && !u.DryRun {
		err = u.commit(ctx, func(tx *transaction) error {
			now, err := tx.rows(ctx, u.rows)
			if err != nil {
				return err
			}
			edit, err := upkeep.Onto(ctx, now, []upkeep.Replacement{{Old: files}})
			if err != nil {
				return err
			}
			var record trimmed
			if err := readRecord(tx.base.Metadata, TrimmedProperty, &record); err != nil {
				return err
			}
			record = trimmed{recordFormat, time.Now().UTC(), later(record.Before, ages.Cutoff().UTC()), record.Rows + rows, record.Files + len(files)}
			if err := tx.addUpkeep(ctx, table.OpDelete, edit); err != nil {
				return err
			}
			return tx.setRecord(TrimmedProperty, record)
		})
	}
	if err == nil {
		u.report.RowsTrimmed += rows
	}
	return err
}

// recordFormat is the format of the JSON in upkeep's properties.
const recordFormat = 1

// readRecord leaves into as it is if the table lacks the property.
func readRecord(metadata table.Metadata, name string, into any) error {
	text := []byte(metadata.Properties()[name])
	if len(text) == 0 {
		return nil
	}
	var head struct{ Format int }
	err := json.Unmarshal(text, &head)
	if err == nil && head.Format > recordFormat {
		return fault.Setupf("its property %s has format %d, and this sidereal knows only format %d; upgrade sidereal", name, head.Format, recordFormat)
	} else if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return fault.Setupf("its property %s is damaged (%w); restore it from the previous metadata file", name, err)
	}
	return nil
}

// setRecord must go with a snapshot, since a catalog cannot assert a property.
func (tx *transaction) setRecord(name string, record any) error {
	text, err := json.Marshal(record)
	tx.update(table.NewSetPropertiesUpdate(iceberg.Properties{name: string(text)}))
	return err
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
