package tiers

import (
	"errors"
	"slices"

	"sidereal/cdc"
	"sidereal/offload"
)

// decoder takes the lake's messages as they are, and leaves the others to a format's. A batch has only one of the two kinds.
type decoder struct {
	live   cdc.Decoder
	router cdc.Router
	// routes has what becomes of each stored table.
	routes map[*cdc.Table]*route
	// startBatch is the job's, and nil while it reads one batch again.
	startBatch func() error

	gathered []*offload.Gathering
	size     cdc.Size
}

// route has no table if the stored one is skipped.
type route struct {
	table     *cdc.Table
	gathering *offload.Gathering
}

var errMixed = errors.New("the last commit has to be loaded again, and Pulsar has dropped a part of its messages since; rebuild its tables with `sidereal replay`")

func newDecoder(live func(cdc.Router) cdc.Decoder, router cdc.Router) *decoder {
	d := &decoder{routes: map[*cdc.Table]*route{}}
	d.router = func(source cdc.SourceTable) (cdc.Route, error) {
		found, err := router(source)
		if found.StartBatch != nil {
			d.startBatch = found.StartBatch
		}
		return found, err
	}
	d.live = live(d.router)
	return d
}

func (d *decoder) Decode(message *cdc.Message) error {
	if message.Stored == nil {
		if len(d.gathered) > 0 {
			return d.separate()
		}
		return d.live.Decode(message)
	}
	mayFail := false
	for _, part := range message.Stored {
		r, err := d.route(part)
		if err != nil {
			return err
		}
		// Two versions of a table, or two tables under one name, may differ in shape.
		if r.table != nil && r.gathering == nil && (d.live.Pending().Rows > 0 ||
			slices.ContainsFunc(d.gathered, func(g *offload.Gathering) bool { return g.Table.Name == r.table.Name })) {
			return d.separate()
		}
		mayFail = mayFail || r.table != nil && part.MovedFrom[part.From] != ""
	}
	if mayFail {
		if err := d.rehearse(message); err != nil {
			return err
		}
	}
	for _, part := range message.Stored {
		r := d.routes[part.Table]
		if r.table == nil {
			continue
		} else if r.gathering == nil {
			r.gathering = &offload.Gathering{Table: r.table}
			d.gathered = append(d.gathered, r.gathering)
		}
		if err := r.gathering.Add(part); err != nil {
			return err
		}
		rows := part.To - part.From
		d.size = cdc.Size{Tables: len(d.gathered), Rows: d.size.Rows + rows, Bytes: d.size.Bytes + rows*part.RowBytes, EndsInRetraction: part.Kinds[part.To-1].Retracts()}
	}
	return nil
}

// rehearse adds a message and takes it back, since it must be added whole or not at all.
func (d *decoder) rehearse(message *cdc.Message) error {
	tried := map[*route]*offload.Gathering{}
	for _, part := range message.Stored {
		r := d.routes[part.Table]
		if r.table == nil {
			continue
		} else if tried[r] == nil && r.gathering != nil {
			tried[r] = r.gathering
			defer r.gathering.Checkpoint()()
		} else if tried[r] == nil {
			tried[r] = &offload.Gathering{Table: r.table}
		}
		if err := tried[r].Add(part); err != nil {
			return err
		}
	}
	return nil
}

// separate has the job decode the message again as the first of a batch.
func (d *decoder) separate() error {
	if d.startBatch != nil {
		if err := d.startBatch(); err != nil {
			return err
		}
	}
	return errMixed
}

func (d *decoder) route(part cdc.Stored) (*route, error) {
	if known := d.routes[part.Table]; known != nil {
		return known, nil
	}
	found, err := d.router(*part.Origins[part.From].Source)
	if err != nil {
		return nil, err
	}
	r := &route{}
	if !found.Skip {
		r.table = &cdc.Table{Name: found.Name, Columns: part.Table.Columns, Key: part.Table.Key, Policy: found.Policy}
	}
	d.routes[part.Table] = r
	return r, nil
}

func (d *decoder) Pending() cdc.Size {
	if len(d.gathered) > 0 {
		return d.size
	}
	return d.live.Pending()
}

func (d *decoder) Flush() []*cdc.Changes {
	tables := d.live.Flush()
	for _, g := range d.gathered {
		tables = append(tables, g.Changes())
	}
	for _, r := range d.routes {
		r.gathering = nil
	}
	d.gathered, d.size = nil, cdc.Size{}
	return tables
}
