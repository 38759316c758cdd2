package snapshot

import "github.com/apache/iceberg-go"

// withEmptyBounds returns a manifest whose partition bounds stay as they are when iceberg-go writes a manifest list.
// That takes the empty string for no bound, which tells other engines that the field is NULL in all files.
func withEmptyBounds(m iceberg.ManifestFile) iceberg.ManifestFile {
	summaries, mended := m.Partitions(), false
	for _, summary := range summaries {
		for _, bound := range []*[]byte{summary.LowerBound, summary.UpperBound} {
			if bound != nil && *bound == nil {
				*bound, mended = []byte{}, true
			}
		}
	}
	if !mended {
		return m
	}
	return iceberg.NewManifestFile(m.Version(), m.FilePath(), m.Length(), m.PartitionSpecID(), m.SnapshotID()).
		Content(m.ManifestContent()).SequenceNum(m.SequenceNum(), m.MinSequenceNum()).KeyMetadata(m.KeyMetadata()).
		AddedFiles(m.AddedDataFiles()).ExistingFiles(m.ExistingDataFiles()).DeletedFiles(m.DeletedDataFiles()).
		AddedRows(m.AddedRows()).ExistingRows(m.ExistingRows()).DeletedRows(m.DeletedRows()).Partitions(summaries).Build()
}
