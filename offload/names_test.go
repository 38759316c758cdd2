package offload_test

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/internal/fault"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/testbed/oddnames"
	"sidereal/lakehouse"
)

func TestAnyNameIsStoredAsItIsOrRefused(t *testing.T) {
	const tables = 80
	laketest.OnEachStore(t, func(t *testing.T, config lakehouse.Config) {
		warehouse := laketest.Open(t, config)
		sink := changelogSink(t, warehouse)
		random, seen, loaded := rand.New(rand.NewPCG(7, 8)), map[string]bool{}, 0
		var created []string
		for len(seen) < tables {
			odd := oddnames.Random(random)
			if seen[odd.Name] {
				continue
			}
			seen[odd.Name] = true
			name := odd.Name + "_changelog"
			err := odd.Load(func(changes *cdc.Changes) error {
				err := laketest.Prepare(t, sink, changes)
				if err == nil {
					created = append(created, name)
				}
				return err
			})
			if err != nil {
				if !errors.As(err, new(*cdc.MessageError)) && (!fault.IsSetup(err) || !strings.Contains(err.Error(), "cannot name")) {
					t.Errorf("%.40q gave %.400q, want a refusal of the name", odd, err)
				}
				continue
			}
			loaded++
			var got [][3]string
			for _, line := range laketest.Scan(t, warehouse, name, lakehouse.ScanOptions{}) {
				var row map[string]any
				laketest.Must(t, json.Unmarshal([]byte(line), &row))
				var values [3]string
				for i, column := range odd.Columns {
					values[i], _ = row[column].(string)
				}
				got = append(got, values)
			}
			if !slices.Equal(got, odd.Rows[:]) {
				t.Errorf("%.40q is stored as %q", odd, got)
			}
		}
		if loaded < tables/4 || loaded == tables {
			t.Errorf("%d of %d tables were loaded", loaded, tables)
		}
		listed, err := warehouse.Tables(t.Context(), laketest.Database)
		laketest.Must(t, err)
		wantEqual(t, slices.Sorted(slices.Values(listed)), slices.Compact(slices.Sorted(slices.Values(created))))
		if filepath.IsAbs(config.URL) {
			folders, err := os.ReadDir(config.URL)
			laketest.Must(t, err)
			wantEqual(t, len(folders), 1) // the database
		}
	})
}
