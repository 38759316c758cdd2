package testbed

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	versitygwVersion = "v1.8.0"
	usualS3Port      = 17070
	s3HealthPath     = "/_health"
)

// installS3 returns the path of the versitygw program.
func installS3(ctx context.Context, progress io.Writer) (string, error) {
	folder, err := install(ctx, progress, "versitygw-"+versitygwVersion, func(folder string) error {
		cmd := exec.CommandContext(ctx, "go", "install", "github.com/versity/versitygw/cmd/versitygw@"+versitygwVersion)
		cmd.Dir = folder
		cmd.Env = append(os.Environ(), "GOBIN="+folder, "CGO_ENABLED=0")
		return runQuietly(cmd)
	})
	return filepath.Join(folder, "versitygw"), err
}

// startS3 starts the S3 server and fills in its address and keys.
func (r runFolder) startS3(ctx context.Context, program string, servers *Servers) error {
	ports, err := r.freePorts(usualS3Port)
	if err != nil {
		return err
	}
	servers.S3Endpoint = "http://" + loopback(ports[0])
	servers.S3AccessKey, servers.S3SecretKey, servers.S3Region = "sidereal", "sidereal-secret", "us-east-1"

	buckets := r.data(s3Name)
	if err := os.MkdirAll(buckets, 0o755); err != nil {
		return err
	}
	cmd := exec.Command(program, "--access", servers.S3AccessKey, "--secret", servers.S3SecretKey,
		"--region", servers.S3Region, "--port", loopback(ports[0]), "--health", s3HealthPath,
		"--keep-alive", "--quiet", "posix", buckets)
	cmd.Dir = r.path
	// versitygw takes further listeners and back ends from these variables.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "VGW_") })
	gateway := r.process(s3Name)
	if err := gateway.start(cmd); err != nil {
		return err
	}
	return gateway.awaitReady(ctx, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, servers.S3Endpoint+s3HealthPath, nil)
		if err != nil {
			return err
		}
		_, err = send(request)
		return err
	})
}
