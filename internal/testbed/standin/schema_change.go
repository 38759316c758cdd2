package standin

import (
	"cmp"
	"slices"
	"time"

	"sidereal/internal/testbed/standin/internal/sqlparse"
	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/storage"
	"sidereal/internal/testbed/standin/internal/types"
)

// schemaChange is the job that an ALTER TABLE starts. Until it finishes, the table keeps its old schema.
type schemaChange struct {
	// id comes from the same sequence as transaction ids, so it also tells which ones are earlier.
	id                int64
	table             *table
	next              *storage.Schema
	state, message    string
	created, finished time.Time
}

func (j *schemaChange) running() bool { return j.finished.IsZero() }

func (db *database) isChanging(t *table) bool {
	return slices.ContainsFunc(db.changes, func(job *schemaChange) bool { return job.table == t && job.running() })
}

func (c *session) alterTable(alter sqlparse.AlterTable) error {
	db, t, err := c.findTable(alter.Name)
	if err != nil {
		return err
	}
	if db.isChanging(t) {
		return status.Refuse("A schema change operation is in progress on the table %s. "+
			"Please wait until the current operation completes.", t.Schema.Name)
	}
	next, err := t.Schema.Altered(alter)
	if err = cmp.Or(t.checkWritable(), err); err != nil {
		return err
	}
	db.changes = append(db.changes, &schemaChange{id: c.server.nextID(), table: t, next: next, state: "PENDING", created: time.Now()})
	return nil
}

// renameColumn is no job: it takes effect at once.
func (c *session) renameColumn(rename sqlparse.RenameColumn) error {
	db, t, err := c.findTable(rename.Name)
	if err != nil {
		return err
	}
	if db.isChanging(t) {
		return status.Refuse("Table[%s]'s state is not NORMAL", t.Schema.Name)
	}
	next, err := t.Schema.Renamed(rename.Old, rename.New)
	if err = cmp.Or(t.checkWritable(), err); err == nil {
		t.Schema = next
	}
	return err
}

func (s *Server) advanceSchemaChanges(now time.Time) {
	for _, db := range s.databases {
		for _, job := range db.changes {
			if job.running() && now.Sub(job.created) >= s.options.AlterDelay {
				db.advance(job, now)
			}
		}
	}
}

func (db *database) advance(job *schemaChange, now time.Time) {
	for txn := range db.running {
		if txn.table == job.table && txn.id < job.id {
			job.state = "WAITING_TXN"
			return
		}
	}
	job.state, job.finished = "FINISHED", now
	if db.tables[job.next.Name] != job.table {
		job.state, job.message = "CANCELLED", "Table does not exist"
	} else if err := job.table.Reshape(job.next); err != nil {
		job.state, job.message = "CANCELLED", err.Error()
	}
}

func (c *session) showSchemaChanges(show sqlparse.ShowAlterColumn) (*relation, error) {
	db, err := c.server.findDatabase(cmp.Or(show.Database, c.database))
	if err != nil {
		return nil, err
	}
	jobs := newRelation("#JobId TableName CreateTime FinishTime IndexName #IndexId #OriginIndexId SchemaVersion " +
		"#TransactionId State Msg Progress #Timeout Warehouse")
	if !c.server.options.SharedData {
		jobs.columns = jobs.columns[:len(jobs.columns)-1]
	}
	for _, job := range db.changes {
		var finished types.Value
		if !job.running() {
			finished = job.finished.UTC().Format(time.DateTime)
		}
		jobs.rows = append(jobs.rows, storage.Row{
			job.id, job.next.Name, job.created.UTC().Format(time.DateTime), finished, job.next.Name, job.id, job.table.id,
			"1:0", job.id, job.state, job.message, nil, int64(86400), "default_warehouse",
		})
	}
	if err := c.filter(jobs, show.Filter); err != nil {
		return nil, err
	}
	jobs.limit(show.Limit)
	return jobs, nil
}
