// Package written compares what sidereal writes to Pulsar, and prints, with what real Flink does for the same job file.
//
// Flink's output is in testdata/flink.json, which `make test` replays. To record it anew:
//
//	go test -tags interop ./internal/interop/written -run TestFlink -record
package written
