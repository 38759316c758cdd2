package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
)

// MessageIndex has the settings with which a broker numbers the messages of each partition.
var MessageIndex = []string{
	"brokerEntryMetadataInterceptors=org.apache.pulsar.common.intercept.AppendIndexMetadataInterceptor",
	"exposingBrokerEntryMetadataToClientEnabled=true",
}

// Broker is a Pulsar broker of one test's own. Its Servers have its addresses, and the shared S3 server's.
type Broker struct {
	*Servers
	process      process
	jars, folder string
	bookiePort   int
	longLived    bool
}

// OwnBroker starts a broker for a test that restarts it or needs other settings, given as name=value.
// It ends with the test or, should the test binary die, with the shared servers.
func OwnBroker(t testing.TB, settings ...string) *Broker {
	t.Helper()
	b := newBroker(t, 0, func([]int) []string { return settings })
	b.start(t)
	return b
}

// StartBroker is OwnBroker for a benchmark, which must Remove the broker. It runs with the optimising compiler.
func (s *Servers) StartBroker(ctx context.Context, settings ...string) (*Broker, error) {
	b := s.nameBroker()
	b.longLived = true
	err := b.setUp(ctx, 0, func([]int) []string { return settings })
	if err == nil {
		err = b.Restart(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start a broker: %w", err), b.Remove())
	}
	return b, nil
}

// Remove kills the broker, and removes its data and its log.
func (b *Broker) Remove() error {
	defer os.Remove(b.process.log())
	return b.end()
}

func (b *Broker) end() error {
	err := b.process.kill()
	_, _ = os.RemoveAll(b.folder), os.Remove(b.process.record())
	return err
}

// newBroker sets a broker up for a test.
func newBroker(t testing.TB, morePorts int, settings func(ports []int) []string) *Broker {
	t.Helper()
	b := Shared(t).nameBroker()
	t.Cleanup(func() {
		if err := b.end(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Logf("the broker's log is %s", b.process.log())
		} else {
			_ = os.Remove(b.process.log())
		}
	})
	if err := b.setUp(t.Context(), morePorts, settings); err != nil {
		t.Fatalf("start a broker: %v", err)
	}
	return b
}

func (s *Servers) nameBroker() *Broker {
	name := pulsarName + "-" + uniqueName()
	return &Broker{Servers: new(*s), process: s.run.process(name), folder: s.run.data(name)}
}

// setUp gives settings as many more free ports as it asks for.
func (b *Broker) setUp(ctx context.Context, morePorts int, settings func(ports []int) []string) error {
	wanted := make([]int, 3+morePorts)
	for i := range wanted {
		wanted[i] = sparePort()
	}
	ports, err := b.run.freePorts(wanted...)
	if err != nil {
		return err
	}
	b.PulsarURL, b.AdminURL, b.bookiePort = "pulsar://"+loopback(ports[0]), "http://"+loopback(ports[1]), ports[2]
	if b.jars, err = installPulsar(ctx, os.Stderr); err != nil {
		return err
	}
	return configureBroker(b.folder, ports[0], ports[1], append([]string{"allowEphemeralPorts=true"}, settings(ports[3:])...)...)
}

func (b *Broker) start(t testing.TB) {
	t.Helper()
	if err := b.Restart(t.Context()); err != nil {
		t.Fatalf("start a broker: %v", err)
	}
}

// Restart kills the broker with SIGKILL, and starts it again on its data and its ports.
func (b *Broker) Restart(ctx context.Context) error {
	if err := b.process.kill(); err != nil {
		return err
	}
	cmd := brokerCommand(b.jars, b.folder)
	// The optimising compiler would take more time than it saves a broker that lives for a minute or two.
	if !b.longLived {
		cmd.Args = slices.Insert(cmd.Args, 1, "-XX:TieredStopAtLevel=1")
	}
	// The bookie must find its port free again, so it cannot take one that outgoing connections are given.
	cmd.Args = append(cmd.Args, "--bookkeeper-port", strconv.Itoa(b.bookiePort))
	if err := b.process.start(cmd); err != nil {
		return err
	}
	return b.process.awaitReady(ctx, b.probeBroker)
}
