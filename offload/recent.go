package offload

import (
	"container/list"
	"sync"
)

// recentVersions keeps tables' last known versions, which spare a commit loading its table. A version
// grows with its table's history, so those that were used longest ago make room.
type recentVersions struct {
	// limit bounds the sum of the versions' MetadataBytes, though one version may exceed it by itself.
	limit int

	mutex  sync.Mutex
	bytes  int
	byAge  list.List
	places map[*target]*list.Element
}

type recentVersion struct {
	owner *target
	*state
}

// take removes and returns a table's version, or nil.
func (r *recentVersions) take(owner *target) *state {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if place := r.places[owner]; place != nil {
		return r.remove(place)
	}
	return nil
}

// put keeps a version of a table that has none here.
func (r *recentVersions) put(owner *target, version *state) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.bytes += version.table.MetadataBytes()
	for r.bytes > r.limit && r.byAge.Len() > 0 {
		r.remove(r.byAge.Front())
	}
	if r.places == nil {
		r.places = map[*target]*list.Element{}
	}
	r.places[owner] = r.byAge.PushBack(recentVersion{owner, version})
}

func (r *recentVersions) remove(place *list.Element) *state {
	version := r.byAge.Remove(place).(recentVersion)
	delete(r.places, version.owner)
	r.bytes -= version.table.MetadataBytes()
	return version.state
}
