// Package flinkjobs holds the tests in which Flink runs whole streaming jobs beside sidereal. Those that need Flink
// have the build tag interop, and share one Flink and one broker.
package flinkjobs
