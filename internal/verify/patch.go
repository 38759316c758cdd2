package verify

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"sidereal/cdc"
	"sidereal/cdc/format"
	"sidereal/internal/celltext"
	"sidereal/internal/job"
)

// patch is some rows of a table, on their way from text back to columns. The format json takes them there, or refuses.
type patch struct {
	*table
	listed  map[string]*Difference
	decoder cdc.Decoder
	// keys and kinds are by row. The two rows of a deleted key are settled together, by the second.
	keys    []string
	kinds   []cdc.Kind
	settled []bool
}

func newPatch(t *table) *patch {
	p := &patch{table: t, listed: map[string]*Difference{}}
	for _, d := range t.Differences {
		p.listed[string(d.key)] = d
	}
	route := cdc.Route{Name: t.Table}
	for _, c := range t.columns {
		if c.isKey {
			route.Key = append(route.Key, c.Name)
		}
		if p.gives(c) {
			route.Columns = append(route.Columns, cdc.Column{Name: c.Name, Type: c.Type})
		}
	}
	p.decoder = format.Config{Name: "json"}.NewDecoder(func(cdc.SourceTable) (cdc.Route, error) { return route, nil })
	return p
}

func (*patch) gives(c *column) bool { return !c.off && !strings.EqualFold(c.Name, markColumn) }

func (p *patch) add(key []byte, value fields) {
	kinds, keyCells := []cdc.Kind{cdc.Insert}, fields(key)
	if keyCells.next(); presence(value.next()) == absent {
		kinds, value = []cdc.Kind{cdc.UpdateBefore}, nil // which removes a row under any policy
	}
	object := []byte{'{'}
	for _, c := range p.columns {
		var cell []byte
		if cell, value = nextCell(value); c.isKey {
			cell, keyCells = nextCell(keyCells)
		}
		if strings.EqualFold(c.Name, markColumn) && string(textOf(cell)) == "true" {
			kinds = append(kinds, cdc.Delete)
		} else if p.gives(c) && cell[0] >= hasText {
			object = append(appendAsJSON(append(celltext.AppendJSONString(object, c.Name), ':'), textOf(cell), c.Type), ',')
		}
	}
	message := &cdc.Message{Partition: repairPartition, Value: append(bytes.TrimSuffix(object, []byte{','}), '}')}
	for _, kind := range kinds {
		if err := p.decoder.Decode(message); err != nil {
			if blame, is := errors.AsType[*cdc.MessageError](err); is {
				err = fmt.Errorf("column %s: %w", blame.Column, blame.Err)
			}
			p.report(string(key), job.Fate{Why: err.Error()})
			return
		}
		p.keys, p.kinds, p.settled = append(p.keys, string(key)), append(p.kinds, kind), append(p.settled, false)
	}
}

var repairPartition = &cdc.Partition{Name: "repair", Topic: "repair", Number: -1, File: true}

func (p *patch) settle(row int, fate job.Fate) {
	if p.settled[row] = true; row+1 == len(p.keys) || p.keys[row+1] != p.keys[row] {
		p.report(p.keys[row], fate)
	}
}

func (p *patch) settleRest(why string) {
	for row, settled := range p.settled {
		if !settled {
			p.settle(row, job.Fate{Why: why})
		}
	}
}

func (p *patch) report(key string, fate job.Fate) {
	what := "mended"
	switch counts := p.Repair; {
	case fate.Loaded:
		counts.Mended++
	case fate.Changed:
		what = "left, as it has changed since"
		counts.Changed++
	default:
		what = "left, as " + fate.Why
		counts.Left.add(1, fate.Why)
	}
	if d := p.listed[key]; d != nil {
		d.Repair = what
	}
}
