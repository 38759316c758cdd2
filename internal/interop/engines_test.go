//go:build interop

package interop

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"sidereal/cdc"
	"sidereal/internal/interop/laketest"
	"sidereal/internal/testbed/engine"
)

// specimenFilters test the files' statistics. Most rows have a file of their own, so a wrong bound loses one.
var specimenFilters = []filter{
	where("id", ">=", "3").and("id", "<", "6"),
	where("flag", "=", "true"),
	where("big", "<", "0"),
	where("big", "=", "9223372036854775807"),
	where("twice", "<", "-1.5"),
	where("single", ">", "0.25").and("single", "<", "2.5"),
	where("price", "=", `"-1.28"`),
	where("price", ">", `"12.49"`),
	where("total", "=", `"128"`),
	where("wide", "<", `"0"`),
	where("mass", ">", `"0.5"`),
	where("text", "=", `""`),
	where("text", "=", `"ünïcödé ünïcödé ünïcödé 😀"`),
	where("text", ">", `"ünïcödé ünïcödé ü"`),
	where("text", "IN", `"plain"`, `"absent"`),
	where("text", "IS NULL"),
	where("day", "=", `"2024-02-29"`),
	where("day", "<", `"1970-01-01"`),
	where("wall", "=", "1709212455123456"),
	where("instant", "<", "0"),
	where("huge", "IS NOT NULL"),
	where("place.zip", ">", "0"),
	where("place.zip", "IS NULL"),
	where("price", ">", `"9999999.99"`),
	where("added", "IS NULL"),
	where("added", "=", `"later"`),
}

// history writes one table, and keeps its model.
type history struct {
	*model
	sink cdc.Sink
}

func (h *history) commit(columns []cdc.Column, changes ...change) {
	h.t.Helper()
	laketest.Must(h.t, laketest.Prepare(h.t, h.sink, h.batch(columns, changes...)))
}

// specimens returns the specimen's rows, with ids that start with the prefix.
func specimens(prefix string, as func(string) change) (changes []change) {
	for _, text := range laketest.SpecimenRows {
		changes = append(changes, as(strings.Replace(text, `"id":`, `"id":`+prefix, 1)))
	}
	return changes
}

func replace(json string) change { return update(json) }

// promote commits every type, in files that have lost some rows, all, or none. It then adds and promotes
// columns, for enough commits that manifests merge and the first versions retire.
func (h *history) promote() {
	specimen := laketest.Specimen.Columns
	h.commit(specimen, specimens("", insert)...)
	h.commit(specimen, slices.Concat(specimens("1", insert), specimens("2", insert))...)
	for _, c := range specimens("", replace) {
		h.commit(specimen, c)
	}
	h.commit(specimen, remove(`{"id":11}`), remove(`{"id":14}`), remove(`{"id":27}`), remove(`{"id":99}`))
	h.commit(specimen, change{kind: cdc.UpdateBefore, json: `{"id":22}`}, update(`{"id":22,"tiny":1}`, "tags", "visits", "wide"))

	h.commit(h.parseColumns("id INT, readings MAP<STRING, ARRAY<ROW<f FLOAT, d DECIMAL(3,1)>>>"),
		insert(`{"id":50,"readings":[{"key":"a","value":[{"f":0.1,"d":"-1.5"},null,{}]},{"key":"b","value":null}]}`))
	evolved := h.parseColumns("id BIGINT, added STRING, single DOUBLE, price DECIMAL(25,2), place ROW<floor INT>, " +
		"readings MAP<STRING, ARRAY<ROW<f DOUBLE, d DECIMAL(30,1), more ARRAY<INT>>>>")
	place := laketest.RowOf(slices.Concat(h.mirror().column("place").Type.Fields, evolved[4].Type.Fields)...)
	h.expect(evolved...)
	h.expect(cdc.Column{Name: "place", Type: place})
	for id := 100; id < 120; id++ {
		h.commit(evolved, insert(fmt.Sprintf(`{"id":%d,"added":"later","single":0.3,"price":"12345678901234567890123.45","place":{"floor":1},`+
			`"readings":[{"key":"c","value":[{"f":0.1,"more":[1]}]}]}`, id)))
	}
}

