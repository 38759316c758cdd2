package main

import (
	"maps"

	"sidereal/internal/testbed/demo/rig"
	"sidereal/internal/testbed/shop"
)

// source is the shop, and the changelog that a lake must hold of it.
type source struct {
	shop      *shop.Shop
	events    int
	changelog []rig.Row
	// latest gives an update its row before the change.
	latest map[int64]shop.Order
}

func newSource(s *shop.Shop) *source { return &source{shop: s, latest: map[int64]shop.Order{}} }

func (s *source) next() shop.Event {
	event := s.shop.Next()
	switch event.Op {
	case shop.Insert:
		s.record(rig.Insert, event.Order)
	case shop.Update:
		s.record(rig.UpdateBefore, s.latest[event.Order.ID])
		s.record(rig.UpdateAfter, event.Order)
	case shop.Delete:
		s.record(rig.Delete, event.Order)
	}
	s.latest[event.Order.ID] = event.Order
	s.events++
	return event
}

func (s *source) record(kind string, order shop.Order) {
	change := order.Text()
	change[rig.KindColumn] = kind
	s.changelog = append(s.changelog, change)
}

// fold applies a changelog in order, and returns the rows that are left.
func fold(changelog []rig.Row) (rows []rig.Row) {
	current := map[string]rig.Row{}
	for _, change := range changelog {
		if kind := change[rig.KindColumn]; kind == rig.Delete || kind == rig.UpdateBefore {
			delete(current, change["id"])
		} else {
			current[change["id"]] = change
		}
	}
	for _, change := range current {
		row := maps.Clone(change)
		delete(row, rig.KindColumn)
		rows = append(rows, row)
	}
	return rows
}
