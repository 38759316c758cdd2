package main

import (
	"net"

	"github.com/spf13/pflag"

	"sidereal/internal/fault"
)

// addBackendsFlag is for the commands that scan a sink's tables, whose config does not say where the BEs are.
func addBackendsFlag(flags *pflag.FlagSet, backends *map[string]string) {
	flags.StringToStringVar(backends, "backends", nil, "where the BEs' Thrift ports are reached, if not as the FE says, as `GIVEN=REACHED`,... of host:port")
}

func checkBackends(backends map[string]string) error {
	for given, reached := range backends {
		_, _, givenErr := net.SplitHostPort(given)
		if _, _, err := net.SplitHostPort(reached); err != nil || givenErr != nil {
			return fault.Setupf("--backends has %s=%s; give each as host:port, as in be-0:9060=10.0.0.5:9060", given, reached)
		}
	}
	return nil
}
