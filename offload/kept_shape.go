package offload

import "sidereal/cdc"

// Shape returns the source's columns and key.
func (k *Kept) Shape() *cdc.Table { return k.shape }

// LimitReaders has scans decode at most so many row groups at once.
func (k *Kept) LimitReaders(readers int) { k.readers = readers }
