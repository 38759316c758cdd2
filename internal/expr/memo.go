package expr

import (
	"strings"
	"sync"
)

const (
	memoEntries   = 512
	memoKeyLength = 1024
)

// memo remembers what a function has made of short texts. It forgets them all when it is full.
type memo[P any] struct {
	read    func(string) (P, error)
	lock    sync.Mutex
	entries map[string]memoEntry[P]
}

type memoEntry[P any] struct {
	value P
	err   error
}

func newMemo[P any](read func(string) (P, error)) *memo[P] {
	return &memo[P]{read: read, entries: map[string]memoEntry[P]{}}
}

func (m *memo[P]) get(text string) (P, error) {
	if len(text) > memoKeyLength {
		return m.read(text)
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	entry, found := m.entries[text]
	if !found {
		if len(m.entries) == memoEntries {
			clear(m.entries)
		}
		text = strings.Clone(text) // which lies in a batch's memory
		entry.value, entry.err = m.read(text)
		m.entries[text] = entry
	}
	return entry.value, entry.err
}
