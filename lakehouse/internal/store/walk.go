package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Object is a stored object.
type Object struct {
	Key   string
	Bytes int64
	// Written is by the store's clock.
	Written time.Time
}

func (d directory) Walk(ctx context.Context, folder string, visit func(Object) bool) error {
	_, err := d.walk(ctx, folder, visit)
	return err
}

// walk follows no symbolic link below the folder.
func (d directory) walk(ctx context.Context, folder string, visit func(Object) bool) (more bool, err error) {
	entries, err := os.ReadDir(d.path(folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, markFileError(err)
	}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		key := folder + "/" + entry.Name()
		if entry.IsDir() {
			if more, err := d.walk(ctx, key, visit); !more {
				return false, err
			}
		} else if info, err := entry.Info(); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return false, markFileError(err)
		} else if info.Mode().IsRegular() && !visit(Object{key, info.Size(), info.ModTime()}) {
			return false, nil
		}
	}
	return true, nil
}

func (b *bucket) Walk(ctx context.Context, folder string, visit func(Object) bool) error {
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: new(b.prefix + folder + "/")})
	for pages.HasMorePages() {
		var page *s3.ListObjectsV2Output
		if err := b.request(ctx, "listing", folder, func(ctx context.Context) (err error) {
			page, err = pages.NextPage(ctx)
			return err
		}); err != nil {
			return err
		}
		for _, object := range page.Contents {
			key := strings.TrimPrefix(aws.ToString(object.Key), b.prefix)
			// An object without a time would look as old as can be.
			if !strings.HasSuffix(key, "/") && object.LastModified != nil && !visit(Object{key, aws.ToInt64(object.Size), *object.LastModified}) {
				return nil
			}
		}
	}
	return nil
}
