// Package flinksources holds the tests that read the same inputs by the same job files in Flink and in sidereal.
//
// A scenario is testdata/NAME.scenario. With the tag interop, Flink runs it, and must print what NAME.flink has recorded;
// the flag -record writes that file, and NAME.written. Without the tag, sidereal must print the same, but for the lines
// of NAME.differences.
package flinksources
