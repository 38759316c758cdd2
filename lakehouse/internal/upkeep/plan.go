// Package upkeep decides which of a table's files to join, drop and delete, and copies them. It commits nothing.
package upkeep

import (
	"cmp"
	"slices"

	"github.com/apache/iceberg-go/table"

	"sidereal/lakehouse/internal/datafile"
	"sidereal/lakehouse/internal/live"
	"sidereal/lakehouse/internal/snapshot"
)

const (
	// fanIn files of one tier are joined into one of the next, so a row is copied once per tier.
	fanIn = 16
	// tinyBytes ends the lowest tier. Copying such a file costs less than the commits that came since.
	tinyBytes = 128 << 10
)

// Planner chooses the files that are worth rewriting.
type Planner struct {
	// FileBytes is the size of the largest file to write. Files of a quarter of it are no longer small.
	FileBytes int64
	// Ordered keeps the order of the rows, by joining only consecutive files.
	Ordered bool
	// Thorough does not wait for a tier to fill, or for deletes to pile up.
	Thorough bool
	// Ages, which may be nil, keep old files apart from new ones.
	Ages *Ages
}

// Run is files of one partition that are rewritten together.
type Run struct {
	Partition datafile.Partition
	// Files are in the order of their commits.
	Files []snapshot.File
	// Bytes estimates what is left of them.
	Bytes int64
	// parts is the number of files to write, if more than one.
	parts int64
}

// sized is a file with an estimate of the bytes that are left of it.
type sized struct {
	snapshot.File
	bytes int64
}

// partitionFiles are the files of one partition, in the order of their commits.
type partitionFiles struct {
	partition datafile.Partition
	files     []sized
}

func byPartition(metadata table.Metadata, files []snapshot.File, bytesOf func(snapshot.File) int64) (groups []*partitionFiles, err error) {
	byKey := map[string]*partitionFiles{}
	for _, file := range files {
		partition, err := datafile.PartitionOf(metadata, file)
		if err != nil {
			return nil, err
		}
		key := partition.Key()
		if byKey[key] == nil {
			byKey[key] = &partitionFiles{partition: partition}
			groups = append(groups, byKey[key])
		}
		byKey[key].files = append(byKey[key].files, sized{file, bytesOf(file)})
	}
	return groups, nil
}

func dataByPartition(metadata table.Metadata, rows *live.Rows) ([]*partitionFiles, error) {
	return byPartition(metadata, rows.Data, func(file snapshot.File) int64 {
		return int64(float64(file.FileSizeBytes()) * float64(rows.Count(file)) / float64(max(file.Count(), 1)))
	})
}

// All returns runs that hold all data files.
func (p Planner) All(metadata table.Metadata, rows *live.Rows) (runs []Run, err error) {
	groups, err := dataByPartition(metadata, rows)
	for _, group := range groups {
		runs = append(runs, p.pack(group.partition, group.files)...)
	}
	return runs, err
}

// Data returns the runs of data files that are small, or hold many deleted rows.
func (p Planner) Data(metadata table.Metadata, rows *live.Rows) (runs []Run, err error) {
	groups, err := dataByPartition(metadata, rows)
	if err != nil || p.Ordered && len(groups) > 1 { // rows of several partitions have no order that joining keeps
		return nil, err
	}
	wasteful := func(file snapshot.File) bool { return p.wasteful(file, rows.Count(file)) }
	for _, group := range groups {
		choose := p.anyFiles
		if p.Ordered {
			choose = p.consecutiveFiles
		}
		for _, files := range choose(group.files, wasteful) {
			for _, run := range p.pack(group.partition, files) {
				if len(run.Files) > 1 || wasteful(run.Files[0]) {
					runs = append(runs, run)
				}
			}
		}
	}
	return runs, nil
}

// wasteful weighs scans against writes: a file that is rewritten at a deleted share of 1/n costs n-1 copied rows per deleted one.
func (p Planner) wasteful(file snapshot.File, left int64) bool {
	deleted := file.Count() - left
	switch small := p.small(file.FileSizeBytes()); {
	case deleted == 0:
		return false
	case p.Thorough:
		return small || deleted*10 >= file.Count()
	case small:
		return deleted*4 >= file.Count()
	}
	return deleted*2 >= file.Count()
}

func (p Planner) small(bytes int64) bool { return bytes < p.FileBytes/4 }

// depth is 0 for the largest small files, and grows by one with each tier below.
func (p Planner) depth(bytes int64) (depth int) {
	for limit := p.FileBytes / 4 / fanIn; limit >= tinyBytes && bytes < limit; limit /= fanIn {
		depth++
	}
	return depth
}

