// Package sqlfiles runs the statements of job files in real Flink and in sidereal, from files into local Iceberg tables.
package sqlfiles
