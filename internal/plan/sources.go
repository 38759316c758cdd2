package plan

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/ingest"
	"sidereal/internal/job"
)

// sourceKind is all that a pipeline needs to know of one kind of source. A new kind is a field of Pipeline,
// and an entry in sourceKinds.
type sourceKind struct {
	slot
	// unit is what an operator calls one of its streams.
	unit string
	// bounded reports whether it ends by itself.
	bounded func(*Pipeline) bool
	// decoder is set if its rows come ready made, and so in no format.
	decoder func(cdc.Router) cdc.Decoder
	// open returns a job's source. It connects to nothing.
	open func(context.Context, *Pipeline, *job.Job, Environment) (cdc.Source, error)
}

var sourceKinds = []*sourceKind{&pulsarSourceKind, &fileSourceKind, &lakeSourceKind, &starRocksSourceKind}

func (p *Pipeline) sourceKind() *sourceKind {
	return sourceKinds[slices.IndexFunc(sourceKinds, func(kind *sourceKind) bool { return kind.isSet(p) })]
}

// Bounded reports whether the source ends by itself.
func (p *Pipeline) Bounded() bool { return p.sourceKind().bounded(p) }

// NewDecoder returns a decoder of the source, with the rules' queries. The format is the pipeline's, as the caller has set it up.
func (p *Pipeline) NewDecoder(written format.Config, router cdc.Router) cdc.Decoder {
	if own := p.sourceKind().decoder; own != nil {
		return p.Tables.NewDecoder(own, router)
	}
	return p.Tables.NewDecoder(written.NewDecoder, router)
}

// SourceUnit returns what one of the source's streams is called, as in "topic".
func (p *Pipeline) SourceUnit() string { return p.sourceKind().unit }

var pulsarSourceKind = sourceKind{
	slot:    slotOf(func(p *Pipeline) **ingest.PulsarConfig { return &p.Pulsar }),
	unit:    "topic",
	bounded: func(p *Pipeline) bool { return p.Stop.Latest },
	open: func(_ context.Context, p *Pipeline, j *job.Job, env Environment) (cdc.Source, error) {
		config := *p.Pulsar
		config.Job, config.QueueBytes, config.AcceptLoss, config.Logger = j.Name, env.QueueBytes, env.AcceptLoss, j.Logger
		config.Envelopes = p.Format.NeedsEnvelopes() ||
			slices.ContainsFunc(p.Tables, func(t Table) bool { return slices.ContainsFunc(t.Metadata, cdc.MetadataColumn.NeedsEnvelope) })
		j.UntilCaughtUp = j.UntilCaughtUp || p.Stop.Latest
		return ingest.NewPulsar(config)
	},
}

// Files is a source of files.
type Files struct {
	// Paths start at Folder unless they are absolute.
	Paths  []string
	Folder string
	// Pattern, PartitionBy and NullPartition are as in ingest.FileConfig.
	Pattern       *regexp.Regexp
	PartitionBy   []string
	NullPartition string
	// StateDir holds the jobs' commit logs.
	StateDir string
}

var fileSourceKind = sourceKind{
	slot:    slotOf(func(p *Pipeline) **Files { return &p.Files }),
	unit:    "file",
	bounded: func(*Pipeline) bool { return true },
	open: func(_ context.Context, p *Pipeline, j *job.Job, _ Environment) (cdc.Source, error) {
		j.UntilCaughtUp = true // or it would wait for the first file of an empty folder
		return ingest.NewFiles(ingest.FileConfig{
			Paths: p.Files.Paths, Folder: p.Files.Folder, CSV: p.Format.Name == "csv", LogPath: filepath.Join(p.Files.StateDir, j.Name+".log"),
			Framing: p.Format.Framing(), Pattern: p.Files.Pattern, PartitionBy: p.Files.PartitionBy, NullPartition: p.Files.NullPartition,
		}), nil
	},
}
