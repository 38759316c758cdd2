// Package interop tests that other Iceberg implementations read what the lake sink writes.
// The tests have the build tag interop, because they install Python packages; run them with make interop.
package interop
