package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"

	"sidereal/internal/testbed"
	"sidereal/internal/testbed/standin"
)

// standInCommand is how `up` runs this program again, to outlive it.
const standInCommand = "starrocks-stand-in"

const usualHTTPPort, usualQueryPort, usualBEPort = 18030, 19030, 18040

type standInAddresses struct {
	LoadURLs  []string
	QueryAddr string
}

// startStandIn starts the stand-in beside the servers, unless it runs already.
func startStandIn(ctx context.Context, servers *testbed.Servers) (addresses standInAddresses, err error) {
	self, err := os.Executable()
	if err != nil {
		return addresses, err
	}
	line, err := servers.StartCompanion(ctx, standInCommand, exec.Command(self, standInCommand))
	if err != nil {
		return addresses, err
	}
	if json.Unmarshal([]byte(line), &addresses) != nil {
		return addresses, fmt.Errorf("the StarRocks stand-in did not start: %s", line)
	}
	return addresses, nil
}

// serveStandIn prints the stand-in's addresses as a line of JSON, and serves
// until ctx ends.
func serveStandIn(ctx context.Context) error {
	ports, err := testbed.FreePorts(usualHTTPPort, usualQueryPort, usualBEPort)
	if err != nil {
		return err
	}
	server, err := standin.Start(standin.Options{FEs: 1, HTTPPort: ports[0], QueryPort: ports[1], BEPort: ports[2]})
	if err != nil {
		return err
	}
	defer server.Close()
	if err := json.NewEncoder(os.Stdout).Encode(standInAddresses{server.LoadURLs(), server.QueryAddr()}); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
