package main

import (
	"errors"
	"os"
	"runtime/pprof"

	"sidereal/internal/fault"
)

// profiled runs work, and unless the path is empty, writes a CPU profile of it there.
func profiled(path string, work func() error) error {
	if path == "" {
		return work()
	}
	file, err := os.Create(path)
	if err != nil {
		return fault.Setupf("--cpu-profile: %w", err)
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = work()
		pprof.StopCPUProfile()
	}
	if closeErr := file.Close(); closeErr != nil {
		return errors.Join(err, closeErr)
	}
	return err
}
