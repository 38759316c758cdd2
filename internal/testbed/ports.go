package testbed

import (
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
)

// Spare ports have five digits, which the fault proxy relies on, and lie below
// the range that systems hand to outgoing connections, which could take one
// between its choice and its use.
const firstSparePort, sparePortCount = 20000, 12000

// FreePorts returns one unused five-digit loopback port for each of usual: that
// same port if it is free and this is the default run folder, else a random one.
func FreePorts(usual ...int) ([]int, error) {
	run, err := openRunFolder()
	if err != nil {
		return nil, err
	}
	return run.freePorts(usual...)
}

func (r runFolder) freePorts(usual ...int) ([]int, error) {
	var ports []int
	for _, port := range usual {
		if !r.usualPorts {
			port = sparePort()
		}
		for tries := 0; slices.Contains(ports, port) || !portIsFree(port); tries++ {
			if tries == 100 {
				return nil, errors.New("cannot listen on any port of 127.0.0.1")
			}
			port = sparePort()
		}
		ports = append(ports, port)
	}
	return ports, nil
}

func sparePort() int { return firstSparePort + rand.IntN(sparePortCount) }

func portIsFree(port int) bool {
	listener, err := net.Listen("tcp", loopback(port))
	return err == nil && listener.Close() == nil
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