// alter renames a column, drops two and adds one of them again, and moves a partial row to another key.
func (h *history) alter() {
	h.rename("tags", "keywords")
	h.drop("small")
	h.drop("tiny")
	h.expect(h.parseColumns("tiny DATE")...)
	h.commit(h.columns, remove(`{"id":12}`),
		change{kind: cdc.Insert, json: `{"id":120,"tiny":"2024-02-29"}`, unchanged: []string{"keywords"}, moved: true})
}

// rewrite changes types that Iceberg cannot promote, and renames a column that partial rows name.
func (h *history) rewrite() {
	h.rename("keywords", "terms")
	wider := h.parseColumns("id BIGINT, total DECIMAL(20,2), clock STRING, labels MAP<STRING, DOUBLE>, terms ARRAY<STRING>")
	h.expect(wider...)
	h.convert("clock", func(micros any) any {
		return map[string]string{"-3020399000000": "-838:59:59.000000", "3020399000000": "838:59:59.000000", "47655123456": "13:14:15.123456"}[micros.(*big.Rat).RatString()]
	})
	h.convert("labels", func(labels any) any {
		converted := map[string]any{}
		for key, value := range labels.(map[string]any) {
			if converted[key] = nil; value != nil {
				converted[key] = float(value.(*big.Rat).Num().Int64())
			}
		}
		return converted
	})
	h.commit(wider, insert(`{"id":200,"total":"0.25","clock":"noon","labels":[{"key":"a","value":0.5}]}`), remove(`{"id":13}`))
}

// appendMore merges the manifests of the rewrite with newer ones, and deletes from its files.
func (h *history) appendMore() {
	for id := 300; id < 316; id++ {
		h.commit(h.parseColumns("id INT, total INT"), insert(fmt.Sprintf(`{"id":%d,"total":%[1]d}`, id)), remove(fmt.Sprintf(`{"id":%d}`, id-200)))
	}
}

// truncate empties the mirror between two rows of one batch.
func (h *history) truncate() {
	h.commit(h.columns, insert(`{"id":400}`), truncation, insert(`{"id":1,"text":"after"}`))
}

func TestEnginesReadTheModelsRows(t *testing.T) {
	for _, kind := range []string{"directory", "s3", "rest"} {
		t.Run(kind, func(t *testing.T) {
			l := newLake(t, kind)
			h := &history{newModel(t, "specimen", laketest.Specimen.Columns), laketest.Sink(t, l.warehouse, laketest.Specimen)}
			check := func(stage string, readers []engine.Kind, filters []filter) {
				l.check(t, stage, readers, h.mirror(), filters)
				if filters != nil {
					filters = append(slices.Clip(filters), where("_cdc_entry", ">", "20").and("_cdc_kind", "=", `"+I"`))
				}
				l.check(t, stage, readers, h.changelog(), filters)
			}
			for _, stage := range []struct {
				name  string
				write func()
				// thorough stages get the slow checks: the JVM engines' filters in a directory, and elsewhere
				// those engines and any filters.
				thorough bool
			}{
				{"promoted", func() { h.promote(); l.wantDeleteFiles(t, h.name, true) }, true},
				{"altered", h.alter, false},
				{"rewritten", h.rewrite, false},
				{"appended", func() { h.appendMore(); l.wantDeleteFiles(t, h.name, true) }, false},
				{"compacted", func() { l.compact(t, h.changelog().name); l.compact(t, h.name); l.wantDeleteFiles(t, h.name, false) }, true},
			} {
				stage.write()
				switch {
				case stage.thorough && kind == "directory":
					check(stage.name, allReaders, specimenFilters)
				case stage.thorough || kind == "directory":
					check(stage.name, quickReaders, specimenFilters)
					check(stage.name, jvmReaders, nil)
				default:
					check(stage.name, quickReaders, nil)
				}
			}
			h.truncate()
			check("truncated", allReaders, nil)
			h.commit(h.columns, truncation)
			l.check(t, "emptied", allReaders, h.mirror(), nil)
		})
	}
}
