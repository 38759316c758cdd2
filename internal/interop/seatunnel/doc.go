// Package seatunnel asks SeaTunnel's own classes for their answers to the cases under internal/seatunnel. Its tests have the
// build tag interop. With -record, they write the answers down.
package seatunnel