// anyFiles chooses among files whose order does not matter.
func (p Planner) anyFiles(files []sized, wasteful func(snapshot.File) bool) [][]sized {
	var rewritten, small []sized
	for _, file := range files {
		if wasteful(file.File) {
			rewritten = append(rewritten, file)
		} else if p.small(file.bytes) {
			small = append(small, file)
		}
	}
	slices.SortStableFunc(small, func(a, b sized) int { return cmp.Compare(p.depth(a.bytes), p.depth(b.bytes)) })
	if p.Thorough {
		rewritten = append(rewritten, small...)
	} else {
		rewritten = append(rewritten, slices.Concat(p.fullTiers(small, 0)...)...)
	}
	// Rows that came together stay together, which keeps the files' bounds narrow.
	slices.SortStableFunc(rewritten, func(a, b sized) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return [][]sized{rewritten}
}

// consecutiveFiles chooses stretches of neighbours.
func (p Planner) consecutiveFiles(files []sized, wasteful func(snapshot.File) bool) (chosen [][]sized) {
	var stretch []sized
	end := func(closed bool) {
		if closed || p.Thorough { // nothing will be added to a closed one, so its tiers would never fill
			chosen = append(chosen, stretch)
		} else {
			chosen = append(chosen, p.fullTiers(stretch, 0)...)
		}
		stretch = nil
	}
	for i, file := range files {
		// Files of one commit are ordered by name, so a copy would not keep its place among them.
		tied := i > 0 && files[i-1].Sequence == file.Sequence || i+1 < len(files) && files[i+1].Sequence == file.Sequence
		switch {
		case tied || p.Ages.pinned(file.File):
			end(true)
		case wasteful(file.File) && file.bytes <= p.FileBytes:
			end(true)
			chosen = append(chosen, []sized{file})
		case !p.small(file.bytes):
			end(true)
		default:
			if len(stretch) > 0 && p.Ages.apart(stretch[0].File, file.File) {
				end(true)
			}
			stretch = append(stretch, file)
		}
	}
	end(false)
	return chosen
}

// fullTiers returns the stretches of small files in which a tier is full, with the smaller files among them.
// No file lies above depth.
func (p Planner) fullTiers(files []sized, depth int) (full [][]sized) {
	var between [][]sized
	var bytes int64
	start := 0
	for i, file := range files {
		if bytes += file.bytes; p.depth(file.bytes) == depth {
			between, start = append(between, files[start:i]), i+1
		}
	}
	if len(between) >= fanIn || bytes >= p.FileBytes {
		return [][]sized{files}
	}
	for _, smaller := range append(between, files[start:]) {
		if len(smaller) >= fanIn {
			full = append(full, p.fullTiers(smaller, depth+1)...)
		}
	}
	return full
}

// pack cuts files into runs of at most FileBytes. A file above that is a run by itself.
func (p Planner) pack(partition datafile.Partition, files []sized) (runs []Run) {
	for _, file := range files {
		if len(runs) == 0 || runs[len(runs)-1].Bytes+file.bytes > p.FileBytes {
			runs = append(runs, Run{Partition: partition})
		}
		run := &runs[len(runs)-1]
		if run.Files, run.Bytes = append(run.Files, file.File), run.Bytes+file.bytes; !p.Ordered {
			run.parts = (run.Bytes + p.FileBytes - 1) / p.FileBytes
		}
	}
	return runs
}

// Deletes returns the runs of delete files that are small, or that name many rows of data files that are gone.
func (p Planner) Deletes(metadata table.Metadata, rows *live.Rows) (runs []Run, err error) {
	if len(rows.Deletes) == 0 {
		return nil, nil
	}
	data, err := dataByPartition(metadata, rows)
	if err != nil {
		return nil, err
	}
	needed := map[string]int64{}
	for _, group := range data {
		key := group.partition.Key()
		for _, file := range group.files {
			needed[key] += file.Count() - rows.Count(file.File)
		}
	}
	groups, err := byPartition(metadata, rows.Deletes, snapshot.File.FileSizeBytes)
	for _, group := range groups {
		var named int64
		for _, file := range group.files {
			named += file.Count()
		}
		if stale := named - needed[group.partition.Key()]; stale > 0 && (p.Thorough || stale*3 >= named) {
			runs = append(runs, p.pack(group.partition, group.files)...)
			continue
		}
		small := p.anyFiles(group.files, func(snapshot.File) bool { return false })[0]
		runs = append(runs, slices.DeleteFunc(p.pack(group.partition, small), func(run Run) bool { return len(run.Files) == 1 })...)
	}
	return runs, err
}
