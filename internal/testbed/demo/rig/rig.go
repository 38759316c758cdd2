// Package rig is what the demo and the benchmark have in common: it runs the real binary on a shop's
// changelog, and reads back what reached the sinks. It sees the product only from outside.
package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sidereal/internal/testbed"
)

// Rig holds a lease on the servers and a temporary folder.
type Rig struct {
	Servers *testbed.Servers
	Folder  string
	// leased is nil if every server is the user's.
	leased    *testbed.Servers
	ownBucket string
}

// Own names servers of the user's, which replace those of the testbed.
type Own struct {
	// PulsarURL and AdminURL are of a cluster that has the tenant public, and asks for no credentials.
	PulsarURL, AdminURL string
	// The other settings of S3 count only with a Bucket, which must exist.
	Bucket, S3Endpoint, S3Region, S3AccessKey, S3SecretKey string
}

// Open starts the servers if need be, and tells progress of anything slow. The caller must Close the rig.
func Open(ctx context.Context, progress io.Writer) (*Rig, error) {
	return OpenWith(ctx, progress, Own{})
}

// OpenWith is Open with servers of the user's.
func OpenWith(ctx context.Context, progress io.Writer, own Own) (r *Rig, err error) {
	r = &Rig{Servers: &testbed.Servers{}, ownBucket: own.Bucket}
	if own.PulsarURL == "" || own.Bucket == "" {
		if r.leased, err = testbed.Acquire(ctx, progress); err != nil {
			return nil, err
		}
		*r.Servers = *r.leased
	}
	s := r.Servers
	if own.PulsarURL != "" {
		s.PulsarURL, s.AdminURL = own.PulsarURL, strings.TrimSuffix(own.AdminURL, "/")
	}
	if own.Bucket != "" {
		s.S3Endpoint, s.S3Region, s.S3AccessKey, s.S3SecretKey = own.S3Endpoint, own.S3Region, own.S3AccessKey, own.S3SecretKey
	}
	if r.Folder, err = os.MkdirTemp("", "sidereal-rig-"); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// UniqueName is valid for a namespace, a prefix in a bucket, and a database.
func UniqueName() string { return "bench" + strings.ToLower(rand.Text()[:10]) }

// Close removes the folder and gives up the lease.
func (r *Rig) Close() error {
	if r.leased != nil {
		r.leased.Release()
	}
	return os.RemoveAll(r.Folder)
}

// Binary is where Build puts sidereal.
func (r *Rig) Binary() string { return filepath.Join(r.Folder, "sidereal") }

// Build builds sidereal. It lets the go command end by itself, since killing it would orphan its compilers.
func (r *Rig) Build(ctx context.Context) error {
	return errors.Join(testbed.BuildBinary(context.WithoutCancel(ctx), r.Binary()), ctx.Err())
}

// Adopt takes a sidereal that is built already, in place of Build.
func (r *Rig) Adopt(program string) error {
	path, err := filepath.Abs(program)
	if err != nil {
		return err
	}
	return os.Symlink(path, r.Binary())
}

// Command prepares a child that has the test servers' keys, and none of the user's settings of Go's runtime.
func (r *Rig) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	inherited := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return slices.Contains([]string{"GOGC", "GOMEMLIMIT", "GOMAXPROCS", "GODEBUG"}, name)
	})
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(inherited, r.Servers.Env()...)
	return cmd
}

// Run runs a command to its end. An error quotes its standard error.
func Run(cmd *exec.Cmd) error {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return nil
}

// Main runs a program's body, and exits 1 if it fails or 130 if it was interrupted. Signals only end the
// body's context, and a closed standard output does nothing, so that the body always gets to clean up.
func Main(name string, body func(context.Context) error) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := withOwnBuildFolder(ctx, body)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case err == nil:
	case interrupted:
		fmt.Fprintf(os.Stderr, "\n%s: interrupted\n", name)
		os.Exit(130)
	default:
		fmt.Fprintf(os.Stderr, "\n%s: %v\n", name, err)
		os.Exit(1)
	}
}

// withOwnBuildFolder removes the go command's work files, which it leaves behind on Ctrl-C.
func withOwnBuildFolder(ctx context.Context, body func(context.Context) error) error {
	folder, err := os.MkdirTemp(os.Getenv("GOTMPDIR"), "sidereal-build-")
	if err != nil {
		return err
	}
	if err = os.Setenv("GOTMPDIR", folder); err == nil {
		err = body(ctx)
	}
	return errors.Join(err, os.RemoveAll(folder))
}
