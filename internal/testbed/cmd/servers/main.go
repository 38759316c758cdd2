// Command servers starts and stops the test servers: `servers up`, `servers down`.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"sidereal/internal/testbed"
)

func main() {
	commands := map[string]func(context.Context) error{"up": up, "down": down, standInCommand: serveStandIn}
	if len(os.Args) != 2 || commands[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: servers up|down")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := commands[os.Args[1]](ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "servers:", err)
		os.Exit(1)
	}
}

func up(ctx context.Context) error {
	servers, err := testbed.Acquire(ctx, os.Stderr)
	if err != nil {
		return err
	}
	defer servers.Release()
	starRocks, err := startStandIn(ctx, servers)
	if err != nil {
		return err
	}
	if err := servers.Pin(); err != nil {
		return err
	}
	fmt.Printf("Pulsar     url %s, admin_url %s\n", servers.PulsarURL, servers.AdminURL)
	fmt.Printf("S3         endpoint %s, region %s, access_key %s, secret_key %s\n",
		servers.S3Endpoint, servers.S3Region, servers.S3AccessKey, servers.S3SecretKey)
	fmt.Printf("StarRocks  load_url %s, query_url %s, user root, no password\n", starRocks.LoadURLs[0], starRocks.QueryAddr)
	fmt.Println("           This is a stand-in that speaks StarRocks' protocols, not a StarRocks server.")
	fmt.Println("They run until `make down`, and tests use this Pulsar and this S3 server.")
	return nil
}

func down(ctx context.Context) error {
	if err := testbed.Down(ctx, os.Stderr); err != nil {
		return err
	}
	fmt.Println("The servers are stopped and their data is removed.")
	return nil
}
