package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// KindColumn is the changelog's column that holds one of the kinds below.
const KindColumn = "_cdc_kind"

// The kinds of change.
const (
	Insert       = "+I"
	UpdateBefore = "-U"
	UpdateAfter  = "+U"
	Delete       = "-D"
)

// Lake is a warehouse in a bucket of its own, or under a new prefix of the user's bucket.
type Lake struct {
	bucket, prefix string
	rig            *Rig
}

// NewLake creates an empty lake, which the caller must Delete.
func (r *Rig) NewLake(ctx context.Context) (*Lake, error) {
	if r.ownBucket != "" {
		return &Lake{bucket: r.ownBucket, prefix: UniqueName() + "/", rig: r}, nil
	}
	bucket, err := r.Servers.NewBucket(context.WithoutCancel(ctx))
	if err != nil {
		return nil, err
	}
	return &Lake{bucket: bucket, rig: r}, nil
}

// URL is the warehouse's location.
func (l *Lake) URL() string { return "s3://" + l.bucket + "/" + l.prefix + "warehouse" }

// ReadFile returns a file of the warehouse by its URL.
func (l *Lake) ReadFile(ctx context.Context, url string) ([]byte, error) {
	object, err := l.rig.Servers.S3Client().GetObject(ctx, &s3.GetObjectInput{Bucket: &l.bucket, Key: new(strings.TrimPrefix(url, "s3://"+l.bucket+"/"))})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", url, err)
	}
	defer object.Body.Close()
	return io.ReadAll(object.Body)
}

// Scan visits some columns of the orders' changelog, in commit order, as `sidereal lake scan` prints them.
func (l *Lake) Scan(ctx context.Context, columns []string, visit func(Row)) error {
	flags := []string{"--output", "jsonl", "--columns", strings.Join(columns, ",")}
	return l.Read(ctx, Table+"_changelog", flags, func(lines io.Reader) error { return decodeRows(lines, visit) })
}

// Read hands over what `sidereal lake scan` prints of a table. If the command fails, so does the reading.
func (l *Lake) Read(ctx context.Context, table string, flags []string, read func(io.Reader) error) error {
	cmd := l.rig.Command(ctx, l.rig.Binary(),
		append([]string{"lake", "scan", "--url", l.URL(), "--s3-endpoint", l.rig.Servers.S3Endpoint, Database + "." + table}, flags...)...)
	reader, writer := io.Pipe()
	cmd.Stdout = writer
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		writer.CloseWithError(Run(cmd))
	}()
	err := read(reader)
	if err == nil {
		_, err = io.Copy(io.Discard, reader)
	}
	reader.Close()
	<-ended
	return err
}

func decodeRows(lines io.Reader, visit func(Row)) error {
	decoder := json.NewDecoder(lines)
	decoder.UseNumber()
	for {
		var object map[string]any
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("scan the lake: %w", err)
		}
		row := make(Row, len(object))
		for column, value := range object {
			if value != nil {
				row[column] = fmt.Sprint(value)
			}
		}
		visit(row)
	}
}

// Delete removes the lake's files, and the bucket unless it is the user's.
func (l *Lake) Delete() error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	client := l.rig.Servers.S3Client()
	var keys []*string
	for pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: &l.bucket, Prefix: &l.prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, object := range page.Contents {
			keys = append(keys, object.Key)
		}
	}
	// A folder that Hadoop has marked can go only after its files.
	for _, key := range slices.Backward(keys) {
		if _, err := client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &l.bucket, Key: key}); err != nil {
			return err
		}
	}
	if l.rig.ownBucket != "" {
		return nil
	}
	_, err := client.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: &l.bucket})
	return err
}
