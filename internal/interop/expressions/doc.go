// Package expressions asks real Flink for its answers to the cases in internal/expr/testdata. Its tests have the
// build tag interop. With -record, they write down the answers that are missing.
package expressions
