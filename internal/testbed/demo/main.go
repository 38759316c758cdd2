// Command demo loads a shop's changing orders from Pulsar into StarRocks and a lake with the real binary, kills
// it on the way, and compares both sinks with the source. It exits 1 on any difference.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/shop"
	"sidereal/internal/testbed/standin"
)

const (
	lakeInterval = time.Second
	// catchUpPatience is far more than catching up takes, even on a busy machine.
	catchUpPatience = 2 * time.Minute
)

// traffic is how much the shop publishes, and how fast.
type traffic struct{ events, perSecond int }

func main() {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "demo takes no arguments")
		os.Exit(2)
	}
	rig.Main("demo", func(ctx context.Context) error {
		return run(ctx, os.Stdout, traffic{events: 30_000, perSecond: 2000})
	})
}

type demo struct {
	*narrator
	traffic
	rig      *rig.Rig
	pipeline rig.Pipeline
	config   string
	source   *source
}

// run sets the demo up, plays it, and removes all that it made.
func run(ctx context.Context, out io.Writer, amount traffic) (err error) {
	d := &demo{narrator: &narrator{out: out}, traffic: amount, source: newSource(shop.New(1))}
	d.pipeline = rig.Pipeline{Name: "demo", LakeInterval: lakeInterval}

	d.step("Start Pulsar, an S3 server and a stand-in for StarRocks")
	if d.rig, err = rig.Open(ctx, out); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.rig.Close()) }()
	if d.pipeline.Topic, err = d.rig.NewTopic(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.pipeline.Topic.Delete()) }()
	if d.pipeline.Lake, err = d.rig.NewLake(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.pipeline.Lake.Delete()) }()
	if d.pipeline.StarRocks, err = standin.Start(standin.Options{}); err != nil {
		return err
	}
	defer d.pipeline.StarRocks.Close()
	d.say("Pulsar     %s, %d partitions of %s", d.rig.Servers.PulsarURL, rig.Partitions, d.pipeline.Topic.Name)
	d.say("S3         %s, %s", d.rig.Servers.S3Endpoint, d.pipeline.Lake.URL())
	d.say("StarRocks  %s, MySQL on %s", d.pipeline.StarRocks.LoadURLs()[0], d.pipeline.StarRocks.QueryAddr())
	d.say("Pulsar and S3 are real servers, which stop by themselves soon after their last user.")
	d.say("This StarRocks is a stand-in: it speaks Stream Load and MySQL, but is not a StarRocks server.")

	d.step("Build sidereal")
	if err := d.rig.Build(ctx); err != nil {
		return err
	}
	if d.config, err = d.rig.WriteConfig(d.pipeline); err != nil {
		return err
	}
	for _, act := range []func(context.Context) error{d.loadUntilKilled, d.loadTheRest, d.showSegments, d.compareSinks} {
		if err := act(ctx); err != nil {
			return err
		}
	}
	return nil
}

// loadUntilKilled lets both sinks commit before the kill, so that the restart has something that it could repeat.
func (d *demo) loadUntilKilled(ctx context.Context) error {
	d.step("Run sidereal while the shop publishes %d changes to its orders", d.events)
	running, err := startDaemon(ctx, d.rig, d.config)
	if err != nil {
		return err
	}
	defer running.kill()
	if err := running.during(func(ctx context.Context) error { return d.loadUpTo(ctx, d.events/3) }); err != nil {
		return err
	}

	d.step("Kill it with SIGKILL in mid-stream")
	if err := running.during(func(ctx context.Context) error { return d.publishUpTo(ctx, d.events/2) }); err != nil {
		return err
	}
	running.kill()
	d.say("Killed. The shop goes on without it.")
	return d.publishUpTo(ctx, d.events*2/3)
}

func (d *demo) loadTheRest(ctx context.Context) error {
	d.step("Start it again")
	running, err := startDaemon(ctx, d.rig, d.config)
	if err != nil {
		return err
	}
	defer running.kill()
	if err := running.during(func(ctx context.Context) error { return d.loadUpTo(ctx, d.events) }); err != nil {
		return err
	}

	d.step("Stop it with SIGTERM")
	if err := running.terminate(); err != nil {
		return err
	}
	d.say("It exited with status 0.")
	return nil
}

// publishUpTo publishes at the shop's pace until total events have been published.
func (d *demo) publishUpTo(ctx context.Context, total int) error {
	due := time.Now()
	err := d.pipeline.Topic.Publish(ctx, total-d.source.events, func() shop.Event {
		due = due.Add(time.Second / time.Duration(d.perSecond))
		time.Sleep(time.Until(due))
		return d.source.next()
	})
	if err == nil {
		d.say("%6d published, %6d rows loaded into StarRocks", total, d.pipeline.StarRocks.LoadedRows(rig.Database, rig.Table))
	}
	return err
}

// loadUpTo is publishUpTo, and then waits until both sinks have acknowledged everything.
func (d *demo) loadUpTo(ctx context.Context, total int) error {
	if err := d.publishUpTo(ctx, total); err != nil {
		return err
	}
	for _, subscription := range []string{d.pipeline.StarRocksSubscription(), d.pipeline.LakeSubscription()} {
		if err := d.pipeline.Topic.AwaitAcknowledged(ctx, subscription, catchUpPatience); err != nil {
			return err
		}
	}
	d.say("Both sinks have caught up.")
	return nil
}
