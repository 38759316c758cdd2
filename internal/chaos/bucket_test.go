package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	iceio "github.com/apache/iceberg-go/io"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// bucket is the lake's store, past the wires. It is also iceberg-go's file system.
type bucket struct {
	ctx    context.Context
	client *s3.Client
	name   string
}

func (b *bucket) location(key string) string { return "s3://" + b.name + "/" + key }

func (b *bucket) key(location string) *string {
	return new(strings.TrimPrefix(location, b.location("")))
}

// get fails with fs.ErrNotExist for a missing object.
func (b *bucket) get(location string) ([]byte, error) {
	object, err := b.client.GetObject(b.ctx, &s3.GetObjectInput{Bucket: &b.name, Key: b.key(location)})
	if errors.As(err, new(*types.NoSuchKey)) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	defer object.Body.Close()
	return io.ReadAll(object.Body)
}

func (b *bucket) has(location string) (bool, error) {
	_, err := b.client.HeadObject(b.ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: b.key(location)})
	if errors.As(err, new(*types.NotFound)) {
		return false, nil
	}
	return err == nil, err
}

func (b *bucket) put(location string, content []byte) error {
	_, err := b.client.PutObject(b.ctx, &s3.PutObjectInput{Bucket: &b.name, Key: b.key(location), Body: bytes.NewReader(content)})
	return err
}

func (b *bucket) Open(location string) (iceio.File, error) {
	content, err := b.get(location)
	return object{bytes.NewReader(content)}, err
}

func (b *bucket) Remove(string) error { return errors.ErrUnsupported }

type object struct{ *bytes.Reader }

func (object) Close() error               { return nil }
func (object) Stat() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }
