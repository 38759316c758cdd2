package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sidereal/cdc"
)

// letterPath is a file of one letter per line, which only grows.
func (s *fileSource) letterPath() string {
	return strings.TrimSuffix(s.LogPath, filepath.Ext(s.LogPath)) + ".dlq.jsonl"
}

func (s *fileSource) Originals(ctx context.Context, partition *cdc.Partition, at []cdc.Position, take func(cdc.Position, *cdc.Original) error) error {
	reader := &fileReader{FileConfig: s.FileConfig, ranges: []cdc.Range{{Partition: partition}}}
	defer reader.Close()
	for len(at) > 0 {
		message, err := reader.Next(ctx, nil)
		switch {
		case errors.Is(err, io.EOF), err == nil && message.Position.Entry >= at[0].Entry && message.Position != at[0]:
			return fmt.Errorf("file %s has changed while it was read", partition.Name)
		case err != nil:
			return err
		case message.Position == at[0]:
			if err := take(at[0], &cdc.Original{Key: message.Key, Payload: message.Value, Properties: message.Properties}); err != nil {
				return err
			}
			at = at[1:]
		}
	}
	return nil
}

func (s *fileSource) Revive(_ context.Context, partition *cdc.Partition, at cdc.Position, original *cdc.Original) (*cdc.Message, error) {
	// A letter outlives its file, whose absence shows only in what needs it: an Avro schema, or a column about the file.
	reader := &fileReader{FileConfig: s.FileConfig}
	defer reader.Close()
	_ = reader.openFile(partition)
	m := reader.message
	m.Position, m.Key, m.Value, m.Properties = at, original.Key, original.Payload, original.Properties
	return &m, nil
}

// OpenLetters has nothing to check: the commit log is in the same folder.
func (s *fileSource) OpenLetters(context.Context) error { return nil }

// StoreLetter returns the letter's offset and length.
func (s *fileSource) StoreLetter(_ context.Context, _ string, letter []byte) (address string, err error) {
	s.appending.Lock()
	defer s.appending.Unlock()
	file, err := os.OpenFile(s.letterPath(), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return "", errStateDir(err)
	}
	defer file.Close()
	offset, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return "", err
	}
	line, last := slices.Concat(letter, []byte("\n")), []byte{0}
	if _, err := file.ReadAt(last, offset-1); err == nil && last[0] != '\n' { // a crash cut the last line short
		line, offset = slices.Insert(line, 0, '\n'), offset+1
	}
	if _, err := file.Write(line); err != nil {
		return "", err
	}
	return fmt.Sprintf("%d+%d", offset, len(letter)), errors.Join(file.Sync(), syncFolderOf(file.Name()))
}

func (s *fileSource) LoadLetter(_ context.Context, address string) ([]byte, error) {
	var offset, length int64
	if _, err := fmt.Sscanf(address, "%d+%d", &offset, &length); err != nil {
		return nil, err
	}
	file, err := os.Open(s.letterPath())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, offset, length))
}

func (s *fileSource) ReleaseLetter(context.Context, string) error { return nil }
