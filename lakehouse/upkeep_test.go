package lakehouse

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/snapshot"
)

// pastAll is longer than any file is kept.
const pastAll = 3 * time.Hour

func (r *upkeepRig) want(what string, got, want any) {
	if r.Helper(); !reflect.DeepEqual(got, want) {
		r.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// keepAround lets something happen between the work for upkeep's nth commit and that commit.
func (r *upkeepRig) keepAround(plan Upkeep, nth int, meanwhile func()) UpkeepReport {
	r.Helper()
	plan.Update = func(_ context.Context, step func(*Table) (*Table, error)) error {
		if nth--; nth == 0 {
			meanwhile()
		}
		_, err := step(r.load())
		return err
	}
	report := r.keep(plan)
	r.want("upkeep came to that commit", nth <= 0, true)
	return report
}

func (r *upkeepRig) current() *table.Snapshot { return r.load().version.Metadata.CurrentSnapshot() }

func (r *upkeepRig) rollBack(to *table.Snapshot) {
	r.update(table.NewSetSnapshotRefUpdate(table.MainBranch, to.SnapshotID, table.BranchRef, 0, 0, 0),
		table.NewSetPropertiesUpdate(iceberg.Properties{batchProperty: to.Summary.Properties[batchProperty]}))
}

func (r *upkeepRig) put(name, content string) {
	r.must(r.store.Put(r.Context(), rigFolder+"/"+name, []byte(content)))
}

// scenarios runs each in fake time, on a new table.
func scenarios(t *testing.T, kind int, all map[string]func(*upkeepRig)) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T) {
				r := newRig(t, kind)
				all[name](r)
				r.check()
			})
		})
	}
}

func TestCompactionBesideOtherCommits(t *testing.T) {
	scenarios(t, partitionedKind, map[string]func(*upkeepRig){
		"deletes that came meanwhile are carried over": func(r *upkeepRig) {
			r.write(5)
			report := r.keepAround(r.plan(), 1, func() { r.write(4) })
			r.want("overtaken", report.Overtaken, 0)
			r.want("files", []int{len(r.files().Data), len(r.files().Deletes)}, []int{2, 0})
			r.checkHistory(true)
		},
		"and into the parts of a file that is split": func(r *upkeepRig) {
			r.write(4)
			plan := r.plan()
			plan.FileBytes = 200
			if report := r.keepAround(plan, 1, func() { r.write(4) }); report.DataFilesWritten <= report.DataFilesRemoved {
				r.Fatalf("no file was split: %+v", report)
			}
			r.checkHistory(true)
		},
		"a rival has taken the same files": func(r *upkeepRig) {
			r.write(5)
			report := r.keepAround(r.plan(), 1, func() { r.keep(r.plan()) })
			r.want("overtaken and written", []int{report.Overtaken, report.DataFilesWritten}, []int{1, 0})
		},
		"a rollback has brought rows back": func(r *upkeepRig) {
			r.write(1)
			before, file := r.current(), r.files().Data[0]
			_, err := r.load().transactAsIs(r.Context(), func(tx *transaction) error {
				partition, err := datafile.PartitionOf(tx.base.Metadata, file)
				r.must(err)
				deletes, err := datafile.WriteDeletes(r.Context(), tx.base.Folder, partition, datafile.Positions{file.FilePath(): roaring.BitmapOf(0)})
				r.must(err)
				return tx.add(r.Context(), snapshot.Edit{Operation: table.OpDelete, Add: []snapshot.File{{DataFile: deletes}}})
			})
			r.must(err)
			r.want("overtaken", r.keepAround(r.plan(), 1, func() { r.rollBack(before) }).Overtaken, 1)
		},
		"a rollback has brought back a file whose deletes are being dropped": func(r *upkeepRig) {
			r.write(4)
			before := r.current()
			r.want("overtaken", r.keepAround(r.plan(), 2, func() { r.rollBack(before) }).Overtaken, 1)
		},
		"a sweep has deleted the copies of one that slept": func(r *upkeepRig) {
			r.write(4)
			report := r.keepAround(r.plan(), 1, func() {
				time.Sleep(pastAll)
				sweeper := &upkeeper{Upkeep: r.plan(), table: r.load()}
				sweeper.Update = sweeper.updateAlone
				r.must(sweeper.sweep(r.Context()))
				r.want("copies deleted", sweeper.report.FilesDeleted, 2)
			})
			r.want("overtaken and written", []int{report.Overtaken, report.DataFilesWritten}, []int{1, 0})
		},
		"a column was added": func(r *upkeepRig) {
			r.write(4)
			r.keepAround(r.plan(), 1, func() {
				_, err := r.load().Commit(r.Context(), Change{Columns: []cdc.Column{{Name: "more", Type: cdc.Type{ID: cdc.String}}}})
				r.must(err)
			})
			r.want("columns and files", []int{len(r.load().Columns()), len(r.files().Data)}, []int{5, 2})
		},
		"the reply to its commit is lost": func(r *upkeepRig) {
			r.write(4)
			for _, reply := range []error{errInjected, ErrConflict} {
				r.write(1)
				plan := r.plan()
				plan.Update = func(_ context.Context, step func(*Table) (*Table, error)) error {
					_, err := step(r.load())
					r.must(err)
					return reply
				}
				_, _ = r.load().Keep(r.Context(), plan)
				r.checkHistory(true)
			}
		},
		"another engine's snapshot has no marks": func(r *upkeepRig) {
			r.write(4)
			written := time.Now()
			time.Sleep(time.Minute)
			_, err := r.load().transactAsIs(r.Context(), func(tx *transaction) error {
				return tx.add(r.Context(), snapshot.Edit{Operation: table.OpReplace})
			})
			r.must(err)
			plan := r.plan()
			plan.Snapshots = 1
			r.keep(plan)
			last, _ := snapshot.LastWritten(r.load().version.Metadata)
			r.want("last written", last.UnixMilli(), written.UnixMilli())
		},
	})
}

