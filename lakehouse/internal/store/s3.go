package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"sidereal/internal/fault"
	"sidereal/internal/pulse"
	"sidereal/internal/tlsclient"
)

const (
	// The SDK's retries only bridge a dropped connection. Waiting out an outage is the caller's job.
	attemptsPerRequest = 3
	longestBackoff     = 100 * time.Millisecond
	// requestTimeout ends a request that hangs. It lets 32 MiB through at about 2 Mbit/s.
	requestTimeout = 2 * time.Minute
	defaultRegion  = "us-east-1"
	// idleConnections lets a sink's concurrent commits keep their connections. The SDK would keep 10.
	idleConnections = 64
)

// S3Config says how to reach S3. Empty fields fall back to the AWS SDK's environment.
type S3Config struct {
	Endpoint, Region, AccessKey, SecretKey string
	SessionToken, Profile                  string
	TLS                                    tlsclient.Settings
	PathStyle                              *bool
}

type bucket struct {
	client      *s3.Client
	credentials *markedCredentials
	name        string
	// prefix is empty or ends in a slash.
	prefix string
	// hasServed is set once a request has succeeded.
	hasServed atomic.Bool
}

// NewS3 returns the store under a prefix of a bucket. It sends no request.
func NewS3(ctx context.Context, name, prefix string, settings S3Config) (Store, error) {
	account, err := NewAWS(ctx, settings)
	if err != nil {
		return nil, err
	}
	shared := account.Config
	shared.HTTPClient = NewHTTPClient(account, tlsclient.HTTPPeer(settings.TLS, "sinks.lake.s3.tls", "s3.endpoint"))
	client := s3.NewFromConfig(shared, settings.apply)
	if endpoint := client.Options().BaseEndpoint; endpoint != nil {
		if u, err := url.Parse(*endpoint); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
			return nil, fault.Setupf("S3 endpoint %q is not a URL; write it as http://host:port or https://host", *endpoint)
		}
	}
	if prefix != "" {
		prefix += "/"
	}
	return &bucket{client: client, credentials: account.keys, name: name, prefix: prefix}, nil
}

func (c S3Config) apply(o *s3.Options) {
	if c.Endpoint != "" {
		o.BaseEndpoint = &c.Endpoint
	}
	o.UsePathStyle = o.BaseEndpoint != nil
	if c.PathStyle != nil {
		o.UsePathStyle = *c.PathStyle
	}
	o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
		r.MaxAttempts, r.MaxBackoff, r.RateLimiter = attemptsPerRequest, longestBackoff, ratelimit.None
	})
	// Many S3-compatible servers refuse the SDK's optional checksums. The signature or TLS covers the body.
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
}

func (b *bucket) Close() { b.client.Options().HTTPClient.(HTTPClient).Close() }

func (b *bucket) URL(key string) string {
	return strings.TrimSuffix("s3://"+b.name+"/"+b.prefix+key, "/")
}

// request runs one S3 call under the timeout, and marks its error.
func (b *bucket) request(ctx context.Context, action, key string, call func(context.Context) error) error {
	defer pulse.Wait(ctx)()
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := call(limited)
	if err == nil {
		b.hasServed.Store(true)
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return b.markError(action, key, err)
}

func (b *bucket) Get(ctx context.Context, key string) ([]byte, error) { return b.get(ctx, key, nil) }

func (b *bucket) GetRange(ctx context.Context, key string, offset int64, length int) ([]byte, error) {
	span := "bytes=" + strconv.FormatInt(offset, 10) + "-" + strconv.FormatInt(offset+int64(length)-1, 10)
	data, err := b.get(ctx, key, &span)
	if errors.Is(err, errPastEnd) {
		return nil, nil
	}
	return data, err
}

func (b *bucket) get(ctx context.Context, key string, span *string) ([]byte, error) {
	var data bytes.Buffer
	err := b.request(ctx, "reading", key, func(ctx context.Context) error {
		reply, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: new(b.prefix + key), Range: span})
		if err != nil {
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		data.Grow(int(max(aws.ToInt64(reply.ContentLength), 0)) + bytes.MinRead)
		_, err = io.Copy(&data, reply.Body)
		return err
	})
	return data.Bytes(), err
}

func (b *bucket) Put(ctx context.Context, key string, data []byte) error {
	return b.put(ctx, key, data, nil)
}

func (b *bucket) Create(ctx context.Context, key string, data []byte) error {
	refusal := b.put(ctx, key, data, new("*"))
	if !errors.Is(refusal, fs.ErrExist) {
		return refusal
	}
	// A request that the SDK sent again is refused because of its own first attempt.
	stored, err := b.Get(ctx, key)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && !bytes.Equal(stored, data):
		return refusal
	default:
		return err
	}
}

func (b *bucket) put(ctx context.Context, key string, data []byte, ifNoneMatch *string) error {
	return b.request(ctx, "writing", key, func(ctx context.Context) error {
		_, err := b.client.PutObject(ctx, &s3.PutObjectInput{
			Bucket: &b.name, Key: new(b.prefix + key), Body: bytes.NewReader(data), IfNoneMatch: ifNoneMatch,
		})
		return err
	})
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	return b.request(ctx, "deleting", key, func(ctx context.Context) error {
		_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: new(b.prefix + key)})
		return err
	})
}

func (b *bucket) List(ctx context.Context, folder, prefix string) ([]string, error) {
	parent := b.prefix
	if folder != "" {
		parent += folder + "/"
	}
	var names []string
	add := func(key *string) {
		// Some tools store an empty object under the folder's own name.
		if name := strings.TrimPrefix(aws.ToString(key), parent); name != "" {
			names = append(names, name)
		}
	}
	pages := s3.NewListObjectsV2Paginator(b.client,
		&s3.ListObjectsV2Input{Bucket: &b.name, Prefix: new(parent + prefix), Delimiter: new("/")})
	for pages.HasMorePages() {
		err := b.request(ctx, "listing", folder, func(ctx context.Context) error {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return err
			}
			for _, object := range page.Contents {
				add(object.Key)
			}
			for _, child := range page.CommonPrefixes {
				add(child.Prefix)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(names)
	return names, nil
}
