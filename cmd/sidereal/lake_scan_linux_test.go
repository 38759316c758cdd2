package main

import (
	"os"
	"testing"

	"sidereal/internal/interop/laketest"
	"sidereal/lakehouse"
)

func TestBinaryOutputRefusesOnlyATerminal(t *testing.T) {
	config := lakehouse.Config{URL: t.TempDir()}
	offloadSpecimens(t, config, []string{`{"id":1}`})
	for format := range binaryPrinters {
		scanTo := func(device string) error {
			out, err := os.OpenFile(device, os.O_RDWR, 0)
			laketest.Must(t, err)
			defer func() { _ = out.Close() }()
			command := newLakeScanCommand()
			command.SilenceUsage, command.SilenceErrors = true, true
			command.SetArgs([]string{"--url", config.URL, "--output", format, "shop.specimen_changelog"})
			command.SetOut(out)
			return command.ExecuteContext(t.Context())
		}
		// Opening this device makes a new terminal.
		laketest.WantSetup(t, scanTo("/dev/ptmx"), "not written to a terminal", "--file")
		laketest.Must(t, scanTo(os.DevNull))
	}
}