func TestExpiryAndSweeping(t *testing.T) {
	scenarios(t, changelogKind, map[string]func(*upkeepRig){
		"tags and branches stay": func(r *upkeepRig) {
			named := map[string]int64{}
			for _, name := range []string{"tag", "branch", "late"} {
				r.write(2)
				named[name] = r.current().SnapshotID
			}
			r.update(table.NewSetSnapshotRefUpdate("tag", named["tag"], table.TagRef, 0, 0, 0),
				table.NewSetSnapshotRefUpdate("branch", named["branch"], table.BranchRef, 0, 0, 0))
			r.write(9)
			plan := r.plan()
			plan.Thorough = false // so that expiry is the first commit
			r.keepAround(plan, 1, func() { r.update(table.NewSetSnapshotRefUpdate("late", named["late"], table.TagRef, 0, 0, 0)) })
			metadata := r.load().version.Metadata
			r.want("the unbroken line", len(slices.Collect(snapshot.Lineage(metadata, metadata.CurrentSnapshot()))), plan.Snapshots)
			for range 3 {
				time.Sleep(pastAll)
				r.keep(r.plan())
			}
			for name, id := range named {
				r.want(name, r.load().version.Metadata.SnapshotByName(name).SnapshotID, id)
			}
			r.checkHistory(true)
		},
		"a scan keeps its files however fast the commits": func(r *upkeepRig) {
			r.write(3)
			time.Sleep(pastAll)
			scanned := r.load()
			for range 3 {
				r.put("data/orphan.parquet", "x")
				r.write(8)
				r.keep(r.plan())
				time.Sleep(rigPolicy.History / 4)
			}
			old := scanned.version.Metadata.CurrentSnapshot()
			r.want("expired", r.load().version.Metadata.SnapshotByID(old.SnapshotID) == nil, true)
			r.checkSnapshot(scanned, old)
			r.checkHistory(true)
			r.checkNothingIsLeftOver(r.plan())
		},
		"an idle table comes to rest": func(r *upkeepRig) {
			r.write(10)
			r.checkNothingIsLeftOver(r.plan())
			time.Sleep(pastAll)
			r.want("report", r.keep(r.plan()), UpkeepReport{})
		},
		"only old orphans go": func(r *upkeepRig) {
			r.write(1)
			spared := []string{".hoodie/x.parquet", "notes.parquet", "data/README", "metadata/a.stats", "metadata/b.puffin", "metadata/partition-stats.parquet"}
			for _, name := range append([]string{"data/gone.parquet", "data/grp=1/gone.orc", "metadata/gone-m0.avro", "data/.draft-gone"}, spared...) {
				r.put(name, "x")
			}
			r.update(table.NewSetPartitionStatisticsUpdate(table.PartitionStatisticsFile{
				SnapshotID: r.current().SnapshotID, StatisticsPath: "file:/lake/db/rows/metadata/partition-stats.parquet", FileSizeInBytes: 1,
			}))
			before := r.stored("")
			time.Sleep(pastAll)
			r.put("data/young.parquet", "x")
			time.Sleep(rigPolicy.SafeAge)
			plan := r.plan()
			plan.DryRun = true
			r.want("a dry run's files", []int{r.keep(plan).FilesDeleted, len(r.stored("gone"))}, []int{4, 4})
			r.want("files", r.keep(r.plan()).FilesDeleted, 4)
			after := r.stored("")
			for _, name := range append(before, "data/young.parquet") {
				r.want(name+" is there", slices.Contains(after, name), !strings.Contains(name, "gone"))
			}
		},
		"a writer that slept cannot commit what was deleted": func(r *upkeepRig) {
			r.write(1)
			_, err := r.commitNext(intercepted(r.Context(), func(action, _ string, do func() error) error {
				if action == "create" {
					time.Sleep(pastAll)
					r.want("its data file, manifest and list", r.keep(r.plan()).FilesDeleted, 3)
				}
				return do()
			}), r.load(), nil)
			r.want("conflict", errors.Is(err, ErrConflict), true)
		},
		"what it commits before the fence is spared": func(r *upkeepRig) {
			r.write(1)
			reached, resume, done := make(chan bool), make(chan bool), make(chan error)
			go func() {
				_, err := r.commitNext(intercepted(r.Context(), func(action, _ string, do func() error) error {
					if action == "create" {
						reached <- true
						<-resume
					}
					return do()
				}), r.load(), nil)
				done <- err
			}()
			<-reached
			time.Sleep(pastAll)
			r.want("deleted", r.keepAround(r.plan(), 1, func() { close(resume); r.must(<-done) }).FilesDeleted, 0)
			r.want("batches", r.check(), 2)
		},
		"nothing goes after a fence of unknown outcome": func(r *upkeepRig) {
			r.write(1)
			r.put("data/orphan.parquet", "x")
			time.Sleep(pastAll)
			_, err := r.load().Keep(intercepted(r.Context(), func(action, _ string, do func() error) error {
				if action == "create" {
					return errInjected
				}
				return do()
			}), r.plan())
			r.want("error and orphans", []any{fault.IsPassing(err), len(r.stored("orphan"))}, []any{true, 1})
		},
		"a stale writer whose manifests are gone sees a conflict": func(r *upkeepRig) {
			r.write(3)
			stale := r.load()
			r.checkNothingIsLeftOver(r.plan())
			_, err := r.commitNext(r.Context(), stale, nil)
			r.want("conflict", errors.Is(err, ErrConflict), true)
		},
		"a missing manifest stops all deleting": func(r *upkeepRig) {
			r.write(1)
			time.Sleep(pastAll)
			key := rigFolder + "/" + r.stored("-m0.avro")[0]
			manifest := r.store.objects[key]
			delete(r.store.objects, key)
			_, err := r.load().Keep(r.Context(), r.plan())
			r.want("error", fault.IsSetup(err) && strings.Contains(err.Error(), "were deleted"), true)
			r.store.objects[key] = manifest
		},
		"a folder that another table shares is left alone": func(r *upkeepRig) {
			r.write(1)
			r.put("data/theirs.parquet", "x")
			time.Sleep(pastAll)
			r.put("metadata/00007-other.metadata.json", `{"format-version":2}`)
			_, err := r.load().Keep(r.Context(), r.plan())
			r.want("error", err != nil && strings.Contains(err.Error(), "00007-other"), true)
			r.want("their files", len(r.stored("theirs")), 1)
		},
		"and one that has a table inside, whose versions have the same names": func(r *upkeepRig) {
			r.write(1)
			r.put("data/inner/data/theirs.parquet", "x")
			r.put("data/inner/metadata/v1.metadata.json", `{"format-version":2}`)
			time.Sleep(pastAll)
			_, err := r.load().Keep(r.Context(), r.plan())
			r.want("their files", len(r.stored("inner")), 2)
			r.want("error", fault.IsSetup(err) && strings.Contains(err.Error(), "inner/metadata/v1"), true)
		},
		"a sweep is due one interval after the last began": func(r *upkeepRig) {
			r.write(1)
			plan := r.plan()
			plan.Thorough = false
			r.put("data/first.parquet", "x")
			time.Sleep(plan.SweepInterval())
			r.put("data/second.parquet", "x")
			time.Sleep(plan.History + plan.SafeAge - time.Minute)
			due := time.Now().Add(plan.SweepInterval())
			r.want("first", r.keepAround(plan, 1, func() { time.Sleep(time.Second) }).FilesDeleted, 1)
			time.Sleep(time.Until(due))
			r.want("second", r.keep(plan).FilesDeleted, 1)
		},
		"gc.enabled is heeded": func(r *upkeepRig) {
			r.write(9)
			r.update(table.NewSetPropertiesUpdate(iceberg.Properties{"gc.enabled": "false"}))
			r.put("data/orphan.parquet", "x")
			time.Sleep(pastAll)
			report := r.keep(r.plan())
			r.want("joined, expired, deleted", []int{report.DataFilesRemoved, report.SnapshotsExpired, report.FilesDeleted}, []int{9, 0, 0})
		},
		"a dry run writes nothing": func(r *upkeepRig) {
			r.write(9)
			time.Sleep(pastAll)
			plan := r.plan()
			plan.DryRun, plan.Retention, plan.Properties = true, time.Hour, map[string]string{"a": "b"}
			before := r.stored("")
			r.want("rows", r.keep(plan).RowsTrimmed, int64(len(r.model(9))))
			r.want("files", r.stored(""), before)
		},
	})
}

func TestRetention(t *testing.T) {
	// A trickle is the hard case: were new rows joined with old ones, none would ever be old enough.
	trickle := func(column string) func(*upkeepRig) {
		return func(r *upkeepRig) {
			plan := r.plan()
			plan.AgeColumn, plan.Retention = column, 8*time.Hour
			for range 24 {
				time.Sleep(30 * time.Minute)
				r.write(1)
				r.keep(plan)
			}
			if oldest := r.read(r.load(), r.current())[0].batch; oldest < 24-18 || oldest > 24-16 {
				r.Fatalf("the oldest row is of batch %d, after 24 of half an hour each", oldest)
			}
		}
	}
	scenarios(t, changelogKind, map[string]func(*upkeepRig){"by a column": trickle("at"), "by the files' times": trickle("")})
	scenarios(t, mirrorKind, map[string]func(*upkeepRig){"never in a mirror": func(r *upkeepRig) {
		r.write(2)
		time.Sleep(pastAll)
		plan := r.plan()
		plan.Retention = time.Hour
		r.want("trimmed", r.keep(plan).RowsTrimmed, int64(0))
	}})
}
