package shop_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sidereal/internal/testbed/shop"
)

func TestAStocksOrdersFollowItsEvents(t *testing.T) {
	stock := shop.NewStock(1, 50)
	want := slices.Collect(stock.Orders)
	for range 1000 {
		event := stock.Next()
		before := &want[event.Order.ID-1]
		if event.Op != shop.Update || event.Order.Revision != before.Revision+1 || !event.Order.PlacedAt.Equal(before.PlacedAt) {
			t.Fatalf("%+v is no update of %+v", event.Order, *before)
		}
		*before = event.Order
	}
	if diff := cmp.Diff(want, slices.Collect(stock.Orders)); diff != "" {
		t.Error(diff)
	}
	if slices.ContainsFunc(want, func(o shop.Order) bool { return o.Revision == 1 }) {
		t.Error("an order was never chosen")
	}
}
