// Package chaos runs the real binary, as owners and standbys, through seeded faults of itself and of every
// server, and holds each commit of both sinks to a model. It imports nothing of the product.
//
// model.go says what is published, and oracle.go and lake.go judge what is committed. The tests do the rest:
// faults_test.go has the kinds of fault, and run_test.go deals them out. docs/testing.md says how to run them.
package chaos
