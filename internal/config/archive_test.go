package config

import (
	"strings"
	"testing"
)

func TestAnArchiveRefusesWhatCouldChangeOrDropAMessage(t *testing.T) {
	const (
		pulsar  = "pulsar: {url: 'pulsar://localhost:6650', admin_url: 'http://localhost:8080', topics: [t]}"
		archive = "source: {format: archive, " + pulsar + "}\ntables: [{match: t, name: u}]\nsinks: {lake: {url: lake, database: db}}\n"
	)
	if !load(t, archive).Pulsar.Verbatim || load(t, sample).Pulsar.Verbatim {
		t.Error("only an archive reads verbatim")
	}
	for _, c := range [][3]string{
		{pulsar, "file: {paths: [a.yaml]}", "not for files"},
		{"format: archive", "format: archive, schema_registry: {url: 'http://localhost:8081'}", "decodes nothing"},
		{"name: u", "primary_key: [key]", "The keys here are match, name, skip"},
		{"sinks: {", "sinks: {starrocks: {load_url: ['http://localhost:8030'], query_url: 'localhost:9030', database: db}, ", "only for the lake"},
		{"tables:", "on_error: dead-letter\ntables:", "has no bad messages"},
	} {
		if _, err := Load(write(t, t.TempDir(), "a.yaml", strings.Replace(archive, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %q", c[1], err, c[2])
		}
	}
}
