// Package cdc is the change model that every part of sidereal shares: column types, tables,
// messages, batches of changes, and the contracts of sources, decoders and sinks.
// Each wire format has a subpackage.
package cdc
