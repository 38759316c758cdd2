package ingest

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"sidereal/cdc"
	"sidereal/internal/survey"
)

// Sample reads the start of each file, whatever has been loaded.
func (s *fileSource) Sample(ctx context.Context, r *survey.Report, request survey.Request) *survey.Sample {
	sample := &survey.Sample{}
	paths, err := s.list()
	sample.Listed = !r.Fail("files", err, "correct `paths`")
	for _, path := range paths {
		share := min(request.PerPartition, max(1, request.Messages/len(paths)))
		messages, err := s.sampleFile(ctx, path, share, request.Bytes/len(paths))
		sample.Topics = append(sample.Topics, survey.Topic{Name: path, Partitions: 1, Messages: messages, Skipped: r.Fail("file "+path, err, "mend the file")})
	}
	return sample
}

func (s *fileSource) sampleFile(ctx context.Context, path string, count, size int) (messages []survey.Message, err error) {
	reader := s.NewReader()
	defer reader.Close()
	err = reader.Add(ctx, cdc.Range{Partition: &cdc.Partition{Name: path, Topic: path, Number: -1, File: true}})
	for err == nil && len(messages) < count && size >= 0 {
		var message *cdc.Message
		if message, err = reader.Next(ctx, nil); err == nil {
			messages, size = append(messages, survey.Message{Message: detached(message)}), size-len(message.Value)
		} else if bad, ok := errors.AsType[*cdc.MessageError](err); ok {
			return append(messages, survey.Message{Message: cdc.Message{Partition: bad.Partition, Position: bad.Position}, Unreadable: err}), nil
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return messages, err
}

func (s *fileSource) CheckKeeping(_ context.Context, r *survey.Report, _ []string) {
	r.Fail("state_dir", survey.CheckFolder(filepath.Dir(s.LogPath)), "")
}
