package ingest

import (
	"bufio"
	"context"
	"io"
	"math"
	"os"
	"regexp"
	"sync"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/textfile"
)

// FileConfig describes a job that reads files of messages, each on a line or pretty-printed.
type FileConfig struct {
	// Paths are read in order, and a folder's files in the order of their names. Without a Folder, a reader takes "-"
	// for standard input.
	Paths []string
	// Folder is where relative paths start. They name the files in the commit log, so it may move.
	Folder string
	// CSV is set for files whose messages are CSV records.
	CSV bool
	// Framing, if it has a Split, overrules CSV.
	Framing cdc.Framing
	// Pattern, if set, leaves out the files whose absolute paths it does not match.
	Pattern *regexp.Regexp
	// PartitionBy names columns that a file's folders give, as in day=2026-03-01. Each message has them for its key, as a
	// JSON object. NullPartition is the value that stands for NULL.
	PartitionBy   []string
	NullPartition string
	// LogPath is the file that holds the job's commit log.
	LogPath string
}

// NewFiles returns the source of a job that reads files to their ends.
func NewFiles(config FileConfig) cdc.Source { return &fileSource{FileConfig: config} }

type fileSource struct {
	FileConfig
	// appending guards the end of the file of dead letters.
	appending sync.Mutex
}

// Discover gives files the identity of the commit log, which vouches for their content. Under a new
// log, a sink that remembers positions takes every line as new.
func (s *fileSource) Discover(_ context.Context, job cdc.Subscriber) ([][]*cdc.Partition, error) {
	paths, err := s.list()
	if err != nil {
		return nil, err
	}
	partitions := make([]*cdc.Partition, len(paths))
	for i, path := range paths {
		partitions[i] = &cdc.Partition{Name: path, Topic: path, Number: -1, Identity: job.ID(), File: true}
	}
	return [][]*cdc.Partition{partitions}, nil
}

func (s *fileSource) Bounds(context.Context, *cdc.Partition) (start, end cdc.Position, err error) {
	return cdc.Position{}, cdc.Position{Entry: math.MaxInt64}, nil
}

// Backlog is unknown without reading the file.
func (s *fileSource) Opens(_ context.Context, _ *cdc.Partition, at cdc.Position) (bool, error) {
	return at.Entry <= 0, nil
}

func (s *fileSource) Backlog(context.Context, *cdc.Partition) (cdc.Backlog, error) {
	return cdc.Backlog{}, nil
}

func (s *fileSource) Locate(_ context.Context, _ *cdc.Partition, start cdc.Start) (cdc.Position, error) {
	if !start.Earliest() {
		return cdc.Position{}, fault.Setupf("files can only be read again from their start; use earliest")
	}
	return cdc.Position{}, nil
}

// A file keeps its messages whether or not they are acknowledged.
func (s *fileSource) Seek(context.Context, *cdc.Partition, cdc.Position) error { return nil }
func (s *fileSource) Unsubscribe(context.Context, string) error                { return nil }
func (s *fileSource) Warnings() []string                                       { return nil }

func (s *fileSource) NewReader() cdc.Reader { return &fileReader{FileConfig: s.FileConfig} }
func (s *fileSource) Close() error          { return nil }

// fileReader reads its ranges one after another. A position's proof is a checksum of the messages so far.
type fileReader struct {
	FileConfig
	ranges []cdc.Range
	file   *os.File
	// One of lines and blocks is set while a file is open.
	lines   *bufio.Scanner
	blocks  *avroFile
	message cdc.Message
	// spread holds a message of several lines.
	spread []byte
}

func (r *fileReader) Add(_ context.Context, stretch cdc.Range) error {
	r.ranges = append(r.ranges, stretch)
	return nil
}

func (r *fileReader) Next(ctx context.Context, _ <-chan struct{}) (*cdc.Message, error) {
	for len(r.ranges) > 0 {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		stretch := r.ranges[0]
		if r.lines == nil && r.blocks == nil {
			if err := r.open(stretch); err != nil {
				return nil, err
			}
		}
		found, err := r.scan()
		if err != nil {
			return nil, err
		}
		if found && (stretch.Until == nil || r.message.Position.Compare(*stretch.Until) <= 0) {
			return &r.message, nil
		}
		r.Close()
		r.ranges = r.ranges[1:]
	}
	return nil, io.EOF
}

// open moves to the start of a range, and checks that the messages before it are those that were read.
func (r *fileReader) open(stretch cdc.Range) (err error) {
	if err := r.openFile(stretch.Partition); err != nil {
		return err
	}
	for found := true; found && r.message.Position.Entry < stretch.After.Entry; {
		if found, err = r.scan(); err != nil {
			return err
		}
	}
	if r.message.Position != stretch.After {
		return fault.Setupf("file %s has changed within the %d lines that were loaded before; delete %s to load all files again",
			stretch.Partition.Name, stretch.After.Entry, r.LogPath)
	}
	return nil
}

// openFile stands before a file's first message, and gives the message all that those of one file share.
func (r *fileReader) openFile(partition *cdc.Partition) (err error) {
	r.message = cdc.Message{Partition: partition}
	var input io.Reader = os.Stdin
	fill := func(input io.Reader) io.Reader { return input } // a pipe's messages are not held back
	if partition.Name != "-" || r.Folder != "" {
		path := r.locate(partition.Name)
		if r.file, err = os.Open(path); err != nil {
			return fault.Setup(err)
		}
		info, err := r.file.Stat()
		if err != nil {
			return fault.Setup(err)
		}
		r.message.File = &cdc.File{Path: path, Size: info.Size(), Modified: info.ModTime()}
		if r.message.Key, err = r.partitionKey(path); err != nil {
			return err
		}
		if input, err = decompressed(r.file); err != nil {
			return err
		} else if info.Mode().IsRegular() {
			fill = func(input io.Reader) io.Reader { return &filling{input: input} }
		}
	}
	buffered := bufio.NewReader(fill(input))
	if start, _ := buffered.Peek(len(avroMagic)); string(start) == avroMagic && !r.Framing.Binary { // a failure comes back with the first read
		if r.blocks, err = openAvroFile(buffered); err != nil {
			return fault.Setupf("file %s: cannot read its Avro header: %w", partition.Name, unexpected(err))
		}
		r.message.Schema = r.blocks.schema
		return nil
	}
	if input = buffered; !r.Framing.Binary {
		input = fill(textfile.UTF8(input))
	}
	r.lines = bufio.NewScanner(input)
	r.lines.Buffer(make([]byte, 0, 64<<10), maxMessageBytes)
	if r.lines.Split(textfile.ScanLines); r.Framing.Split != nil {
		r.lines.Split(r.Framing.Split())
	}
	return nil
}

func (r *fileReader) Acknowledge(context.Context, cdc.Positions) error { return nil }

func (r *fileReader) Shed() {}

func (r *fileReader) Close() {
	if r.file != nil {
		_ = r.file.Close()
	}
	r.file, r.lines, r.blocks = nil, nil, nil
}
