// Package interop tests that other Iceberg implementations read what the lake sink writes, and may maintain it.
// The tests have the build tag interop, because they install the engines; run them with make interop.
package interop
