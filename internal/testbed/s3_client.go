package testbed

import (
	"context"
	"fmt"
	"os"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// S3Client returns a client of the S3 server, with options applied last.
func (s *Servers) S3Client(options ...func(*s3.Options)) *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: new(s.S3Endpoint),
		Region:       s.S3Region,
		UsePathStyle: true,
		Credentials:  credentials.NewStaticCredentialsProvider(s.S3AccessKey, s.S3SecretKey, ""),
	}, options...)
}

// NewBucket creates an empty bucket and returns its name.
func (s *Servers) NewBucket(ctx context.Context) (string, error) {
	bucket := uniqueName()
	if _, err := s.S3Client().CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &bucket}); err != nil {
		return "", fmt.Errorf("create bucket %s: %w", bucket, err)
	}
	return bucket, nil
}

// Env returns settings, as NAME=value, under which an AWS SDK uses the test
// keys and consults neither the user's files nor an instance metadata service.
// Append them to a child's environment.
func (s *Servers) Env() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + s.S3AccessKey,
		"AWS_SECRET_ACCESS_KEY=" + s.S3SecretKey,
		"AWS_SESSION_TOKEN=",
		"AWS_REGION=" + s.S3Region,
		"AWS_DEFAULT_REGION=" + s.S3Region,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}
