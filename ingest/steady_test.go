package ingest

import (
	"testing"
	"testing/synctest"
	"time"

	"sidereal/cdc"
)

func TestATopicIsSteadyOnlyWhileItsConsumerStaysConnected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s steadiness
		partitions := []*cdc.Partition{{Name: "t", Number: -1, Identity: "1"}}
		lookAgain := func() {
			time.Sleep(time.Nanosecond)
			s.remember("t", look{partitions: partitions, listed: 1, began: time.Now()})
			time.Sleep(time.Nanosecond)
		}
		want := func(when string, steady bool) {
			t.Helper()
			if last := s.recall("t", 1); (last != nil && s.vouchesFor(last, partitions)) != steady {
				t.Errorf("%s: steady is %t", when, !steady)
			}
		}
		lookAgain()
		want("without a consumer", false)
		connection := &link{}
		connection.since.Store(time.Now().UnixNano())
		s.links.Store("t", connection)
		want("with a consumer that came after the look", false)
		lookAgain()
		want("after another look", true)
		if s.recall("t", 2) != nil {
			t.Error("a topic that has got a partition is recalled")
		}
		policy := connection.reconnecting()
		lookAgain()
		want("while it reconnects", false)
		policy.Reset()
		want("once it has", false)
		lookAgain()
		want("after a look that follows", true)
		time.Sleep(steadyInterval)
		want("much later", false)
		if s.remember("t", look{partitions: partitions, listed: 2, began: time.Now()}); s.recall("t", 2) != nil {
			t.Error("a look that has missed a listed partition is recalled")
		}
	})
}

func TestASilentPartitionOfACrowdIsAuditedOnceInEachInterval(t *testing.T) {
	var c cursor
	for range 3 {
		audits := 0
		for range steadyInterval / auditInterval {
			if !c.skipsAudit() {
				audits++
			}
		}
		if audits != 1 {
			t.Errorf("%d audits", audits)
		}
	}
}
