// Package e2e tests the sidereal binary against real Pulsar and S3 servers and the StarRocks stand-in.
// The tag chaos adds the long crash tests.
package e2e
